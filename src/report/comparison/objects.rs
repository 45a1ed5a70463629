//! The JSON objects of a comparison.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::model::objects::Run;
use crate::model::status::Status;
use crate::report::{AffectedHosts, TaskName};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub run: Run,
    pub against: Run,
    pub newly_failed: Vec<StatusChange>,
    pub still_failing: Vec<StatusChange>,
    pub recovered: Vec<StatusChange>,
    /// Every other difference in status, such as from ok to changed.
    pub changed: Vec<StatusChange>,
    pub tasks_added: Vec<TaskName>,
    pub tasks_gone: Vec<TaskName>,
    pub hosts_added: Vec<String>,
    pub hosts_gone: Vec<String>,
    /// How many of the baseline's results this run did not reach, because it failed or stopped first.
    pub not_reached: usize,
    /// How many results have the same status in both runs. Failures are not counted.
    pub same: usize,
    pub slower: Vec<Slowdown>,
    /// The differences in arguments, versions and the git commit.
    pub settings: Vec<SettingChange>,
    pub files: Vec<FileChange>,
    /// How many rows were left out of the lists, which hold 500 each.
    pub omitted: usize,
}

/// A task that went from one status to another on some hosts.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Shift)]
pub struct StatusChange {
    #[serde(flatten)]
    pub name: TaskName,
    /// Null if the baseline has no such result.
    pub before: Option<Status>,
    pub after: Status,
    #[serde(flatten)]
    pub affected: AffectedHosts,
    /// For a failure, the first host's message.
    pub message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Slowdown {
    #[serde(flatten)]
    pub name: TaskName,
    pub before_ms: i64,
    pub after_ms: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Setting)]
pub struct SettingChange {
    /// The name of a field of the run, or `arguments.` followed by the name of an option.
    pub name: String,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FileChange {
    /// The path relative to the repository, or else to the playbook's folder.
    pub path: String,
    /// `changed`, or `added` or `gone` if only one of the runs used the file.
    pub change: String,
    /// The first 32 KiB of a unified diff, for the first 50 files that changed.
    pub diff: Option<String>,
}
