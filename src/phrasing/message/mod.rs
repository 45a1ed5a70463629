//! Makes a result's message, which is the short text that stands for its payload in a list.
//!
//! A failure's message can be cut down further, to an excerpt of about a dozen lines or a headline of one.
//!
//! Besides what the module returned, a payload may have fields that begin with `playlog_`. In those, a source adds what
//! Ansible keeps elsewhere. They are masked and stored with the payload, and `docs/events.md` lists them.

mod failure;
mod fields;
mod keywords;
mod lines;
mod variable;

use self::failure::describe_failure;
use self::fields::Fields;
use self::keywords::SplitMessage;
pub use self::keywords::without_conditions;
pub use self::lines::{excerpt, headline, is_boilerplate, says_nothing, without_error_openings};
use self::variable::{printed_message, printed_value};
use super::terminal_codes::without_terminal_codes;
use crate::model::event::{Item, Json, TaskResult};
use crate::model::limits::{MAX_MESSAGE_BYTES, shorten};
use crate::model::members::{Members, members_of};
use crate::model::status::Status;

/// What a result's message is made from.
pub struct MessageParts<'a> {
    pub status: Status,
    /// The message that the source gave, if it did.
    pub given: Option<&'a str>,
    pub payload: Option<&'a Members<'a>>,
    pub items: &'a [Item],
    pub retry_count: usize,
}

/// A result's message, in at most [`MAX_MESSAGE_BYTES`].
pub fn message(result: &TaskResult) -> Option<String> {
    let members = result.payload.as_deref().and_then(members_of);
    of_parts(&MessageParts {
        status: result.status,
        given: result.message.as_deref(),
        payload: members.as_ref(),
        items: &result.items,
        retry_count: result.retries.len(),
    })
}

pub fn of_parts(result: &MessageParts) -> Option<String> {
    let text = full_message(result)?;
    if result.status.went_wrong() {
        Some(shorten_failure(text))
    } else {
        Some(shorten(&text, MAX_MESSAGE_BYTES))
    }
}

/// The message of one item of a loop, at its full length.
pub fn of_item(item: &Item) -> Option<String> {
    of_payload(item.payload.as_ref()?, item.status)
}

pub fn of_payload(payload: &Json, status: Status) -> Option<String> {
    from_members(&members_of(payload)?, status, 0)
}

fn full_message(result: &MessageParts) -> Option<String> {
    if let Some(message) = result.given {
        return Some(without_terminal_codes(message).into_owned());
    }

    // A loop's own message only says that an item failed or that all were completed.
    if let Some(failed_item) = result.items.iter().find(|item| item.status.went_wrong()) {
        let members = members_of(failed_item.payload.as_ref()?)?;
        return from_members(&members, failed_item.status, result.retry_count);
    }
    let is_loop = !result.items.is_empty();
    if is_loop && !result.status.went_wrong() {
        return values_printed_by_loop(result.items);
    }

    from_members(result.payload?, result.status, result.retry_count)
}

fn from_members(members: &Members, status: Status, retry_count: usize) -> Option<String> {
    let fields = Fields(members);
    if status.went_wrong() {
        return describe_failure(&fields, retry_count);
    }
    let own_message = fields.first_text(&["msg", "skip_reason"]);
    if status == Status::Skipped {
        return own_message;
    }
    own_message.or_else(|| printed_value(&fields))
}

/// What a loop of `debug` printed, one to a line. Any other loop has none.
fn values_printed_by_loop(items: &[Item]) -> Option<String> {
    let mut text = String::new();
    for item in items.iter().filter(|item| item.status != Status::Skipped) {
        if text.len() > MAX_MESSAGE_BYTES {
            break;
        }
        let members = members_of(item.payload.as_ref()?)?;
        let fields = Fields(&members);
        text.push_str(&printed_value(&fields).or_else(|| printed_message(&fields))?);
        text.push('\n');
    }
    text.strip_suffix('\n').map(str::to_owned)
}

/// Fits a failure into [`MAX_MESSAGE_BYTES`]. The lines about keywords stay whole, unless a sender made them too long.
fn shorten_failure(text: String) -> String {
    if text.len() <= MAX_MESSAGE_BYTES {
        return text;
    }
    let rest = SplitMessage::of(&text).rest;
    let keyword_lines = &text[..text.len() - rest.len()];
    if keyword_lines.len() > MAX_MESSAGE_BYTES / 2 {
        return shorten_in_the_middle(&text, MAX_MESSAGE_BYTES);
    }
    let shortened = shorten_in_the_middle(rest, MAX_MESSAGE_BYTES - keyword_lines.len());
    format!("{keyword_lines}{shortened}")
}

/// Cuts a text that is longer than `limit`. Most of what is kept is its end, where a program says why it gave up.
fn shorten_in_the_middle(text: &str, limit: usize) -> String {
    const GAP: &str = "\n…\n";
    const HEAD_PERCENT: usize = 30;
    const MIN_TAIL_BYTES: usize = 100;

    let max_head_bytes = limit * HEAD_PERCENT / 100;
    let max_tail_bytes = limit - max_head_bytes - GAP.len();

    let mut head = &text[..text.floor_char_boundary(max_head_bytes)];
    if let Some((whole_lines, _cut_line)) = head.rsplit_once('\n') {
        head = whole_lines;
    }

    let mut tail = &text[text.ceil_char_boundary(text.len() - max_tail_bytes)..];
    if let Some((_cut_line, whole_lines)) = tail.split_once('\n')
        && whole_lines.len() > MIN_TAIL_BYTES
    {
        tail = whole_lines;
    }

    format!("{head}{GAP}{tail}")
}

#[cfg(test)]
mod tests;
