//! The JSON objects of a report on failures.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::failures::OpenFailure;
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
    /// The first run in which one of its hosts failed at this task, with nothing since to close that. Null if it is
    /// this run, and for a failure that was ignored or rescued.
    pub failing_since: Option<EarlierRun>,
    /// In how many runs it has failed since, this one included.
    pub failed_run_count: u32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EarlierRun {
    #[schema(value_type = i64)]
    pub id: RunId,
    pub uuid: String,
    pub started_at: Time,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OpenFailureList {
    #[serde(flatten)]
    pub page: Page<OpenFailure>,
    /// How many there are on all pages together.
    pub total: i64,
    /// How many failed or aborted runs have no series. Only `team` and `environment` filter these. Their failures are not followed.
    pub untracked_run_count: i64,
}
