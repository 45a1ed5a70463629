//! Finds the results that fail, or whose status differs from the baseline's.

use foldhash::{HashMap, HashMapExt};

use super::compared_run::ComparedRun;
use super::objects::StatusChange;
use crate::model::status::Status;
use crate::report::alignment::Step;
use crate::report::{AffectedHosts, TaskName};

/// Each list is in the order of its rows' first results.
#[derive(Default)]
pub struct StatusChanges {
    pub newly_failed: Vec<StatusChange>,
    pub still_failing: Vec<StatusChange>,
    pub recovered: Vec<StatusChange>,
    pub other: Vec<StatusChange>,
    /// How many results have the same status in both runs, and are not failures.
    pub same_count: usize,
}

/// The hosts on which one step went from the same status to the same status share a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RowKey {
    step: Step,
    before: Option<Status>,
    after: Status,
}

pub fn status_changes(before: &ComparedRun, after: &ComparedRun) -> StatusChanges {
    let mut changes = StatusChanges::default();
    let mut row_indices: HashMap<RowKey, usize> = HashMap::new();

    for result in &after.results {
        let key = RowKey {
            step: result.key.step,
            before: before.counterpart_of(result).map(|counterpart| counterpart.status),
            after: result.outline.status,
        };
        let Some(list) = changes.list_for(key.before, key.after) else {
            if key.before == Some(key.after) {
                changes.same_count += 1;
            }
            continue;
        };

        let row_index = *row_indices.entry(key).or_insert(list.len());
        if row_index == list.len() {
            list.push(StatusChange {
                name: TaskName::from(after.aligned.task_of(result)),
                before: key.before,
                after: key.after,
                affected: AffectedHosts::default(),
                message: None,
            });
        }
        let host = after.aligned.host_name_of(result);
        list[row_index].affected.add(host, result.outline.number);
    }
    changes
}

impl StatusChanges {
    /// The list in which a result belongs. One that does not fail, and is new or has kept its status, is in none.
    fn list_for(&mut self, before: Option<Status>, after: Status) -> Option<&mut Vec<StatusChange>> {
        let failed_before = before.is_some_and(Status::is_failure);
        let has_changed = before.is_some_and(|before| before != after);

        if after.is_failure() && failed_before {
            Some(&mut self.still_failing)
        } else if after.is_failure() {
            Some(&mut self.newly_failed)
        } else if failed_before {
            Some(&mut self.recovered)
        } else if has_changed {
            Some(&mut self.other)
        } else {
            None
        }
    }
}
