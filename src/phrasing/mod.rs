//! Puts numbers, times and results into words, so that the terminal, the pages and chat messages all say the same.

pub mod facts;
pub mod fleet;
pub mod message;
pub mod no_host;
pub mod reimport;
pub mod terminal_codes;
pub mod unread;

use serde_json::Value;

use crate::model::id::RunId;
use crate::model::recap::Counts;
use crate::model::status::{Status, Topic};
use crate::model::time::{MILLIS_PER_SECOND, Time};

const SECONDS_PER_MINUTE: i64 = 60;
const MINUTES_PER_HOUR: i64 = 60;
const HOURS_PER_DAY: i64 = 24;
const DAYS_PER_YEAR: i64 = 365;

/// What is shown in place of the name of a task that has none.
pub const UNNAMED_TASK: &str = "(no name)";

/// The most important statuses come first, so that they stay visible when a narrow screen cuts the line.
pub const STATUS_DISPLAY_ORDER: [Status; 7] = [
    Status::Failed,
    Status::Unreachable,
    Status::Changed,
    Status::Ok,
    Status::Rescued,
    Status::Ignored,
    Status::Skipped,
];

/// Gives a text such as `250ms`, `4.2s`, `3m07s` or `1h05m`.
pub fn duration(millis: i64) -> String {
    let seconds = millis / MILLIS_PER_SECOND;
    let minutes = seconds / SECONDS_PER_MINUTE;
    let hours = minutes / MINUTES_PER_HOUR;

    if seconds == 0 {
        format!("{millis}ms")
    } else if (1..SECONDS_PER_MINUTE).contains(&seconds) {
        format!("{:.1}s", millis as f64 / MILLIS_PER_SECOND as f64)
    } else if (1..MINUTES_PER_HOUR).contains(&minutes) {
        format!("{minutes}m{:02}s", seconds % SECONDS_PER_MINUTE)
    } else {
        format!("{hours}h{:02}m", minutes % MINUTES_PER_HOUR)
    }
}

/// Gives a text such as ` after 4.2s` to follow an outcome, or nothing if the duration is not known.
pub fn after_duration(millis: Option<i64>) -> String {
    match millis {
        Some(millis) => format!(" after {}", duration(millis)),
        None => String::new(),
    }
}

/// Says how long ago `time` was, such as `5m ago` or `3d ago`.
pub fn age(time: Time) -> String {
    let seconds = (Time::now().millis() - time.millis()) / MILLIS_PER_SECOND;
    let minutes = seconds / SECONDS_PER_MINUTE;
    let hours = minutes / MINUTES_PER_HOUR;
    let days = hours / HOURS_PER_DAY;
    let years = days / DAYS_PER_YEAR;

    // A time slightly ahead of this machine's clock counts as "just now".
    if minutes < -1 {
        "in the future".into()
    } else if minutes < 1 {
        "just now".into()
    } else if hours < 1 {
        format!("{minutes}m ago")
    } else if days < 2 {
        format!("{hours}h ago")
    } else if years < 2 {
        format!("{days}d ago")
    } else {
        format!("{years}y ago")
    }
}

/// Gives a text such as `1 failed, 3 changed, 20 ok`.
pub fn counts(counts: Counts) -> String {
    let mut parts = Vec::new();
    for status in STATUS_DISPLAY_ORDER {
        let count = counts.get(status);
        if count > 0 {
            parts.push(format!("{count} {status}"));
        }
    }

    if parts.is_empty() {
        return "no results".into();
    }
    parts.join(", ")
}

/// Gives a text such as `1 host` or `3 hosts`. A negative count is shown as 0.
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(0) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Gives a text such as `web1, web2 and 5 more`. `total` may be larger than the number of names at hand.
pub fn some_of(names: &[String], total: usize, max_shown: usize) -> String {
    let shown_count = names.len().min(max_shown);
    let shown = names[..shown_count].join(", ");
    match total.saturating_sub(shown_count) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Gives a text such as `run 9, run 7 and 5 more`.
pub fn some_runs(ids: &[RunId]) -> String {
    const MAX_NAMED_RUNS: usize = 5;

    let names: Vec<_> = ids.iter().take(MAX_NAMED_RUNS).map(|id| format!("run {id}")).collect();
    some_of(&names, ids.len(), MAX_NAMED_RUNS)
}

/// Shows the value of one of a run's arguments or metadata fields, without JSON's quotes and brackets.
pub fn setting(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::Array(values) if values.is_empty() => "none".into(),
        Value::Array(values) => values.iter().map(setting).collect::<Vec<_>>().join(", "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The words of a text, with one space between each and the next.
pub fn single_spaced(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ")
}

/// The strings and numbers in a JSON value, one to a line. Keys, booleans and nulls are left out.
pub fn plain_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        Value::Array(values) => plain_lines(values),
        Value::Object(members) => plain_lines(members.into_values()),
        Value::Null | Value::Bool(_) => String::new(),
    }
}

fn plain_lines(values: impl IntoIterator<Item = Value>) -> String {
    let lines: Vec<_> = values.into_iter().map(plain_text).collect();
    lines.join("\n")
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Drift => "Drift: tasks that change the same host run after run",
            Self::Flaky => "Flaky: tasks that fail and pass in turn, or need retries",
            Self::Slow => "Slow: where the time goes",
        }
    }

    /// What is shown when this topic has no findings.
    pub fn empty_message(self) -> &'static str {
        match self {
            Self::Drift => "No drift: no task changed a host in each of its last three runs.",
            Self::Flaky => "No flaky task: none needed a retry, or failed again after it had recovered.",
            Self::Slow => "No slow task: none is known to take a second. A log without times cannot tell.",
        }
    }
}
