//! The lines that begin a failure's message if a keyword of its task decided it: `failed_when` or `until`.

use super::fields::Fields;
use crate::model::limits::shorten;
use crate::phrasing::{plural, single_spaced};

const FAILED_WHEN_OPENING: &str = "failed_when was true";
const UNTIL_OPENING: &str = "until gave up after ";
/// This stands between a line's opening and the condition.
const BEFORE_CONDITION: &str = ": ";
const MAX_CONDITION_BYTES: usize = 200;

/// From 2.21, Ansible says this itself. In a log it is the only sign of `failed_when` on a `debug` task.
pub(super) const ANSIBLE_FAILED_WHEN_PHRASE: &str = "A 'failed_when' expression evaluated to 'True'";

/// `retry_count` is the number of failed attempts that were seen before the result.
pub(super) fn keyword_lines(fields: &Fields, retry_count: usize) -> Vec<String> {
    let mut lines = Vec::new();
    // The events of 0.1.0 lack this field, and must go on giving the messages that they gave.
    if fields.has("playlog_until")
        && let Some(attempts) = fields.get::<usize>("attempts")
        && has_given_up(attempts, retry_count)
    {
        let opening = format!("{UNTIL_OPENING}{}", plural(attempts, "attempt"));
        lines.push(with_condition(&opening, fields.text("playlog_until")));
    }
    if was_failed_when_true(fields) {
        lines.push(with_condition(FAILED_WHEN_OPENING, fields.text("playlog_failed_when")));
    }
    lines
}

/// A task can also fail on the attempt that meets its `until`. It then has one retry fewer than `attempts`, whereas
/// Ansible gives the two the same number when it gives up. Some sources do not show the retries.
fn has_given_up(attempts: usize, retry_count: usize) -> bool {
    match attempts {
        0 => false,
        1 => retry_count == 1,
        _ => retry_count + 1 != attempts,
    }
}

fn was_failed_when_true(fields: &Fields) -> bool {
    let says_so = |name| {
        let text = fields.get::<String>(name);
        text.is_some_and(|text| text.trim_end_matches('.').ends_with(ANSIBLE_FAILED_WHEN_PHRASE))
    };
    fields.get("failed_when_result") == Some(true) || says_so("msg") || says_so("playlog_error")
}

fn with_condition(opening: &str, condition: Option<String>) -> String {
    let Some(condition) = condition else {
        return opening.to_owned();
    };
    let shown = shorten(&single_spaced(&condition), MAX_CONDITION_BYTES);
    format!("{opening}{BEFORE_CONDITION}{shown}")
}

/// A failure's message, split after the lines about keywords.
pub(super) struct SplitMessage<'a> {
    pub keyword_lines: Vec<&'a str>,
    /// What the module said and printed.
    pub rest: &'a str,
}

impl<'a> SplitMessage<'a> {
    pub fn of(message: &'a str) -> Self {
        let mut keyword_lines = Vec::new();
        let mut rest = message;
        for opening in [UNTIL_OPENING, FAILED_WHEN_OPENING] {
            if rest.starts_with(opening) {
                let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
                keyword_lines.push(line);
                rest = after;
            }
        }
        Self { keyword_lines, rest }
    }

    /// The lines about keywords, without their conditions.
    pub fn openings(&self) -> Vec<&'a str> {
        let opening = |line: &&'a str| line.split(BEFORE_CONDITION).next().unwrap_or_default();
        self.keyword_lines.iter().map(opening).collect()
    }
}

/// A failure's message as it would be from a log, which does not show the conditions of `failed_when` and `until`.
pub fn without_conditions(message: &str) -> String {
    let split = SplitMessage::of(message);
    let mut lines = split.openings();
    lines.push(split.rest);
    lines.join("\n")
}
