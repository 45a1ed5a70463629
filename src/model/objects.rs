//! The objects that queries return. They are the API's JSON, so fields may be added but never renamed or removed.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::access::Team;
use super::event::{Item, Json, Notice, Record, Retry, TaskKind};
use super::id::RunId;
use super::members::{Members, members_of};
use super::recap::{Counts, Difference, Recap};
use super::run_metadata::RunMetadata;
use super::status::{RecapCheck, RunStatus, Source, Status, TimeSource};
use super::time::Time;

/// How a user names a run.
#[derive(Clone, Copy, Debug)]
pub enum RunRef {
    Id(RunId),
    Uuid(Uuid),
    Last,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} does not name a run; use its id, its uuid or \"last\"")]
pub struct InvalidRunRef(String);

impl FromStr for RunRef {
    type Err = InvalidRunRef;

    fn from_str(text: &str) -> Result<Self, InvalidRunRef> {
        // Pages and messages write a run as `#6` or `run 6`.
        let typed = text.trim().to_ascii_lowercase();
        let name = typed.trim_start_matches("run").trim_start_matches([' ', '#']);
        if name == "last" {
            return Ok(Self::Last);
        }
        // A uuid without hyphens can be all digits, so it is tried before an id.
        if let Ok(uuid) = name.parse() {
            return Ok(Self::Uuid(uuid));
        }
        if let Ok(id) = name.parse() {
            return Ok(Self::Id(RunId(id)));
        }
        Err(InvalidRunRef(text.to_owned()))
    }
}

impl fmt::Display for RunRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(out),
            Self::Uuid(uuid) => uuid.fmt(out),
            Self::Last => out.write_str("last"),
        }
    }
}

/// One playbook or ad-hoc command, executed once.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// An id is never reused, but means nothing outside its database.
    #[schema(value_type = i64)]
    pub id: RunId,
    #[schema(value_type = String, format = "uuid")]
    pub uuid: Uuid,
    pub status: RunStatus,
    /// Two series may have the same text.
    pub series: Option<String>,
    /// The identity of its series, which is the same in every database.
    pub series_id: Option<String>,
    /// Who may see it. It comes from the token that sent it, and is null if that has none.
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
    /// The name of the token that sent it, or of the person who uploaded it. Unlike `actor`, the daemon has checked it.
    pub submitted_by: Option<String>,
    #[serde(flatten)]
    pub metadata: RunMetadata,
    pub source: Source,
    /// When it started, by its controller's clock.
    pub started_at: Time,
    pub time_source: TimeSource,
    /// When playlog first heard of it.
    pub received_at: Time,
    /// The earlier of `started_at` and `received_at`, by which runs are ordered.
    pub ordered_at: Time,
    /// How far `started_at` is after `received_at`, if that is a minute or more. The controller's clock was wrong.
    pub clock_ahead_ms: Option<i64>,
    pub ended_at: Option<Time>,
    pub duration_ms: Option<i64>,
    pub counts: Counts,
    pub play_count: i64,
    pub task_count: i64,
    pub host_count: i64,
    pub notice_count: i64,
    pub record_count: i64,
    pub file_count: i64,
    pub recap_check: RecapCheck,
    /// The first 20 counters that disagree with the recap.
    pub recap_differences: Vec<Difference>,
    /// What aborted the run.
    pub error: Option<String>,
    /// Whether it succeeded without doing anything, because it matched no host or selected no task.
    pub ran_on_no_host: bool,
    /// For such a run, what Ansible warned about its hosts and inventory, with a line for each warning.
    pub no_host_warning: Option<String>,
}

impl Run {
    pub fn reference(&self) -> RunRef {
        RunRef::Id(self.id)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: Run,
    /// The command line's options. Extra vars and module arguments are withheld.
    pub arguments: Option<serde_json::Value>,
}

/// A play. Under `serial`, each batch of hosts is a play of its own.
#[derive(Debug, Serialize, ToSchema)]
pub struct Play {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    pub number: u32,
    pub name: Option<String>,
    pub host_pattern: Option<String>,
    pub batch: Option<u32>,
    pub started_at: Option<Time>,
    pub duration_ms: Option<i64>,
    pub task_count: i64,
    pub counts: Counts,
}

/// A task or handler, as it ran once.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Task {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    pub number: u32,
    pub play: Option<String>,
    pub play_number: u32,
    #[serde(flatten)]
    pub kind: TaskKind,
    pub check_mode: Option<bool>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub duration_ms: Option<i64>,
    pub counts: Counts,
    /// How many of its results took more than one attempt.
    pub retried_count: i64,
}

/// A host as one run saw it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunHost {
    pub name: String,
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// When that run started.
    pub started_at: Time,
    pub series: Option<String>,
    pub series_id: Option<String>,
    /// The series' text, followed by what tells it apart if another series has the same.
    pub series_label: Option<String>,
    /// Whether that run was a dry run.
    pub check_mode: Option<bool>,
    /// The worst status that was not ignored or rescued.
    pub status: Status,
    pub counts: Counts,
    /// Ansible's own row. Null if it printed none for this host.
    pub recap: Option<Recap>,
    /// What its results add up to as a recap counts them, for which a changed or ignored result is also ok.
    #[serde(default)]
    pub counted_recap: Counts,
    /// The part of `recap` that earlier playbooks of the same command account for.
    pub recap_carried: Option<Recap>,
    /// How many open failures it has now, in all series. It is given only where the host's latest state is.
    pub open_failure_count: Option<i64>,
}

/// A host as its latest run saw it, with the latest value of each fact that was gathered from it.
#[derive(Debug, Serialize, ToSchema)]
pub struct HostDetail {
    #[serde(flatten)]
    pub host: RunHost,
    #[schema(value_type = Option<Object>)]
    pub facts: Option<BTreeMap<String, Json>>,
    /// Its groups, in each inventory that has selected it. Null if no run has recorded any.
    pub groups: Option<Vec<String>>,
    /// The latest run that gathered any facts, and the oldest run from which one is taken.
    #[schema(value_type = Option<i64>)]
    pub facts_run_id: Option<RunId>,
    #[schema(value_type = Option<i64>)]
    pub facts_oldest_run_id: Option<RunId>,
}

/// The final outcome of one task on one host.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ResultSummary {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    pub run_started_at: Time,
    /// Whether its run was a dry run.
    pub run_check_mode: Option<bool>,
    pub number: u32,
    pub play: Option<String>,
    pub play_number: u32,
    /// The task's name as Ansible's banner prints it, role prefix included.
    pub task: Option<String>,
    pub task_number: u32,
    pub role: Option<String>,
    pub action: Option<String>,
    pub tags: Option<Vec<String>>,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub handler: bool,
    pub host: String,
    /// Several delegates of a loop are joined by ", ".
    pub delegated_to: Option<String>,
    pub status: Status,
    pub changed: Option<bool>,
    /// Whether its task was in check mode, in which case a change was only predicted.
    pub check_mode: Option<bool>,
    pub message: Option<String>,
    pub item_count: i64,
    pub retry_count: i64,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub duration_ms: Option<i64>,
    /// In a search, the text around the match, on one line.
    pub snippet: Option<String>,
    /// Where the snippet is from: `task`, `message`, `item`, `var`, `subject`, or a key of the payload such as
    /// `stdout`.
    pub snippet_field: Option<String>,
}

impl ResultSummary {
    /// The best known time of this result. One with no time of its own takes its run's start.
    pub fn happened_at(&self) -> Time {
        self.started_at.or(self.ended_at).unwrap_or(self.run_started_at)
    }
}

/// A result that changed its host.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Change {
    #[serde(flatten)]
    pub summary: ResultSummary,
    /// The first 16 KiB of the diff, if the run was made with diffs on.
    pub diff: Option<String>,
}

/// The bulky part of a result.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Detail {
    /// What the module returned. For a loop, each iteration's payload is in `items`.
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Json>,
    pub items: Vec<Item>,
    pub retries: Vec<Retry>,
    /// A unified diff, if the run was made with diffs on. For a loop, it is the diffs of the items.
    pub diff: Option<String>,
    /// Whether some of this was left out for its size.
    pub cut: bool,
}

impl Detail {
    pub fn payload_members(&self) -> Option<Members<'_>> {
        members_of(self.payload.as_ref()?)
    }

    pub fn has_diff(&self) -> bool {
        self.diff.is_some() || self.items.iter().any(|item| item.diff.is_some())
    }

    /// The result's own diff, or else the diffs of its items one after another.
    pub fn whole_diff(&self) -> Option<String> {
        if self.diff.is_some() {
            return self.diff.clone();
        }
        let item_diffs: Vec<&str> = self.items.iter().filter_map(|item| item.diff.as_deref()).collect();
        if item_diffs.is_empty() {
            return None;
        }
        Some(item_diffs.concat())
    }

    /// The first item of a loop that went wrong.
    pub fn failed_item(&self) -> Option<&Item> {
        self.items.iter().find(|item| item.status.went_wrong())
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ResultDetail {
    #[serde(flatten)]
    pub summary: ResultSummary,
    #[serde(flatten)]
    pub detail: Detail,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunNotice {
    pub number: u32,
    #[serde(flatten)]
    pub notice: Notice,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct RunRecord {
    pub number: u32,
    #[serde(flatten)]
    pub record: Record,
}

/// The source of a playbook or of tasks that ran.
#[derive(Debug, Serialize, ToSchema)]
pub struct SourceFile {
    pub number: u32,
    pub path: String,
    /// BLAKE3 of the content, in hex.
    pub digest: String,
    pub size: i64,
    /// The content is given only when one file is requested, not in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}
