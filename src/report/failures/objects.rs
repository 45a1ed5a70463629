//! The JSON objects of a report on failures.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::id::RunId;
use crate::model::status::Status;
use crate::model::time::Time;
use crate::query::page::Page;
use crate::report::{AffectedHosts, TaskName};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failures {
    #[serde(flatten)]
    pub page: Page<Failure>,
    /// How many groups there are on all pages together.
    pub group_count: usize,
    /// This and `rescued` count the failures that the playbook handled. They are listed only if `status` names them.
    pub ignored: i64,
    pub rescued: i64,
    /// The error that aborted the run.
    pub error: Option<String>,
}

/// One task that failed in one way, on one host or many.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub status: Status,
    #[serde(flatten)]
    pub name: TaskName,
    #[serde(flatten)]
    pub affected: AffectedHosts,
    /// The label of the first loop item that failed.
    pub item: Option<String>,
    /// How many items failed on the first host.
    pub failed_item_count: usize,
    /// The first host's message.
    pub message: Option<String>,
    /// The most informative line of the message.
    pub headline: Option<String>,
    pub exit_code: Option<i64>,
    #[serde(flatten)]
    pub recurrence: Recurrence,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Recurrence {
    /// True if the task did not fail this way the time before. Null if the series has no earlier run.
    pub is_new: Option<bool>,
    /// The first run of the streak that failed this way, at most 100 runs back. Null if that is this run.
    pub failing_since: Option<EarlierRun>,
    /// How many runs are in that streak, this one included.
    pub failed_run_count: u32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EarlierRun {
    #[schema(value_type = i64)]
    pub id: RunId,
    pub uuid: String,
    pub started_at: Time,
}
