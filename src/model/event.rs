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
use super::status::{Ending, Source, Status, TimeSource};
use super::time::Time;

/// Raised only by a change that an older reader would misread. New types and fields do not raise it; new words do.
pub const FORMAT: u32 = 1;

/// JSON kept exactly as it came, on one line.
pub type Json = Box<RawValue>;

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStart(Box<RunStart>),
    RunUpdate(Box<RunMetadata>),
    PlayStart(PlayStart),
    TaskStart(TaskStart),
    TaskEnd(TaskEnd),
    Result(TaskResult),
    Amend(Amend),
    Notice(Notice),
    File(File),
    Record(Record),
    Recap(RecapRows),
    RunEnd(RunEnd),
    /// From a newer sender. It takes up its `seq` and changes nothing.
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
    /// In an export: the last `seq` of the original events that it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers: Option<u32>,
    /// For an imported run: what recognises its text again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
    /// The uuid is that of a recorded run, of which this is only the printed output.
    #[serde(default, skip_serializing_if = "is_false")]
    pub stand_in: bool,
    #[serde(flatten)]
    pub metadata: RunMetadata,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PlayStart {
    pub name: Option<String>,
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
    /// As Ansible's banner prints it, role prefix included.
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

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskStart {
    pub play: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_mode: Option<bool>,
    #[serde(flatten)]
    pub kind: TaskKind,
}

/// For sources that time a task but not its results. Otherwise a task ends with its last result.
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
    /// Tells an ignored unreachable host from an ignored failure.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unreachable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// Taken from the payload when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The length of `items` when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_count: Option<u32>,
    /// The payload's `ansible_facts` are this host's gathered facts.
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

    pub fn counted(&self) -> CountedResult {
        CountedResult {
            status: self.status,
            changed: self.changed == Some(true),
            unreachable: self.unreachable || self.status == Status::Unreachable,
        }
    }
}

/// One turn of a loop.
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
    pub attempt: Option<u32>,
    pub at: Option<Time>,
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Json>,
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
}

#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub content: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Record {
    pub key: String,
    /// Null for a record of the whole run.
    pub host: Option<String>,
    #[schema(value_type = Option<Value>)]
    pub value: Option<Json>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RecapRows {
    pub hosts: BTreeMap<String, Recap>,
    /// The recap of the command's previous playbook, which `hosts` includes.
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
