//! Cuts a parsed payload until it fits a size.

use serde_json::Value;

use super::seam::cut_text;
use crate::model::limits::MIB;

/// Every text, list and mapping is cut to each of these lengths in turn, until the payload fits.
const CUT_LENGTHS: [usize; 5] = [MIB, 65536, 4096, 256, 32];
/// When a list or a mapping is cut, each of its entries counts as this many bytes.
const BYTES_PER_ENTRY: usize = 4;

/// Cuts no further than it must. The lists that only repeat a text go first.
pub fn cut_to_fit(value: &mut Value, max_bytes: usize) {
    drop_repeated_lines(value);
    for length in CUT_LENGTHS {
        if value.to_string().len() <= max_bytes {
            return;
        }
        cut_value(value, length);
    }
}

/// Removes each field such as `stdout_lines` that has its `stdout` beside it. Returns whether there was any.
pub fn drop_repeated_lines(value: &mut Value) -> bool {
    let mut has_dropped = false;
    match value {
        Value::Object(members) => {
            for (lines_name, text_name) in [("stdout_lines", "stdout"), ("stderr_lines", "stderr")] {
                if members.contains_key(text_name) {
                    has_dropped |= members.shift_remove(lines_name).is_some();
                }
            }
            for inner in members.values_mut() {
                has_dropped |= drop_repeated_lines(inner);
            }
        }
        Value::Array(values) => {
            for inner in values {
                has_dropped |= drop_repeated_lines(inner);
            }
        }
        _ => {}
    }
    has_dropped
}

fn cut_value(value: &mut Value, length: usize) {
    let max_entries = length / BYTES_PER_ENTRY;
    match value {
        Value::String(text) => *text = cut_text(text, length),
        Value::Array(values) => cut_list(values, length),
        Value::Object(members) => {
            // A name is never cut, because its ending may be what marks its value as a secret.
            let entries = std::mem::take(members).into_iter();
            *members = entries
                .filter(|(name, _)| name.len() <= length)
                .take(max_entries)
                .collect();
            for inner in members.values_mut() {
                cut_value(inner, length);
            }
        }
        _ => {}
    }
}

fn cut_list(values: &mut Vec<Value>, length: usize) {
    // Masking reads a list of strings as the lines of one text, so it is cut as one.
    let lines: Option<Vec<&str>> = values.iter().map(Value::as_str).collect();
    if let Some(lines) = lines {
        let text = lines.join("\n");
        if text.len() > length {
            *values = cut_text(&text, length).split('\n').map(Value::from).collect();
        }
        return;
    }

    let end_entries = length / BYTES_PER_ENTRY / 2;
    if values.len() > 2 * end_entries {
        values.splice(end_entries..values.len() - end_entries, [Value::from("…")]);
    }
    for inner in values {
        cut_value(inner, length);
    }
}
