//! The filter that narrows a list, and the parameters that fill it.
//!
//! `groups` declares each [`Parameter`], and `lists` says which of them each list takes. The API, its OpenAPI document
//! and the CLI's flags are all made from that one table.

mod groups;
mod lists;
mod parameter;
mod pattern;

pub use self::groups::MAX_COUNTED;
pub use self::lists::*;
pub use self::parameter::{Kind, Parameter, parse_boolean, parse_count, parse_position};
pub use self::pattern::{Pattern, contains_wildcard};
use super::search::Search;
use crate::model::access::AuditAction;
use crate::model::facts::FactKey;
use crate::model::id::RunId;
use crate::model::series::CHECK_MODE_SUFFIX;
use crate::model::status::{RecapCheck, RunStatus, Source, Status, SubjectKind};
use crate::model::time::Time;

/// An item must pass every field that is set. It passes a list by matching any of its values, except that it must have
/// all of the `labels`. An empty list does not filter.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub searches: Vec<Search>,
    /// How many results a search's summary counts at most.
    pub count_up_to: Option<usize>,
    /// Whether a list across runs begins with the oldest.
    pub is_oldest_first: bool,
    pub run_status: Vec<RunStatus>,
    pub series: Vec<Pattern>,
    pub series_id: Vec<Pattern>,
    pub team: Vec<Pattern>,
    pub environment: Vec<Pattern>,
    pub actor: Vec<Pattern>,
    /// The beginnings of git commits.
    pub commit: Vec<Pattern>,
    pub ci_url: Vec<Pattern>,
    /// The run's name, its playbook or the file that it was imported from.
    pub title: Vec<Pattern>,
    pub playbook: Vec<Pattern>,
    pub inventory: Vec<Pattern>,
    pub labels: Vec<Pattern>,
    pub user: Vec<Pattern>,
    pub controller: Vec<Pattern>,
    pub source: Vec<Source>,
    /// Whether the run is a dry run.
    pub check_mode: Vec<bool>,
    /// Whether the task is in check mode, which it may set for itself.
    pub task_check_mode: Vec<bool>,
    pub recap_check: Vec<RecapCheck>,
    pub host: Vec<Pattern>,
    pub delegated_to: Vec<Pattern>,
    pub group: Vec<Pattern>,
    /// A host must pass the filter of each fact.
    pub facts: Vec<FactFilter>,
    /// The facts whose history is wanted.
    pub fact_keys: Vec<Pattern>,
    pub status: Vec<Status>,
    pub subject: Vec<Pattern>,
    pub subject_kind: Vec<SubjectKind>,
    /// If this is set, only changes are wanted, and they must have been made on these machines, or on any if it is empty.
    pub changed_hosts: Option<Vec<Pattern>>,
    /// Whether to leave out the changes that a task in check mode only predicted.
    pub only_real_changes: bool,
    /// Only the changes that have been pending since this dry run are wanted.
    pub first_predicted_by: Option<RunId>,
    pub task: Vec<Pattern>,
    pub task_numbers: Vec<u32>,
    pub result_numbers: Vec<u32>,
    pub role: Vec<Pattern>,
    pub action: Vec<Pattern>,
    pub since: Option<Time>,
    /// The period ends just before this time.
    pub until: Option<Time>,
    pub not_seen_since: Option<Time>,
    /// A host that has completed a series since this time is not overdue.
    pub completed_since: Option<Time>,
    /// How many of each series' latest runs an insight is computed from.
    pub runs: Option<usize>,
    /// Whether the patterns that parameters add are exact.
    pub are_names_exact: bool,
    /// Whether to list only the hosts that have an open failure.
    pub only_failing: bool,
    /// These three are about entries of the audit trail.
    pub who: Vec<Pattern>,
    pub audit_action: Vec<AuditAction>,
    pub target: Vec<Pattern>,
}

/// The values of which a fact must have one.
#[derive(Clone, Debug)]
pub struct FactFilter {
    pub key: FactKey,
    pub values: Vec<Pattern>,
}

impl Filter {
    pub fn of_statuses(statuses: &[Status]) -> Self {
        Self {
            status: statuses.to_vec(),
            ..Self::default()
        }
    }

    /// The filter for a list of changes, in which `host` is the machine that was changed and may be a delegate.
    pub fn of_changes(mut self) -> Self {
        self.changed_hosts = Some(std::mem::take(&mut self.host));
        self
    }

    /// The name of the only machine whose changes are wanted, which an index can lead to.
    pub fn one_changed_host(&self) -> Option<&str> {
        Pattern::only_name(self.changed_hosts.as_deref()?)
    }

    /// The part that says which copy of the fleet is meant. A host's facts and groups are the same for every playbook.
    pub fn place(&self) -> Self {
        Self {
            team: self.team.clone(),
            environment: self.environment.clone(),
            inventory: self.inventory.clone(),
            ..Self::default()
        }
    }

    /// The filter for a list of tasks or results, in which `check_mode` is about each task and not about its run.
    pub fn with_check_mode_of_tasks(mut self) -> Self {
        self.task_check_mode.append(&mut self.check_mode);
        self
    }

    /// Whether the filter says anything about check mode, either directly or by naming a series that may be of
    /// check-mode runs.
    pub fn mentions_check_mode(&self) -> bool {
        let names_dry_series = self
            .series
            .iter()
            .any(|series| series.text.ends_with(CHECK_MODE_SUFFIX));
        !self.check_mode.is_empty() || names_dry_series || !self.series_id.is_empty()
    }
}
