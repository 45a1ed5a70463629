//! The events that every source yields. `docs/events.md` describes their written form.
//!
//! Plays, tasks and results are numbered from 1 in the order of their events, and later events refer to them by number.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use uuid::Uuid;

use super::fingerprint::Fingerprint;
use super::recap::{CountedResult, Recap};
use super::run_metadata::RunMetadata;
use super::status::{Ending, HostOutcome, MentionKind, Source, Status, TimeSource};
use super::time::Time;
use super::variables::Variables;

/// The version of the event format. It is raised only for a change that an older reader would misread. A reader skips
/// a new event type or field, so those do not raise it. It cannot skip a new enum value, such as a status, so that
/// does.
pub const FORMAT: u32 = 1;

/// JSON kept exactly as it came, on one line.
pub type Json = Box<RawValue>;

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStart(Box<RunStart>),
    RunUpdate(Box<RunMetadata>),
    LabelRemoval(LabelRemoval),
    PlayStart(PlayStart),
    TaskStart(TaskStart),
    TaskEnd(TaskEnd),
    Result(TaskResult),
    Amend(Amend),
    Notice(Notice),
    File(File),
    Record(Record),
    /// It replaces the run's record of this key and host, or adds one.
    RecordUpdate(Record),
    Mention(Mention),
    Selection(Selection),
    Recap(RecapRows),
    RunEnd(RunEnd),
    /// An event of a type that only a newer sender knows. It uses up its `seq` and changes nothing.
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunStart {
    pub format: Option<u32>,
    pub uuid: Option<Uuid>,
    pub at: Option<Time>,
    pub source: Option<Source>,
    pub time_source: Option<TimeSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<serde_json::Value>,
    /// In an export, this is the last `seq` of the original events that the export stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers: Option<u32>,
    /// In an export, this is when playlog first heard of the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received_at: Option<Time>,
    /// For an imported run, this recognises its text when that is imported again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// Whether this is only the printed output of a run that the callback recorded under the same uuid. The recording
    /// replaces it on arrival.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stand_in: bool,
    #[serde(flatten)]
    pub metadata: RunMetadata,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LabelRemoval {
    pub labels: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PlayStart {
    pub name: Option<String>,
    /// Ansible's id for the play, which its `serial` batches share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<u32>,
}

/// What stays the same about a task from run to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct TaskKind {
    /// The name as Ansible's banner prints it, role prefix included.
    pub name: Option<String>,
    pub action: Option<String>,
    pub role: Option<String>,
    pub tags: Option<Vec<String>>,
    pub path: Option<String>,
    pub line: Option<u32>,
    #[serde(default)]
    #[schema(required)]
    pub handler: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskStart {
    pub play: u32,
    /// Ansible's id for the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<Uuid>,
    /// The first task with that id, if this one runs it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeat_of: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_mode: Option<bool>,
    #[serde(flatten)]
    pub kind: TaskKind,
}

/// The end of a task, from a source that times tasks but not results. Without it a task ends with its last result.
#[derive(Debug, Serialize, Deserialize)]
pub struct TaskEnd {
    pub task: u32,
    pub at: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskResult {
    pub task: u32,
    pub host: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<bool>,
    /// The check mode of a task whose start did not have it, since Ansible renders a template only for each host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_mode: Option<bool>,
    /// When the status is `ignored`, this distinguishes an unreachable host from a failure.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unreachable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// When this is absent, the message is taken from the payload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When this is absent, the count is the length of `items`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_count: Option<u32>,
    /// Whether the payload's `ansible_facts` are this host's gathered facts.
    #[serde(default, skip_serializing_if = "is_false")]
    pub facts: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<Json>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retries: Vec<Retry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Whether some of the payload, items, retries or diff was left out for its size.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cut: bool,
}

impl TaskResult {
    pub fn new(task: u32, host: String, status: Status) -> Self {
        Self {
            task,
            host,
            status,
            changed: None,
            check_mode: None,
            unreachable: false,
            delegated_to: None,
            started_at: None,
            at: None,
            message: None,
            item_count: None,
            facts: false,
            payload: None,
            items: Vec::new(),
            retries: Vec::new(),
            diff: None,
            cut: false,
        }
    }

    /// The part of this result that decides how Ansible's recap counts it.
    pub fn counted(&self) -> CountedResult {
        CountedResult {
            status: self.status,
            changed: self.changed == Some(true),
            unreachable: self.unreachable || self.status == Status::Unreachable,
        }
    }
}

/// One iteration of a loop.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Item {
    pub label: Option<String>,
    pub status: Status,
    pub changed: Option<bool>,
    pub delegated_to: Option<String>,
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Json>,
    pub diff: Option<String>,
}

/// One failed attempt of an `until` loop.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Retry {
    /// In a loop, each item counts its attempts from 1.
    pub attempt: Option<u32>,
    /// The label of the loop item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub at: Option<Time>,
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Json>,
}

impl Retry {
    /// Each attempt would repeat a long label, so that is left out.
    pub fn set_label(&mut self, label: Option<&str>) {
        const MAX_LABEL_BYTES: usize = 4096;

        self.label = label.filter(|label| label.len() <= MAX_LABEL_BYTES).map(str::to_owned);
    }
}

/// Corrects an earlier result's status, once the recap has shown what it was.
#[derive(Debug, Serialize, Deserialize)]
pub struct Amend {
    pub result: u32,
    pub status: Status,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Notice {
    /// `warning`, `deprecation`, `error` or `info`.
    pub level: String,
    pub text: String,
    pub at: Option<Time>,
    /// The number of the task that caused it or had last started, if the source shows that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub content: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Record {
    pub key: String,
    /// Null for a record of the whole run.
    pub host: Option<String>,
    #[schema(value_type = Option<Value>)]
    pub value: Option<Json>,
    /// What the playbook said that the value is, such as `url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_type: Option<String>,
}

/// A host or a file that a sender has named, in order to refer to it later. That does not make it one of the run's
/// hosts or files. A later mention of the same number replaces this one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mention {
    pub number: u32,
    pub kind: MentionKind,
    pub name: String,
    /// The earlier run of the same command in which the sender first named it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_run: Option<Uuid>,
    /// A host's row of a recap that is still to come, and the part of it that earlier playbooks account for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recap: Option<Recap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried: Option<Recap>,
}

impl Mention {
    pub fn new(number: u32, kind: MentionKind, name: String) -> Self {
        Self {
            number,
            kind,
            name,
            first_run: None,
            recap: None,
            carried: None,
        }
    }
}

/// What the sender knows of the hosts that the run's plays select. A later event adds to the earlier ones.
#[derive(Debug, Serialize, Deserialize)]
pub struct Selection {
    #[serde(default)]
    pub host_sets: Vec<HostSet>,
    /// Whether this and the earlier events name every host that was interrupted or not started.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_final: bool,
    /// The plays that did not start, and whose hosts the sender could not work out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_plays: Vec<String>,
}

/// Hosts of which the same is true.
#[derive(Debug, Serialize, Deserialize)]
pub struct HostSet {
    pub names: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<String>>,
    /// Their values of the recorded variables that differ from host to host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<Variables>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<HostOutcome>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RecapRows {
    pub hosts: BTreeMap<String, Recap>,
    /// When one command runs several playbooks, Ansible's counters keep growing from one to the next. This is the
    /// previous playbook's recap, which `hosts` includes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub carried: BTreeMap<String, Recap>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunEnd {
    pub ending: Ending,
    pub at: Option<Time>,
    pub error: Option<String>,
}

fn is_false(flag: &bool) -> bool {
    !flag
}
