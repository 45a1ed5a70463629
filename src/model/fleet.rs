//! The API's objects for the state of hosts. Their fields may be added to, but never renamed or removed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::access::Team;
use super::id::RunId;
use super::status::HostOutcome;
use super::time::Time;
use super::variables::Variables;

/// An answer that counts hosts names this many of them.
pub const MAX_LISTED_HOSTS: usize = 1000;

/// A host that a run did not take to the end of its playbook.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct UnfinishedHost {
    pub name: String,
    pub outcome: HostOutcome,
    /// The task at which it failed, or else the last for which it has a result.
    pub last_task: Option<String>,
    /// The number of that result.
    pub last_result: Option<u32>,
}

/// The hosts that have one value of a fact.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FactCount {
    pub value: Value,
    pub host_count: usize,
    /// The names of the first 1,000 hosts.
    pub hosts: Vec<String>,
}

/// A fact of one host that differs from when it was last gathered.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FactChange {
    /// The fact's name, with dots before the keys of a nested one.
    pub key: String,
    /// Null for a fact that has appeared.
    pub before: Value,
    /// Null for a fact that is gone.
    pub after: Value,
    /// The run that first saw the new value. It gathered its facts before its tasks, so the cause is mostly earlier.
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// When that run started.
    pub at: Time,
    /// The run that gathered the host's facts before that one.
    #[schema(value_type = i64)]
    pub previous_run_id: RunId,
    pub environment: Option<String>,
}

/// The series that a row is about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SeriesName {
    pub series: String,
    pub series_id: String,
    /// The series' text, followed by what tells it apart if another series has the same.
    pub series_label: String,
    pub environment: Option<String>,
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
}

/// The hosts that last completed a series at one commit and with the same recorded variables.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RolloutGroup {
    #[serde(flatten)]
    pub series: SeriesName,
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    #[schema(value_type = Option<Object>)]
    pub variables: Option<Variables>,
    /// The latest run that one of them completed. Null for the group of the hosts that have completed no stored run.
    #[schema(value_type = Option<i64>)]
    pub last_run_id: Option<RunId>,
    pub last_run_started_at: Option<Time>,
    pub host_count: usize,
    /// The names of the first 1,000 hosts.
    pub hosts: Vec<String>,
    /// How many of them have since been changed by a run that they did not complete, and so have a part of its version.
    pub unsettled_host_count: usize,
    /// The names of the first 1,000 of those.
    pub unsettled_hosts: Vec<String>,
}

/// A host that has not completed a series lately.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OverdueHost {
    pub name: String,
    #[serde(flatten)]
    pub series: SeriesName,
    /// The latest run that it completed. Null if no stored run shows that it ever has.
    #[schema(value_type = Option<i64>)]
    pub completed_run_id: Option<RunId>,
    pub completed_run_started_at: Option<Time>,
    /// The latest run since then that it is not known to have completed.
    #[schema(value_type = Option<i64>)]
    pub unfinished_run_id: Option<RunId>,
    /// How that run ended for it. Null if there is no such run, or if its source does not show that.
    pub outcome: Option<HostOutcome>,
}
