//! Finds the source files that differ between two runs, and makes their diffs.
//!
//! A run records only the files that it used. So a file that one run lacks may well have been there, as a handler's
//! file is when the handler does not run. It counts as added or gone only if something shows that, and is otherwise
//! named as not compared.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use similar::TextDiff;

use super::objects::{FileChange, NotCompared};
use crate::model::limits::shorten;
use crate::model::objects::{Run, SourceFile};
use crate::model::status::RunStatus;
use crate::query::page::Paging;
use crate::redact::{ANSIBLE_MASK, MASK};
use crate::store::{Reader, Result};

const MAX_DIFF_BYTES: usize = 32 * 1024;

/// Any further files that changed are listed without a diff.
const MAX_DIFFS: usize = 50;

/// After this long the search for the shortest diff stops. The diff is then still correct, but longer.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// The daemon, Ansible and the callback put these in place of what must not be stored.
const MASKS: [&str; 3] = [MASK, ANSIBLE_MASK, "# hidden by no_log"];
const INVENTORY_VARIABLE_FOLDERS: [&str; 2] = ["group_vars", "host_vars"];
const ROLE_FOLDERS: [&str; 6] = ["tasks", "handlers", "defaults", "vars", "meta", "templates"];

/// Each list is in order of path.
#[derive(Default)]
pub struct FileDifferences {
    pub changes: Vec<FileChange>,
    pub in_one_run: Vec<NotCompared>,
    pub partly_masked: Vec<NotCompared>,
}

/// The source files that one run used.
pub struct RunFiles<'a> {
    run: &'a Run,
    /// Whether it ran on every host that the other run did.
    has_all_hosts: bool,
    /// The files, without their contents, by their paths relative to the repository or the playbook.
    by_path: BTreeMap<String, SourceFile>,
}

/// The words in the lines that the diffs remove, and in those that they add. A path is one word.
#[derive(Default)]
struct EditedWords {
    removed: BTreeSet<String>,
    added: BTreeSet<String>,
}

pub fn compare_files(reader: &mut Reader, before: &RunFiles, after: &RunFiles) -> Result<FileDifferences> {
    let mut differences = FileDifferences::default();
    if before.by_path.is_empty() || after.by_path.is_empty() {
        return Ok(differences);
    }

    let mut words = EditedWords::default();
    for (path, new) in &after.by_path {
        let Some(old) = before.by_path.get(path) else {
            continue;
        };
        let new_text = after.content(reader, new)?;
        if MASKS.iter().any(|mask| new_text.contains(mask)) {
            let explanation = "parts of it are masked or hidden by no_log, and a change there does not show";
            differences
                .partly_masked
                .push(NotCompared::new(path, "masked", explanation));
        }
        if old.digest == new.digest {
            continue;
        }

        let mut diff = None;
        if differences.changes.len() < MAX_DIFFS {
            let text = unified_diff(path, &before.content(reader, old)?, &new_text);
            words.add_diff(&text);
            diff = Some(text);
        }
        differences.changes.push(FileChange::new(path, "changed", diff));
    }

    differences.add_files_only_in(after, before, &(&words.added - &words.removed), "added");
    differences.add_files_only_in(before, after, &(&words.removed - &words.added), "gone");
    differences
        .changes
        .sort_by(|first, second| first.path.cmp(&second.path));
    differences
        .in_one_run
        .sort_by(|first, second| first.subject.cmp(&second.subject));
    Ok(differences)
}

impl FileDifferences {
    /// Lists the files that `other` lacks. `own_words` are those that only `own`'s side of the diffs has.
    fn add_files_only_in(&mut self, own: &RunFiles, other: &RunFiles, own_words: &BTreeSet<String>, change: &str) {
        for path in own.by_path.keys() {
            if other.by_path.contains_key(path) || other.has_left_out(path) {
                continue;
            }

            let is_named_by_edit = names_file(own_words, path) || names_role(own_words, path, other);
            let is_real = other.records_every_kind_that(own) && (is_named_by_edit || other.would_have_loaded(path));
            if is_real {
                self.changes.push(FileChange::new(path, change, None));
            } else {
                let explanation = format!("only run {} recorded it", own.run.id);
                self.in_one_run.push(NotCompared::new(path, "one_run", explanation));
            }
        }
    }
}

impl<'a> RunFiles<'a> {
    pub fn read(reader: &mut Reader, run: &'a Run, has_all_hosts: bool) -> Result<Self> {
        let mut by_path = BTreeMap::new();
        for file in reader.files(run.reference(), &Paging::ALL)?.items {
            let path = run.metadata.short_path(&file.path).to_owned();
            by_path.insert(path, file);
        }
        Ok(Self {
            run,
            has_all_hosts,
            by_path,
        })
    }

    /// Whether the run used this file and says why it did not record it.
    fn has_left_out(&self, path: &str) -> bool {
        let metadata = &self.run.metadata;
        let mut files = metadata.unrecorded_files.iter().flat_map(|files| &files.items);
        files.any(|file| metadata.short_path(&file.path) == path)
    }

    fn records_every_kind_that(&self, other: &Self) -> bool {
        self.run.metadata.unrecorded_files.is_some() || other.run.metadata.unrecorded_files.is_none()
    }

    /// Whether this run would have the file if it had existed. No playbook names the files of hosts and groups.
    fn would_have_loaded(&self, path: &str) -> bool {
        let Some(unrecorded) = &self.run.metadata.unrecorded_files else {
            return false;
        };
        let may_be_unnamed = unrecorded.omitted > 0 || unrecorded.items.iter().any(|file| file.reason == "no_log");
        let has_inventory_variables = path.split('/').any(|part| INVENTORY_VARIABLE_FOLDERS.contains(&part));
        has_inventory_variables && self.has_all_hosts && self.run.status == RunStatus::Succeeded && !may_be_unnamed
    }

    fn has_file_under(&self, folder: &str) -> bool {
        let prefix = format!("{folder}/");
        let next = self.by_path.range(prefix.clone()..).next();
        next.is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    fn content(&self, reader: &mut Reader, file: &SourceFile) -> Result<String> {
        let file = reader.file(self.run.reference(), file.number)?;
        Ok(file.content.unwrap_or_default())
    }
}

impl EditedWords {
    fn add_diff(&mut self, diff: &str) {
        const HEADER_LINES: usize = 2;

        for line in diff.lines().skip(HEADER_LINES) {
            let words = match line.chars().next() {
                Some('+') => &mut self.added,
                Some('-') => &mut self.removed,
                _ => continue,
            };
            let is_separator = |character: char| !character.is_alphanumeric() && !"_-./".contains(character);
            words.extend(line[1..].split(is_separator).map(str::to_owned));
        }
    }
}

/// Whether one of the words is the end of the path, as `db.yml` and `tasks/db.yml` are of `roles/app/tasks/db.yml`.
fn names_file(words: &BTreeSet<String>, path: &str) -> bool {
    let mut endings = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
    words.contains(path) || endings.any(|ending| words.contains(ending))
}

/// Whether the file belongs to a role that one of the words names, and of which `other` has no file.
fn names_role(words: &BTreeSet<String>, path: &str, other: &RunFiles) -> bool {
    ROLE_FOLDERS.iter().any(|folder| {
        let Some((role_path, _)) = path.rsplit_once(&format!("/{folder}/")) else {
            return false;
        };
        names_file(words, role_path) && !other.has_file_under(role_path)
    })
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
