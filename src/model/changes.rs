//! The API's objects for changes, done and pending. Their fields may be added to, but never renamed or removed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::access::Team;
use super::id::RunId;
use super::status::{Status, SubjectKind, TimeSource};
use super::time::Time;

/// One thing that a result or a loop item changed on one machine.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SubjectChange {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    #[schema(value_type = String, format = "uuid")]
    pub run_uuid: Uuid,
    /// The number of its result in the run. The items of a loop share one.
    pub number: u32,
    /// When its task started, or its run if the source does not time tasks.
    pub at: Time,
    pub time_source: TimeSource,
    /// The machine on which it was done, which is the delegate if there was one.
    pub host: String,
    /// The host for which the task ran.
    pub inventory_host: String,
    pub kind: SubjectKind,
    /// A path or a name. Null if the result does not show what it changed.
    pub subject: Option<String>,
    /// The label of the loop item.
    pub item: Option<String>,
    pub play: Option<String>,
    pub task: Option<String>,
    pub action: Option<String>,
    /// The status of the loop item or the result, which may have failed after it made the change.
    pub status: Status,
    /// Whether it was only predicted. Null if its source does not show that.
    pub check_mode: Option<bool>,
    /// The first 16 KiB of the diff, if the run was made with diffs on.
    pub diff: Option<String>,
    pub actor: Option<String>,
    pub submitted_by: Option<String>,
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    pub change_url: Option<String>,
    pub ci_url: Option<String>,
    pub environment: Option<String>,
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
    pub series: Option<String>,
    pub series_id: Option<String>,
}

/// A change that a dry run predicted, and that no later run has applied or found needless.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PendingChange {
    /// The machine on which it would be done.
    pub host: String,
    pub kind: SubjectKind,
    pub subject: Option<String>,
    pub item: Option<String>,
    pub play: Option<String>,
    pub task: Option<String>,
    /// The number of its result in the latest run that predicted it.
    pub number: u32,
    /// The first 16 KiB of the diff, if that run was made with diffs on.
    pub diff: Option<String>,
    /// It is the same for the hosts on which one task would change one subject with the same diff.
    pub group_id: String,
    /// The series of the dry runs.
    pub series: String,
    pub series_id: String,
    /// The series' text, followed by what tells it apart if another series has the same.
    pub series_label: String,
    pub environment: Option<String>,
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
    /// Whether only one dry run has predicted it so far.
    pub is_new: bool,
    #[schema(value_type = i64)]
    pub first_run_id: RunId,
    pub first_run_started_at: Time,
    #[schema(value_type = i64)]
    pub last_run_id: RunId,
    pub last_run_started_at: Time,
}

/// The hosts on which the same change is pending. The change's own fields are those of the host that has waited longest.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PendingGroup {
    #[serde(flatten)]
    pub change: PendingChange,
    pub host_count: usize,
    /// The names of the first 1,000 hosts.
    pub hosts: Vec<String>,
    /// On how many of the hosts it is new.
    pub new_host_count: usize,
    /// This is false if each host's subject has that host's name in it.
    pub has_one_subject: bool,
}
