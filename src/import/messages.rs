//! Recognises the messages that appear both in text logs and in the `stdout` field of ansible-runner's events.

use uuid::Uuid;

use crate::model::event::Notice;
use crate::model::time::Time;

/// The name that Ansible gives the playbook of an ad-hoc command.
pub const AD_HOC_PLAYBOOK: &str = "__adhoc_playbook__";

const NOTICE_MARKERS: [(&str, Level); 4] = [
    ("[WARNING]:", Level::Warning),
    ("[DEPRECATION WARNING]:", Level::Deprecation),
    ("[ERROR]:", Level::Error),
    ("ERROR! ", Level::Error),
];

/// The level of a notice.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Info,
    Warning,
    Deprecation,
    Error,
}

impl Level {
    fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Deprecation => "deprecation",
            Self::Error => "error",
        }
    }
}

pub fn new_notice(level: Level, text: String, at: Option<Time>) -> Notice {
    Notice {
        level: level.as_str().to_owned(),
        text,
        at,
        task: None,
    }
}

/// Splits a line such as `[WARNING]: No inventory was parsed` into its level and its text.
pub fn parse_notice_start(line: &str) -> Option<(Level, &str)> {
    // A terminal echoes Ctrl-C on the line where Ansible then reports the interruption.
    let line = line.trim_start_matches("^C").trim_start();
    for (marker, level) in NOTICE_MARKERS {
        if let Some(text) = line.strip_prefix(marker) {
            return Some((level, text.trim_start()));
        }
    }
    None
}

/// Whether this is the error that Ansible 2.19 and later print before a failed result. The run goes on after it.
pub fn is_task_failure(level: Level, text: &str) -> bool {
    level == Level::Error && text.starts_with("Task failed")
}

/// Whether this is an error that stops Ansible.
pub fn is_fatal_error(level: Level, text: &str) -> bool {
    level == Level::Error && !is_task_failure(level, text)
}

/// Reads the run's uuid from the line `playlog: recording URL/UUID`, which playlog's callback prints.
pub fn parse_recorded_uuid(line: &str) -> Option<Uuid> {
    let address = line.trim().strip_prefix("playlog: recording ")?;
    let last_segment = address.rsplit('/').next()?;
    last_segment.parse().ok()
}
