//! Finds the playbooks and task files that differ between two runs, and makes their diffs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use similar::TextDiff;

use super::objects::FileChange;
use crate::model::limits::shorten;
use crate::model::objects::{Run, SourceFile};
use crate::model::status::RunStatus;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

const MAX_DIFF_BYTES: usize = 32 * 1024;

/// Any further files that changed are listed without a diff.
const MAX_DIFFS: usize = 50;

/// After this long the search for the shortest diff stops. The diff is then still correct, but longer.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// The source files that one run used.
struct RunFiles<'a> {
    run: &'a Run,
    /// The files, without their contents, by their paths relative to the repository or the playbook.
    by_path: BTreeMap<String, SourceFile>,
}

/// The files that changed, were added or are gone, in order of path.
pub fn changed_files(reader: &mut Reader, before: &Run, after: &Run) -> Result<Vec<FileChange>> {
    let before = RunFiles::read(reader, before)?;
    let after = RunFiles::read(reader, after)?;
    let paths: BTreeSet<&String> = before.by_path.keys().chain(after.by_path.keys()).collect();

    let mut changes = Vec::new();
    let mut diff_count = 0;
    for path in paths {
        let mut diff = None;
        let change = match (before.by_path.get(path), after.by_path.get(path)) {
            (Some(old), Some(new)) if old.digest != new.digest => {
                if diff_count < MAX_DIFFS {
                    let old_text = before.content(reader, old)?;
                    let new_text = after.content(reader, new)?;
                    diff = Some(unified_diff(path, &old_text, &new_text));
                    diff_count += 1;
                }
                "changed"
            }
            (None, Some(_)) if before.is_complete() => "added",
            (Some(_), None) if after.is_complete() => "gone",
            _ => continue,
        };
        changes.push(FileChange {
            path: path.clone(),
            change: change.to_owned(),
            diff,
        });
    }
    Ok(changes)
}

impl<'a> RunFiles<'a> {
    fn read(reader: &mut Reader, run: &'a Run) -> Result<Self> {
        let mut by_path = BTreeMap::new();
        for file in reader.files(run.reference(), &Paging::ALL)?.items {
            let path = run.metadata.short_path(&file.path).to_owned();
            by_path.insert(path, file);
        }
        Ok(Self { run, by_path })
    }

    /// Whether these are all the files that the playbook uses.
    /// A run that stopped early may not have reached a file, and some runs store no files at all.
    fn is_complete(&self) -> bool {
        self.run.status == RunStatus::Succeeded && !self.by_path.is_empty()
    }

    fn content(&self, reader: &mut Reader, file: &SourceFile) -> Result<String> {
        let file = reader.file(self.run.reference(), file.number)?;
        Ok(file.content.unwrap_or_default())
    }
}

fn unified_diff(path: &str, old_text: &str, new_text: &str) -> String {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old_text, new_text);
    let old_path = format!("a/{path}");
    let new_path = format!("b/{path}");
    let text = diff.unified_diff().header(&old_path, &new_path).to_string();
    shorten(&text, MAX_DIFF_BYTES)
}
