//! The filter that narrows a list, and the parameters that fill it.
//!
//! `lists` declares which [`Parameter`]s each list takes. The API, its OpenAPI document and the CLI's flags are all
//! made from that one table.

mod lists;
mod parameter;

pub use self::lists::*;
pub use self::parameter::{Kind, Parameter, parse_count};
use super::search::Search;
use crate::model::run_metadata::CHECK_MODE_SUFFIX;
use crate::model::status::{RecapCheck, RunStatus, Source, Status};
use crate::model::time::Time;

/// An item must pass every field that is set. It passes a list by matching any of its values, except that it must have
/// all of the `labels`. An empty list does not filter.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub searches: Vec<Search>,
    pub run_status: Vec<RunStatus>,
    pub series: Vec<String>,
    pub playbook: Vec<String>,
    pub inventory: Vec<String>,
    pub labels: Vec<String>,
    pub user: Vec<String>,
    pub controller: Vec<String>,
    pub source: Vec<Source>,
    pub check_mode: Vec<bool>,
    pub recap_check: Vec<RecapCheck>,
    pub host: Vec<String>,
    pub status: Vec<Status>,
    /// Whether to leave out the changes that a task in check mode only predicted.
    pub only_real_changes: bool,
    pub task: Vec<String>,
    pub task_numbers: Vec<u32>,
    pub role: Vec<String>,
    pub action: Vec<String>,
    pub since: Option<Time>,
    /// The period ends just before this time.
    pub until: Option<Time>,
    pub not_seen_since: Option<Time>,
    /// How many of each series' latest runs an insight is computed from.
    pub runs: Option<usize>,
}

impl Filter {
    /// Whether the filter says anything about check mode, either directly or by naming a series of check-mode runs.
    pub fn mentions_check_mode(&self) -> bool {
        !self.check_mode.is_empty() || self.series.iter().any(|series| series.ends_with(CHECK_MODE_SUFFIX))
    }
}
