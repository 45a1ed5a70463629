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
    /// The differences in arguments, versions, the git commit and recorded variables.
    pub settings: Vec<SettingChange>,
    pub files: Vec<FileChange>,
    /// What may differ without showing in the lists above.
    pub not_compared: Vec<NotCompared>,
    /// How many rows were left out of the lists, which hold 500 each.
    pub omitted: usize,
}

impl Comparison {
    /// Whether anything that was compared differs. The error that aborted the run counts too.
    pub fn has_differences(&self) -> bool {
        let row_count = self.newly_failed.len()
            + self.still_failing.len()
            + self.recovered.len()
            + self.changed.len()
            + self.files.len()
            + self.settings.len()
            + self.slower.len()
            + self.tasks_added.len()
            + self.tasks_gone.len()
            + self.hosts_added.len()
            + self.hosts_gone.len();
        row_count > 0 || self.run.error.is_some()
    }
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
    /// The name of a field of the run, or `arguments.` or `variables.` followed by the name of one.
    pub name: String,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FileChange {
    /// The path relative to the repository, or else to the playbook's folder.
    pub path: String,
    /// `changed`, or `added` or `gone` if an edit made one of the runs use the file and the other not.
    pub change: String,
    /// The first 32 KiB of a unified diff, for the first 50 files that changed.
    pub diff: Option<String>,
}

impl FileChange {
    pub(super) fn new(path: &str, change: &str, diff: Option<String>) -> Self {
        Self {
            path: path.to_owned(),
            change: change.to_owned(),
            diff,
        }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NotCompared {
    /// A file's path, or a few words such as `Extra vars`.
    pub subject: String,
    /// A word for programs, such as `vaulted`, `masked` or `one_run`. More may be added.
    pub reason: String,
    /// The reason in words.
    pub explanation: String,
}

impl NotCompared {
    pub(super) fn new(subject: impl Into<String>, reason: &str, explanation: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            reason: reason.to_owned(),
            explanation: explanation.into(),
        }
    }
}
