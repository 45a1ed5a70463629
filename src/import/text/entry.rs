//! What Ansible said, once the lines that belong together have been joined.

use serde_json::Value;
use tempfile::SpooledTempFile;
use uuid::Uuid;

use super::clock::Stamp;
use super::command::Command;
use crate::import::payload::Payload;
use crate::model::recap::Recap;
use crate::model::status::Status;

pub enum Entry {
    Banner(Banner),
    Report(Report),
    Included {
        path: String,
        hosts: Vec<String>,
        label: Option<String>,
    },
    Ignoring,
    TaskPath(String),
    /// `profile_tasks` noted that a task starts, or that the last one has ended.
    Profile {
        date: String,
        elapsed_ms: i64,
    },
    RecapRow(String, Recap),
    Diff(String),
    Notice {
        level: &'static str,
        text: String,
    },
    /// Printed before a run's first play.
    Cue(Cue),
    /// One event of the `jsonl` callback or of ansible-runner.
    JsonLine(Value),
    /// The `json` callback's whole output.
    Document(SpooledTempFile),
    /// The mark of a form that is not read.
    Unsupported(&'static str),
    /// A `log_path` record with nothing in it, which is what 1.x logs of a banner that cowsay choked on.
    EmptyRecord,
    Foreign,
    Chatter,
    Unread(String),
}

/// An entry with its place in the log.
pub struct Located {
    pub entry: Entry,
    pub line: u64,
    pub stamp: Option<Stamp>,
    /// The digests of its lines that are not blank.
    pub digests: Vec<u64>,
    /// The length of a last line that may be incomplete, and so has no digest.
    pub loose_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Heading {
    Play,
    Task,
    Handler,
    Recap,
    Playbook,
    DryRun,
}

pub struct Banner {
    pub heading: Heading,
    pub name: Option<String>,
    pub check_mode: bool,
    /// It had its stars or its cow, so it is hardly a line of prose.
    pub is_framed: bool,
}

/// One line about one host: a result, a loop's item if it has a label, or a failed attempt.
pub struct Report {
    /// Empty for a retry that names none.
    pub host: String,
    pub delegated_to: Option<String>,
    pub status: Status,
    pub label: Option<String>,
    pub payload: Payload,
    pub is_retry: bool,
    pub is_ad_hoc: bool,
    /// The `oneline` callback follows a failed command's output with the same result as JSON.
    pub is_told_twice: bool,
}

impl Report {
    pub fn new(host: String, status: Status) -> Self {
        Self {
            host,
            delegated_to: None,
            status,
            label: None,
            payload: Payload::default(),
            is_retry: false,
            is_ad_hoc: false,
            is_told_twice: false,
        }
    }
}

pub enum Cue {
    Command(Box<Command>),
    Version(String),
    Config,
    Recorded(Uuid),
}
