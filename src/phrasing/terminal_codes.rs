//! Removes colours and other terminal codes from output. A code that has no end stays, and hides nothing after it.

use std::borrow::Cow;

use serde_json::Value;

use crate::model::fixed_regex::FixedRegex;

/// Matches what a program prints to control a terminal: a colour or a cursor movement such as `ESC[1;31m`, a title or
/// a link that begins with `ESC]`, and a choice of characters such as `ESC(B`.
static TERMINAL_CODE: FixedRegex =
    FixedRegex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>])");

pub fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    TERMINAL_CODE.replace_all(text, "")
}

/// The codes must go before a value is written as JSON, which would escape them.
pub fn remove_terminal_codes(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(plain) = without_terminal_codes(text) {
                *text = plain;
            }
        }
        Value::Array(values) => values.iter_mut().for_each(remove_terminal_codes),
        Value::Object(members) => members.values_mut().for_each(remove_terminal_codes),
        _ => {}
    }
}
