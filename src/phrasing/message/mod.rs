//! Makes a result's message, which is the short text that stands for its payload in a list.
//!
//! A failure's message can be cut down further, to an excerpt of about a dozen lines or a headline of one.

mod lines;

use serde::Deserialize;
use serde_json::Value;

pub use self::lines::{excerpt, headline};
use self::lines::{is_boilerplate, reports_error};
use super::plain_text;
use crate::model::event::{Item, Json, TaskResult};
use crate::model::limits::{MAX_MESSAGE_BYTES, shorten};
use crate::model::status::Status;

/// The keys of a payload from which a message may be made.
#[derive(Deserialize)]
struct MessageFields {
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

/// A result's message, in at most [`MAX_MESSAGE_BYTES`].
pub fn message(result: &TaskResult) -> Option<String> {
    let text = full_message(result)?;
    if result.status.went_wrong() {
        Some(shorten_in_the_middle(text))
    } else {
        Some(shorten(&text, MAX_MESSAGE_BYTES))
    }
}

/// The message of one item of a loop, at its full length.
pub fn of_item(item: &Item) -> Option<String> {
    from_payload(item.payload.as_ref()?, item.status)
}

fn full_message(result: &TaskResult) -> Option<String> {
    if result.message.is_some() {
        return result.message.clone();
    }

    // A loop's own message only says that an item failed or that all were completed.
    if let Some(failed_item) = result.items.iter().find(|item| item.status.went_wrong()) {
        return of_item(failed_item);
    }
    let is_loop = !result.items.is_empty();
    if is_loop && !result.status.went_wrong() {
        return None;
    }

    from_payload(result.payload.as_ref()?, result.status)
}

fn from_payload(payload: &Json, status: Status) -> Option<String> {
    let fields: MessageFields = serde_json::from_str(payload.get()).ok()?;
    if status.went_wrong() {
        describe_failure(fields)
    } else {
        first_text([fields.msg, fields.skip_reason])
    }
}

/// Gives the module's own message, followed by whichever of its output explains the failure.
fn describe_failure(fields: MessageFields) -> Option<String> {
    let module_message = first_text([fields.msg, fields.reason, fields.censored]);

    let error_output = [fields.stderr, fields.module_stderr, fields.failures]
        .into_iter()
        .filter_map(field_text)
        .find(|text| !is_ssh_closing_notice(text));

    // Ordinary output is mostly noise, so it is used only when the module's message explains nothing.
    let other_output = if module_message.as_deref().is_none_or(is_boilerplate) {
        first_text([fields.assertion, fields.stdout, fields.module_stdout])
    } else {
        None
    };

    let Some(output) = choose_output(error_output, other_output) else {
        return module_message;
    };
    match module_message {
        None => Some(output),
        Some(message) if message.contains(&output) => Some(message),
        Some(message) => Some(format!("{message}\n{output}")),
    }
}

/// Prefers the error output. Many programs only warn there and report their error on stdout, and then both are kept.
fn choose_output(error_output: Option<String>, other_output: Option<String>) -> Option<String> {
    if let Some(error) = &error_output
        && let Some(other) = &other_output
        && !error.lines().any(reports_error)
        && other.lines().any(reports_error)
    {
        return Some(format!("{error}\n{other}"));
    }
    error_output.or(other_output)
}

/// Whether a text is only a line like `Shared connection to web1 closed.` When ssh uses a terminal, that is all that
/// stderr holds, and the real error is in stdout.
fn is_ssh_closing_notice(text: &str) -> bool {
    !text.contains('\n') && text.ends_with(" closed.")
}

/// The text of the first field that has any.
fn first_text(fields: impl IntoIterator<Item = Option<Value>>) -> Option<String> {
    fields.into_iter().find_map(field_text)
}

/// A field as text, or `None` if it is missing or empty. A list of strings becomes lines, and other values stay JSON.
fn field_text(field: Option<Value>) -> Option<String> {
    let text = match field? {
        Value::String(text) => text.trim_end().to_owned(),
        Value::Array(lines) if lines.iter().all(Value::is_string) => plain_text(Value::Array(lines)),
        other => other.to_string(),
    };
    if text.is_empty() { None } else { Some(text) }
}

/// Fits a failure into [`MAX_MESSAGE_BYTES`]. Most of what is kept is its end, where a program says why it gave up.
fn shorten_in_the_middle(text: String) -> String {
    const GAP: &str = "\n…\n";
    const MAX_HEAD_BYTES: usize = 300;
    const MAX_TAIL_BYTES: usize = MAX_MESSAGE_BYTES - MAX_HEAD_BYTES - GAP.len();
    const MIN_TAIL_BYTES: usize = 100;

    if text.len() <= MAX_MESSAGE_BYTES {
        return text;
    }

    let mut head = &text[..text.floor_char_boundary(MAX_HEAD_BYTES)];
    if let Some((whole_lines, _cut_line)) = head.rsplit_once('\n') {
        head = whole_lines;
    }

    let mut tail = &text[text.ceil_char_boundary(text.len() - MAX_TAIL_BYTES)..];
    if let Some((_cut_line, whole_lines)) = tail.split_once('\n')
        && whole_lines.len() > MIN_TAIL_BYTES
    {
        tail = whole_lines;
    }

    format!("{head}{GAP}{tail}")
}

#[cfg(test)]
mod tests;
