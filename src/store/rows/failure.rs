//! The rows of `failures` and `dismissals`.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::columns::{RunKey, stored_as_json};
use crate::db::{Error, FromValue, Result, Table, Value, stored_row};
use crate::model::access::Team;
use crate::model::id::RunId;
use crate::model::status::Status;
use crate::model::time::Time;

/// The `host` of a failure that belongs to its series alone.
pub const NO_HOST: &str = "";

stored_row! {
    pub struct FailureRow {
        pub run_key: RunKey,
        pub host: String,
        /// This counts the host's failures in the run.
        pub number: u32,
        pub failure_id: String,
        pub series_id: String,
        pub team: Option<Team>,
        pub run_id: RunId,
        pub ordered_at: Time,
        pub dry_run: bool,
        /// There is no result if only the recap shows that the host failed, or if there is no host.
        pub result as "result_no": Option<u32>,
        pub status: Option<Status>,
        pub play_name: Option<String>,
        pub task_name: Option<String>,
        pub task: FailedTask,
        pub closure: Closure,
    }
}

impl Table for FailureRow {
    const NAME: &str = "failures";
}

stored_row! {
    /// The run that closed a failure, or settled a prediction.
    #[derive(Clone, Copy)]
    pub struct Closure {
        pub closed_by: Option<RunId>,
        pub closed_at: i64,
    }
}

impl Closure {
    /// An open failure counts as closing after every run, so that one range of an index has all that was open at a time.
    pub const OPEN: Self = Self {
        closed_by: None,
        closed_at: i64::MAX,
    };

    pub fn by(run: RunId, ordered_at: Time) -> Self {
        Self {
            closed_by: Some(run),
            closed_at: ordered_at.millis(),
        }
    }
}

/// All by which the task at which a host failed is recognised in another run. The default is a task that is not known.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FailedTask {
    /// The name of the playbook's file. The runs of a named series may be of several playbooks.
    pub playbook: Option<String>,
    pub play: Option<String>,
    pub name: Option<String>,
    /// Whether the playbook gives it a name. If not, it has its module's, as other tasks may too.
    pub has_own_name: bool,
    /// Its file, relative to the repository, and its line.
    pub path: Option<String>,
    pub line: Option<u32>,
    pub tags: Option<Vec<String>>,
    pub is_handler: bool,
    /// This stands for the content of its file, if that was recorded.
    pub file_version: Option<u64>,
    /// The task at which the host was last rescued before it, in the same play.
    pub rescued_task: Option<Box<FailedTask>>,
    /// Whether it is surely a part of that rescue: it came next, or it is a `fail` that passes the failure on.
    pub is_in_rescue: bool,
    /// How many tasks of this name the host had come to, this one included. It is 0 for a task that is not known.
    pub count_by_name: usize,
    /// How many of those were in the same place, as when a loop includes one file many times.
    pub count_by_place: usize,
}

stored_as_json!(FailedTask);

stored_row! {
    pub struct DismissalRow {
        pub failure_id: String,
        pub through_at: Time,
        pub through_uuid: Uuid,
    }
}

impl Table for DismissalRow {
    const NAME: &str = "dismissals";
}
