//! The part of the JSON that every kind of insight has.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::series::Series;
use crate::model::id::RunId;
use crate::report::TaskName;
use crate::store::TaskOutline;

/// How many hosts a finding's evidence names.
pub const MAX_HOSTS_IN_EVIDENCE: usize = 3;

/// The task that an insight is about, and the evidence for it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub series: String,
    pub series_id: String,
    /// The series' text, followed by what tells it apart if another series has the same.
    pub series_label: String,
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

impl Finding {
    pub(super) fn new(
        series: &Series,
        task: &TaskOutline,
        evidence: String,
        runs: Vec<RunId>,
        history: Vec<Point>,
    ) -> Self {
        Self {
            series: series.name.clone(),
            series_id: series.id.clone(),
            series_label: series.label.clone(),
            name: TaskName::from(task),
            evidence,
            runs,
            history,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// How many hosts changed (drift), how many failed or retried (flaky), or the milliseconds taken (slow).
    pub value: i64,
}
