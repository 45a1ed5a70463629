//! How two runs were set up differently: their arguments, versions, commit and source files.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;
use utoipa::ToSchema;

use crate::model::limits::shorten;
use crate::model::objects::{Run, RunDetail, SourceFile};
use crate::model::status::RunStatus;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// These have a fact of their own.
const REPEATED_ARGUMENTS: [&str; 6] = ["args", "inventory", "subset", "tags", "skip_tags", "check"];
const DIFF_BYTES: usize = 32 * 1024;
/// Further files are only named.
const DIFFED_FILES: usize = 50;
/// After this long, a diff is still right but no longer the shortest.
const DIFF_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Setting)]
pub struct SettingChange {
    /// A field of the run, or `arguments.` and an option.
    pub name: String,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FileChange {
    /// From the repository, or from the playbook's folder.
    pub path: String,
    /// `changed`, or `added` or `gone` if only one of the runs used it.
    pub change: String,
    /// The first 32 KiB of a unified diff, for the first 50 files that changed.
    pub diff: Option<String>,
}

pub(super) fn settings(before: &RunDetail, after: &RunDetail) -> Vec<SettingChange> {
    // From a log, null means unknown rather than unset.
    let is_all_known = before.arguments.is_some() && after.arguments.is_some();
    let [mut before, mut after] = [before, after].map(settings_of);
    let names: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
    let setting = |name: String| {
        let (before, after) = (before.remove(&name)?, after.remove(&name)?);
        let is_known = is_all_known || !before.is_null() && !after.is_null();
        (is_known && before != after).then_some(SettingChange { name, before, after })
    };
    let mut settings: Vec<_> = names.into_iter().filter_map(setting).collect();
    settings.sort_by_key(|setting| setting.name.starts_with("arguments."));
    settings
}

fn settings_of(RunDetail { run, arguments }: &RunDetail) -> BTreeMap<String, Value> {
    let metadata = &run.metadata;
    let short_paths = |paths: &Option<String>| {
        json!(paths.as_ref().map(|paths| {
            paths
                .split(',')
                .map(|path| run.metadata.short_path(path))
                .collect::<Vec<_>>()
                .join(",")
        }))
    };
    let own = [
        ("playbook", short_paths(&metadata.playbook)),
        ("inventory", short_paths(&metadata.inventory)),
        ("host_limit", json!(metadata.host_limit)),
        ("tags", json!(metadata.tags)),
        ("skip_tags", json!(metadata.skip_tags)),
        ("check_mode", json!(metadata.check_mode)),
        ("user", json!(metadata.user)),
        ("controller", json!(metadata.controller)),
        ("ansible_version", json!(metadata.ansible_version)),
        ("python_version", json!(metadata.python_version)),
        ("git_commit", json!(metadata.git_commit)),
        ("git_branch", json!(metadata.git_branch)),
        ("git_dirty", json!(metadata.git_dirty)),
    ];
    let options = arguments.iter().filter_map(Value::as_object).flatten();
    let options = options.filter(|(name, _)| !REPEATED_ARGUMENTS.contains(&name.as_str()));
    let options = options.map(|(name, value)| (format!("arguments.{name}"), value.clone()));
    own.into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(options)
        .collect()
}

pub(super) fn files(reader: &mut Reader, before: &Run, after: &Run) -> Result<Vec<FileChange>> {
    let (earlier, later) = (files_of(reader, before)?, files_of(reader, after)?);
    // A run that stopped early may just not have got to a file.
    let [had_all, has_all] = [(before, &earlier), (after, &later)]
        .map(|(run, files)| run.status == RunStatus::Succeeded && !files.is_empty());
    let (mut changes, mut diffed) = (Vec::new(), 0);
    for path in earlier.keys().chain(later.keys()).collect::<BTreeSet<_>>() {
        let (change, diff) = match (earlier.get(path), later.get(path)) {
            (Some(old), Some(new)) if old.digest != new.digest && diffed < DIFFED_FILES => {
                diffed += 1;
                let (old, new) = (
                    reader.file(before.reference(), old.number)?,
                    reader.file(after.reference(), new.number)?,
                );
                (
                    "changed",
                    Some(unified_diff(
                        path,
                        &old.content.unwrap_or_default(),
                        &new.content.unwrap_or_default(),
                    )),
                )
            }
            (Some(old), Some(new)) if old.digest != new.digest => ("changed", None),
            (None, Some(_)) if had_all => ("added", None),
            (Some(_), None) if has_all => ("gone", None),
            _ => continue,
        };
        changes.push(FileChange {
            path: path.clone(),
            change: change.into(),
            diff,
        });
    }
    Ok(changes)
}

fn files_of(reader: &mut Reader, run: &Run) -> Result<BTreeMap<String, SourceFile>> {
    let files = reader.files(run.reference(), &Paging::ALL)?.items;
    Ok(files
        .into_iter()
        .map(|file| (run.metadata.short_path(&file.path).to_owned(), file))
        .collect())
}

fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    shorten(
        &diff
            .unified_diff()
            .header(&format!("a/{path}"), &format!("b/{path}"))
            .to_string(),
        DIFF_BYTES,
    )
}
