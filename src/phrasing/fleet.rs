//! Puts the state of hosts into words: who was left unfinished, and which version a host has.

use serde_json::Value;

use super::some_of;
use crate::model::changes::PendingGroup;
use crate::model::fleet::UnfinishedHost;
use crate::model::limits::shorten;
use crate::model::status::HostOutcome;
use crate::model::variables::Variables;

/// Stands for the value of a variable that differed from host to host.
pub const VARYING: &str = "(varies by host)";

/// Follows a subject that has its host's name in it, and stands for those of a whole group.
pub const AND_THE_LIKE: &str = " and the like";

const SHORT_COMMIT_LENGTH: usize = 10;
const MAX_VALUE_BYTES: usize = 200;

impl HostOutcome {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Unreachable => "unreachable",
            Self::Interrupted => "interrupted",
            Self::NotStarted => "never started",
        }
    }
}

/// The hosts that have one outcome.
pub struct OutcomeRow<'a> {
    pub outcome: HostOutcome,
    pub host_count: usize,
    /// The hosts that are named in `names`.
    pub first_hosts: &'a [UnfinishedHost],
    /// A text such as `web-03, web-04 and 5 more`.
    pub names: String,
}

/// `hosts` must be in order of their outcomes, as a run's list has them.
pub fn outcome_rows(hosts: &[UnfinishedHost], max_names: usize) -> Vec<OutcomeRow<'_>> {
    let mut rows = Vec::new();
    for alike in hosts.chunk_by(|host, next| host.outcome == next.outcome) {
        let first_hosts = &alike[..alike.len().min(max_names)];
        let names: Vec<_> = first_hosts.iter().map(|host| host.name.clone()).collect();
        rows.push(OutcomeRow {
            outcome: alike[0].outcome,
            host_count: alike.len(),
            first_hosts,
            names: some_of(&names, alike.len(), max_names),
        });
    }
    rows
}

pub fn short_commit(commit: &str) -> &str {
    &commit[..commit.floor_char_boundary(SHORT_COMMIT_LENGTH)]
}

/// A commit, followed by a remark if the work tree differed from it.
pub fn commit_with_state(commit: &str, is_dirty: Option<bool>) -> String {
    match is_dirty {
        Some(true) => format!("{commit} with uncommitted changes"),
        _ => commit.to_owned(),
    }
}

/// Gives a text such as `app_version=1.2, replicas=3`.
pub fn variables(variables: &Variables) -> String {
    let pairs: Vec<_> = variables
        .iter()
        .map(|(name, value)| format!("{name}={}", short_value(value)))
        .collect();
    pairs.join(", ")
}

/// The start of a value: a string without its quotes, and anything else as JSON.
pub fn short_value(value: &Value) -> String {
    match value {
        Value::String(text) => shorten(text, MAX_VALUE_BYTES),
        other => shorten(&other.to_string(), MAX_VALUE_BYTES),
    }
}

impl PendingGroup {
    pub fn subject_in_words(&self) -> Option<String> {
        let others = if self.has_one_subject { "" } else { AND_THE_LIKE };
        Some(format!("{}{others}", self.change.subject.as_ref()?))
    }
}
