//! Reads the fields of a payload as text for a message.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::phrasing::plain_text;

/// Matches what a program prints to control a terminal: a colour or a cursor movement such as `ESC[1;31m`, a title or
/// a link that begins with `ESC]`, and a choice of characters such as `ESC(B`.
static TERMINAL_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[78=>])")
        .expect("the pattern is fixed")
});

/// The top level of a payload. A field is parsed only when it is asked for.
pub(super) struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Returns `None` if the payload is not a JSON object.
    pub fn parse(payload: &'a RawValue) -> Option<Self> {
        serde_json::from_str(payload.get()).ok().map(Self)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied()
    }

    pub fn values(&self) -> impl Iterator<Item = &'a RawValue> {
        self.0.values().copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Returns `None` if the field is missing or has another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.raw(name)?.get()).ok()
    }

    /// A field as text, or `None` if it is missing or empty. A list of strings becomes lines, and other values stay JSON.
    pub fn text(&self, name: &str) -> Option<String> {
        let text = match self.get(name)? {
            Value::Null => return None,
            Value::String(text) => text,
            Value::Array(lines) if lines.iter().all(Value::is_string) => plain_text(Value::Array(lines)),
            mut other => {
                remove_terminal_codes(&mut other);
                other.to_string()
            }
        };
        let plain = without_terminal_codes(&text);
        let trimmed = plain.trim_end();
        (!trimmed.is_empty()).then(|| trimmed.to_owned())
    }

    /// The text of the first of these fields that has any.
    pub fn first_text(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.text(name))
    }
}

pub(super) fn without_terminal_codes(text: &str) -> Cow<'_, str> {
    TERMINAL_CODE.replace_all(text, "")
}

/// The codes must go before a value is written as JSON, which would escape them.
fn remove_terminal_codes(value: &mut Value) {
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
