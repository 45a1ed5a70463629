//! The part of the JSON that every kind of insight has.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::id::RunId;
use crate::report::TaskName;

/// How many hosts a finding's evidence names.
pub const MAX_HOSTS_IN_EVIDENCE: usize = 3;

/// The task that an insight is about, and the evidence for it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub series: String,
    #[serde(flatten)]
    pub name: TaskName,
    /// A sentence that says why the task is listed.
    pub evidence: String,
    /// The ids of the runs that show the problem, newest first.
    #[schema(value_type = Vec<i64>)]
    pub runs: Vec<RunId>,
    /// A point for each run that had the task, oldest first.
    pub history: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// How many hosts changed (drift), how many failed or retried (flaky), or the milliseconds taken (slow).
    pub value: i64,
}
