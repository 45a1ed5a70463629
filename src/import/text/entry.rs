//! An entry is one thing that Ansible printed, once the lines that belong together have been joined.

use uuid::Uuid;

use super::command::Command;
use super::grammar::{Resemblance, resemblance};
use super::line::{Grammar, Line};
use super::lines::LineEnd;
use super::times::LogTime;
use crate::import::json_file::JsonFile;
use crate::import::messages::Level;
use crate::import::payload::Payload;
use crate::model::fingerprint::line_digest;
use crate::model::limits::shorten;
use crate::model::recap::Recap;
use crate::model::status::Status;
use crate::model::time::Time;

/// This much of a line that was not understood is shown to the user.
pub const MAX_UNREAD_BYTES: usize = 200;
/// Only this many lines of one entry count towards a run's fingerprint.
const MAX_DIGESTS_PER_ENTRY: usize = 100_000;

pub enum Entry {
    Banner(Banner),
    Result(ResultLine),
    Include(Include),
    /// The line `...ignoring`, which follows an ignored failure.
    Ignoring,
    /// The `file:line` of the current task.
    TaskPath(String),
    /// The `profile_tasks` callback noted that a task starts, or that the last one has ended.
    ProfileTime {
        date: String,
        /// The time since the run began.
        elapsed_ms: i64,
    },
    RecapRow {
        host: String,
        counters: Recap,
    },
    Diff(String),
    Notice {
        level: Level,
        text: String,
    },
    Preamble(PreambleLine),
    /// JSON that stands by itself, and may be from one of the structured sources.
    Json {
        file: Box<JsonFile>,
        first_line: String,
    },
    Unsupported(UnsupportedForm),
    /// The line `skipping: no hosts matched`.
    NoHostMatched,
    /// A `log_path` record with nothing in it. Ansible 1.x logs one in place of a banner on which cowsay failed.
    EmptyRecord,
    /// A shell prompt, a Markdown fence or a CI marker, which shows that Ansible's output has paused.
    OutsideAnsible,
    /// Output of Ansible's that is of no interest.
    Noise,
    Unread(UnreadText),
}

/// A sign of a form of Ansible output that playlog cannot read.
pub struct UnsupportedForm {
    pub name: &'static str,
    /// The line that shows it.
    pub text: String,
}

/// A line that was not understood.
pub struct UnreadText {
    pub text: String,
    pub resemblance: Option<Resemblance>,
}

impl UnreadText {
    pub fn new(line: &str) -> Self {
        Self {
            text: shorten(line.trim(), MAX_UNREAD_BYTES),
            resemblance: resemblance(line),
        }
    }

    /// Whether the line looks like a result or a recap row.
    pub fn looks_like_report(&self) -> bool {
        self.resemblance.is_some()
    }
}

impl Entry {
    pub fn unread(text: &str) -> Self {
        Self::Unread(UnreadText::new(text))
    }

    /// Whether this is a banner, a result or a recap row, which Ansible prints only as a run advances.
    pub fn is_run_progress(&self) -> bool {
        matches!(
            self,
            Self::Banner(_) | Self::Result(_) | Self::Include(_) | Self::RecapRow { .. }
        )
    }
}

/// An entry with its place in the log.
pub struct LocatedEntry {
    pub entry: Entry,
    pub lines: EntryLines,
}

impl LocatedEntry {
    pub fn of_line(entry: Entry, line: &Line) -> Self {
        let mut lines = EntryLines::starting_at(line);
        lines.add(line, line.end);
        Self { entry, lines }
    }
}

/// What is kept of the lines that an entry was made from.
pub struct EntryLines {
    pub first_number: u64,
    /// The time of the first line.
    pub time: Option<LogTime>,
    /// The digests of the lines that are complete and not blank.
    pub digests: Vec<u64>,
    /// The length of a last line that may have been cut, and so has no digest.
    pub cut_line_bytes: usize,
}

impl EntryLines {
    /// The lines of an entry that begins at `first`, with none of them counted yet.
    pub fn starting_at(first: &Line) -> Self {
        Self {
            first_number: first.number,
            time: first.time,
            digests: Vec::new(),
            cut_line_bytes: 0,
        }
    }

    /// Counts `line` towards the fingerprint. A line that may have been cut gets no digest, since a longer copy of the
    /// log would disagree with it.
    pub fn add(&mut self, line: &Line, end: LineEnd) {
        if end == LineEnd::MaybeCut {
            self.cut_line_bytes = line.text.trim().len();
        } else if self.digests.len() < MAX_DIGESTS_PER_ENTRY && !line.is_blank() {
            self.digests.push(line_digest(&line.text));
        }
    }

    pub fn at(&self) -> Option<Time> {
        self.time.map(|time| time.at)
    }

    /// Whether the entry is nothing but one line that may have been cut.
    pub fn is_only_a_cut_line(&self) -> bool {
        self.cut_line_bytes > 0 && self.digests.is_empty()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum BannerKind {
    Play,
    Task,
    Handler,
    Recap,
    Playbook,
    DryRun,
}

/// Whether a title had its row of stars or its cowsay balloon. A bare title could also be a line of prose.
#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Framed,
    Bare,
}

/// A heading such as `TASK [install nginx] *****`.
pub struct Banner {
    pub kind: BannerKind,
    pub name: Option<String>,
    /// The title ends in `[CHECK MODE]`.
    pub check_mode: bool,
    pub framing: Framing,
    /// What the `timestamp` callback prints after the stars.
    pub printed_time: Option<String>,
}

impl Banner {
    pub fn framed(kind: BannerKind, name: Option<&str>) -> Self {
        Self {
            kind,
            name: name.map(|name| name.trim().to_owned()),
            check_mode: false,
            framing: Framing::Framed,
            printed_time: None,
        }
    }
}

/// What Ansible printed about one host: a result, an item of a loop, or a failed attempt.
pub struct ResultLine {
    /// This is empty for a failed attempt that names no host.
    pub host: String,
    pub delegated_to: Option<String>,
    pub status: Status,
    /// Only an item of a loop has a label.
    pub label: Option<String>,
    pub payload: Payload,
    pub is_retry: bool,
    pub is_ad_hoc: bool,
    /// The `oneline` callback prints a failed command's output, and then the same result again as JSON.
    pub will_be_repeated: bool,
    pub grammar: Grammar,
    /// What the `counter_enabled` callback prints before the host.
    pub position: Option<HostPosition>,
}

/// The `2/5` in `ok: 2/5 [web2]`, which counts the results since the last task's banner.
#[derive(Clone, Copy)]
pub struct HostPosition {
    pub number: u32,
    pub total: u32,
}

impl ResultLine {
    /// The `unixy` callback prints most items of a loop like whole results, and then a line for the whole loop.
    pub fn may_be_item(&self) -> bool {
        self.grammar == Grammar::Unixy
    }

    pub fn new(host: String, status: Status) -> Self {
        Self {
            host,
            delegated_to: None,
            status,
            label: None,
            payload: Payload::default(),
            is_retry: false,
            is_ad_hoc: false,
            will_be_repeated: false,
            grammar: Grammar::Default,
            position: None,
        }
    }
}

/// The line `included: tasks.yml for web1, web2`.
pub struct Include {
    pub path: String,
    pub hosts: Vec<String>,
    /// The item's label, if the include is in a loop.
    pub label: Option<String>,
}

/// A line that is printed before a run's first play.
pub enum PreambleLine {
    Command(Box<Command>),
    AnsibleVersion(String),
    /// Ansible named its configuration file.
    ConfigFile,
    /// playlog's callback announced that it records the run under this uuid.
    RecordedUuid(Uuid),
}
