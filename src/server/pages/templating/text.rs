//! How templates print a value: escaped, without terminal colours, and cut to the page's size budget.

use minijinja::{Error, Output, State, Value, escape_formatter};

use crate::phrasing::terminal_codes::without_terminal_codes;

/// A text of at most this length is never cut, which saves looking up the limit for most texts.
const MAX_SHORT_TEXT_BYTES: usize = 200;

/// Prints every `{{ expression }}`. `None` prints as nothing.
pub fn print_value(output: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    if value.is_none() {
        return Ok(());
    }
    // A safe string is HTML that a macro or function has already produced.
    if let Some(text) = value.as_str()
        && !value.is_safe()
    {
        let printable = Value::from(printable_text(state, text));
        return escape_formatter(output, state, &printable);
    }
    escape_formatter(output, state, value)
}

/// Removes a text's terminal colours, and its middle if it is longer than the context's `max_text_bytes`.
pub fn printable_text(state: &State, text: &str) -> String {
    let mut text = without_terminal_codes(text).into_owned();
    text.retain(|character| !character.is_control() || character.is_ascii_whitespace());
    if text.len() <= MAX_SHORT_TEXT_BYTES {
        return text;
    }

    let max_bytes = state.lookup("max_text_bytes").and_then(|limit| limit.as_usize());
    match max_bytes {
        Some(max_bytes) if text.len() > max_bytes => {
            let is_export = state.lookup("export").is_some_and(|export| export.is_true());
            let note = if is_export {
                " of this file"
            } else {
                "; the JSON has them"
            };
            without_middle(&text, max_bytes, note)
        }
        _ => text,
    }
}

/// Keeps `kept_bytes` of a longer text: a quarter from its start, and the rest from its end, where output usually has
/// its error.
fn without_middle(text: &str, kept_bytes: usize, note: &str) -> String {
    let head_end = text.floor_char_boundary(kept_bytes / 4);
    let tail_start = text.ceil_char_boundary(text.len() - kept_bytes * 3 / 4);

    let head = &text[..head_end];
    let tail = &text[tail_start..];
    let omitted_bytes = tail_start - head_end;
    format!("{head}\n[… {omitted_bytes} bytes left out{note} …]\n{tail}")
}
