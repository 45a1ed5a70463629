//! The API's objects for open failures. Their fields may be added to, but never renamed or removed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::Team;
use super::id::RunId;
use super::status::Status;
use super::time::Time;

/// A series, a host and the task at which that host failed, with no later run to show that it is over.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OpenFailure {
    /// It is the same whenever this host fails at this task in this series.
    pub id: String,
    /// Null if the run was aborted with an error and no failed host.
    pub host: Option<String>,
    /// `failed` or `unreachable`, in the latest run. Null if there is no host.
    pub status: Option<Status>,
    pub play: Option<String>,
    /// Null if there is no host, or if the source shows the failure only in its recap.
    pub task: Option<String>,
    /// The message of the latest run's result, or the error that aborted that run.
    pub message: Option<String>,
    /// The number of that result in the latest run.
    pub result: Option<u32>,
    pub series: String,
    pub series_id: String,
    /// The series' text, followed by what tells it apart if another series has the same.
    pub series_label: String,
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
    pub environment: Option<String>,
    pub check_mode: bool,
    #[schema(value_type = i64)]
    pub first_run_id: RunId,
    pub first_run_started_at: Time,
    #[schema(value_type = i64)]
    pub last_run_id: RunId,
    pub last_run_started_at: Time,
    /// In how many stored runs it failed.
    pub run_count: i64,
}
