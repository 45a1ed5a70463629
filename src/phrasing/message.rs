//! The short text that stands for a result in a list, and the one line that stands for that.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::model::event::{Item, Json, TaskResult};
use crate::model::limits::{MESSAGE_BYTES, shorten};
use crate::model::status::Status;

/// Of a long failure, this much of the beginning is kept. The rest is its end, where a program says why it gave up.
const HEAD_BYTES: usize = 300;
const HEADLINE_BYTES: usize = 300;
const HEAD_LINES: usize = 3;
const TAIL_LINES: usize = 7;
const GAP: &str = "\n…\n";

#[derive(Deserialize)]
struct Telling {
    msg: Option<Value>,
    reason: Option<Value>,
    skip_reason: Option<Value>,
    censored: Option<Value>,
    stderr: Option<Value>,
    module_stderr: Option<Value>,
    failures: Option<Value>,
    assertion: Option<Value>,
    stdout: Option<Value>,
    module_stdout: Option<Value>,
}

/// A loop speaks through its first failed item, since its own message only says that one failed.
pub fn message(result: &TaskResult) -> Option<String> {
    let failed_item = result.items.iter().find(|item| item.status.went_wrong());
    let text = match failed_item {
        _ if result.message.is_some() => result.message.clone(),
        Some(item) => of_item(item),
        None if !result.items.is_empty() && !result.status.went_wrong() => None,
        None => from_payload(result.payload.as_ref()?, result.status),
    };
    text.map(|text| {
        if result.status.went_wrong() {
            both_ends(text)
        } else {
            shorten(&text, MESSAGE_BYTES)
        }
    })
}

pub fn of_item(item: &Item) -> Option<String> {
    from_payload(item.payload.as_ref()?, item.status)
}

fn from_payload(payload: &Json, status: Status) -> Option<String> {
    let telling: Telling = serde_json::from_str(payload.get()).ok()?;
    let msg = text(telling.msg);
    if !status.went_wrong() {
        return msg.or_else(|| text(telling.skip_reason));
    }
    let msg = msg.or_else(|| text(telling.reason)).or_else(|| text(telling.censored));
    let errors = [telling.stderr, telling.module_stderr, telling.failures]
        .into_iter()
        .filter_map(text);
    // Over a terminal, ssh's farewell is all that stderr holds, and the error is in stdout.
    let mut errors = errors.filter(|error| error.contains('\n') || !error.ends_with(" closed."));
    let others = [telling.assertion, telling.stdout, telling.module_stdout]
        .into_iter()
        .filter_map(text);
    let printed = match (
        errors.next(),
        others.take(msg.as_deref().is_none_or(says_little).into()).next(),
    ) {
        // Many programs warn on stderr and say what went wrong on stdout.
        (Some(error), Some(other)) if !error.lines().any(complains) && other.lines().any(complains) => {
            Some(format!("{error}\n{other}"))
        }
        (error, other) => error.or(other),
    };
    match (msg, printed) {
        (Some(msg), Some(printed)) if !msg.contains(&printed) => Some(format!("{msg}\n{printed}")),
        (msg, printed) => msg.or(printed),
    }
}

fn text(value: Option<Value>) -> Option<String> {
    let text = match value? {
        Value::String(text) => text.trim_end().to_owned(),
        Value::Array(lines) if lines.iter().all(Value::is_string) => crate::phrasing::plain(lines.into()),
        other => other.to_string(),
    };
    Some(text).filter(|text| !text.is_empty())
}

/// Whether a line only says that something failed.
fn says_little(line: &str) -> bool {
    let starts = [
        "MODULE FAILURE",
        "See stdout/stderr",
        "Assertion failed",
        "Module result deserialization failed",
    ];
    line.contains("non-zero return code") || starts.iter().any(|start| line.starts_with(start))
}

fn complains(line: &str) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)error|fatal|^E: |fail|denied|refused|not found|no such|cannot|could not|unable|timed out")
            .expect("the pattern is fixed")
    });
    COMPLAINT.is_match(line)
        && !line
            .trim_start_matches(['[', ' '])
            .get(..4)
            .is_some_and(|start| start.eq_ignore_ascii_case("warn"))
}

fn both_ends(text: String) -> String {
    if text.len() <= MESSAGE_BYTES {
        return text;
    }
    let head = &text[..text.floor_char_boundary(HEAD_BYTES)];
    let tail = &text[text.ceil_char_boundary(text.len() + HEAD_BYTES + GAP.len() - MESSAGE_BYTES)..];
    let head = head.rsplit_once('\n').map_or(head, |(whole_lines, _)| whole_lines);
    let tail = tail
        .split_once('\n')
        .map(|(_, whole_lines)| whole_lines)
        .filter(|rest| rest.len() > 100)
        .unwrap_or(tail);
    format!("{head}{GAP}{tail}")
}

/// A failure's message in a dozen lines: its beginning, its headline, and its end, where a program says why it gave up.
pub fn useful_part(message: &str) -> String {
    let lines: Vec<_> = message.lines().collect();
    if lines.len() <= HEAD_LINES + 1 + TAIL_LINES {
        return message.to_owned();
    }
    let (head, tail, headline) = (
        &lines[..HEAD_LINES],
        &lines[lines.len() - TAIL_LINES..],
        headline(message),
    );
    let is_shown = head
        .iter()
        .chain(tail)
        .any(|line| line.contains(headline.trim_end_matches('…')));
    let middle = if is_shown {
        vec!["…"]
    } else {
        vec!["…", &headline, "…"]
    };
    [head, &middle, tail].concat().join("\n")
}

/// The line of a failure's message that says most.
pub fn headline(message: &str) -> String {
    let mut lines = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && *line != "…");
    let first = lines.next().unwrap_or_default();
    let mut later = lines.filter(|line| !says_little(line));
    let line = match first {
        _ if message.contains("Traceback (most recent call last)") => later.next_back(),
        _ if first.starts_with("Assertion failed") => return shorten(&message.replacen('\n', ": ", 1), HEADLINE_BYTES),
        _ if says_little(first) => later.clone().find(|line| complains(line)).or(later.next_back()),
        _ => None,
    };
    shorten(line.unwrap_or(first), HEADLINE_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(payload: &Value) -> String {
        let payload = serde_json::value::to_raw_value(payload).ok();
        message(&TaskResult {
            payload,
            ..TaskResult::new(1, "web1".into(), Status::Failed)
        })
        .unwrap()
    }

    #[test]
    fn a_long_message_keeps_its_headline_and_its_end() {
        let steps = "step\n".repeat(20);
        let shown = useful_part(&format!(
            "non-zero return code\n{steps}error: no disk\n{steps}giving up"
        ));
        assert!(
            shown.contains("…\nerror: no disk\n…") && shown.ends_with("giving up"),
            "{shown}"
        );
        assert_eq!(shown.lines().count(), 13);
    }

    #[test]
    fn a_failure_is_told_by_its_useful_part() {
        let (exited, frames) = ("non-zero return code", "  File \"app.py\", line 3\n".repeat(100));
        for (payload, expected) in [
            (
                json!({"msg": exited, "stderr": "warning: slow\nerror: no disk\nbye", "stdout": "x"}),
                "error: no disk",
            ),
            (
                json!({"msg": exited, "stderr": "", "stdout": "checking\n3 tests are red"}),
                "3 tests are red",
            ),
            (
                json!({"msg": exited, "stderr": "Warning: cannot set locale", "stdout": "ERROR: no disk"}),
                "ERROR: no disk",
            ),
            (json!({"msg": exited}), exited),
            (
                json!({"msg": "No package matches", "stdout": "Reading lists"}),
                "No package matches",
            ),
            (
                json!({"msg": "Assertion failed", "assertion": "port > 0"}),
                "Assertion failed: port > 0",
            ),
            (json!({"msg": ["one", "two"]}), "one"),
            (
                json!({
                    "msg": "MODULE FAILURE\nSee stdout/stderr for the exact error",
                    "module_stderr": "Shared connection to web1 closed.\r\n",
                    "module_stdout": format!("Traceback (most recent call last):\n{frames}KeyError: 'port'"),
                }),
                "KeyError: 'port'",
            ),
        ] {
            let message = failure(&payload);
            assert_eq!((&*headline(&message), message.len() <= MESSAGE_BYTES), (expected, true));
        }
    }
}
