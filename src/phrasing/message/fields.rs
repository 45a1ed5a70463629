//! Reads the fields of a payload as text for a message.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::members::{MemberName, Members};
use crate::phrasing::plain_text;
use crate::phrasing::terminal_codes::{remove_terminal_codes, without_terminal_codes};

/// The top level of a payload. A field is parsed only when it is asked for.
pub(super) struct Fields<'a>(pub &'a Members<'a>);

impl<'a> Fields<'a> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(MemberName::as_str)
    }

    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied()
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
