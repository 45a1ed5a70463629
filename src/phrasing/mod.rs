//! How numbers and times are put for people, alike in the terminal, on pages and in chat.

pub mod facts;
pub mod message;

use serde_json::Value;

use crate::model::recap::Counts;
use crate::model::status::{Status, Topic};
use crate::model::time::Time;

/// The worst first, so that it survives a narrow screen.
pub const BY_WEIGHT: [Status; 7] = [
    Status::Failed,
    Status::Unreachable,
    Status::Changed,
    Status::Ok,
    Status::Rescued,
    Status::Ignored,
    Status::Skipped,
];

pub fn duration(millis: i64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        1..60 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn age(time: Time) -> String {
    const DAY: i64 = 24 * 60;
    match (Time::now().millis() - time.millis()) / 60_000 {
        ..-1 => "in the future".into(),
        -1..1 => "just now".into(),
        minutes @ 1..60 => format!("{minutes}m ago"),
        minutes if minutes < 2 * DAY => format!("{}h ago", minutes / 60),
        minutes if minutes < 730 * DAY => format!("{}d ago", minutes / DAY),
        minutes => format!("{}y ago", minutes / DAY / 365),
    }
}

pub fn counts(mut counts: Counts) -> String {
    let counted = BY_WEIGHT
        .into_iter()
        .map(|status| (*counts.of(status), status))
        .filter(|&(count, _)| count > 0);
    let parts: Vec<_> = counted.map(|(count, status)| format!("{count} {status}")).collect();
    if parts.is_empty() {
        "no results".into()
    } else {
        parts.join(", ")
    }
}

pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` names, and how many more make up `total`.
pub fn some_of(names: &[String], total: usize, most: usize) -> String {
    let shown = names[..names.len().min(most)].join(", ");
    match total.saturating_sub(names.len().min(most)) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// An argument or a fact of a run.
pub fn setting(value: &Value) -> String {
    match value {
        Value::Null => "none".into(),
        Value::Array(values) if values.is_empty() => "none".into(),
        Value::Array(values) => values.iter().map(setting).collect::<Vec<_>>().join(", "),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Topic {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Drift => "Drift: tasks that change the same host run after run",
            Self::Flaky => "Flaky: tasks that fail and pass in turn, or need retries",
            Self::Slow => "Slow: where the time goes",
        }
    }

    pub fn absence(self) -> &'static str {
        match self {
            Self::Drift => "No drift: no task changed a host in each of its last three runs.",
            Self::Flaky => "No flaky task: none needed a retry, or failed again after it had recovered.",
            Self::Slow => "No slow task: none is known to take a second. A log without times cannot tell.",
        }
    }
}

/// A value's strings and numbers, one to a line.
pub fn plain(value: Value) -> String {
    let lines = |values: Vec<Value>| values.into_iter().map(plain).collect::<Vec<_>>().join("\n");
    match value {
        Value::String(text) => text,
        Value::Array(values) => lines(values),
        Value::Object(members) => lines(members.into_values().collect()),
        Value::Number(number) => number.to_string(),
        Value::Null | Value::Bool(_) => String::new(),
    }
}
