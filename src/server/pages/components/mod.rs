//! The data behind the charts, tables and lists that pages and the HTML export are made of.

pub mod attachments;
pub mod column_chart;
pub mod day_chart;
pub mod grid_table;
pub mod open_failures;
pub mod recap;
pub mod run_list;
pub mod status_bar;
pub mod task_list;
pub mod timeline;
pub mod unfinished;

use crate::model::recap::Counts;
use crate::model::status::{Status, Vocabulary};

/// The one status that stands for a task's results. A task with no results counts as skipped.
pub fn worst_status(counts: Counts) -> Status {
    const WORST_FIRST: [Status; 6] = [
        Status::Failed,
        Status::Unreachable,
        Status::Rescued,
        Status::Ignored,
        Status::Changed,
        Status::Ok,
    ];

    for status in WORST_FIRST {
        if counts.get(status) > 0 {
            return status;
        }
    }
    Status::Skipped
}

pub fn all_statuses_except(excluded: &[Status]) -> Vec<Status> {
    Status::ALL
        .iter()
        .copied()
        .filter(|status| !excluded.contains(status))
        .collect()
}
