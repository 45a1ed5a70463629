//! Reads fields out of JSON of an uncertain shape. A `pointer` is a JSON pointer, such as `/task/name`.

use jiff::tz::TimeZone;
use serde_json::{Map, Value};

use crate::model::recap::Recap;
use crate::model::time::Time;

/// The fields of `value`, or none if it is not an object.
pub fn into_object(value: Value) -> Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// Moves a value out of its parent. A missing value is null.
pub fn take_at(parent: &mut Value, pointer: &str) -> Value {
    parent.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

/// The string at `pointer`, unless it is empty.
pub fn text_at(parent: &Value, pointer: &str) -> Option<String> {
    let text = parent.pointer(pointer)?.as_str()?;
    if text.is_empty() { None } else { Some(text.to_owned()) }
}

pub fn time_at(parent: &Value, pointer: &str) -> Option<Time> {
    parse_utc(parent.pointer(pointer)?.as_str()?)
}

/// Reads an ISO 8601 time. These sources write UTC, with or without saying so.
pub fn parse_utc(text: &str) -> Option<Time> {
    match text.parse::<jiff::Timestamp>() {
        Ok(timestamp) => Some(Time::from(timestamp)),
        Err(_) => Time::local(text.parse().ok()?, &TimeZone::UTC),
    }
}

/// Builds a host's recap row. `read_counter` looks a counter up by the name that Ansible's statistics use for it.
pub fn recap_row(read_counter: impl Fn(&str) -> Option<u64>) -> Recap {
    let counter = |name| read_counter(name).and_then(|count| u32::try_from(count).ok());
    Recap {
        ok: counter("ok"),
        changed: counter("changed"),
        unreachable: counter("unreachable").or(counter("dark")),
        failed: counter("failures"),
        skipped: counter("skipped"),
        rescued: counter("rescued"),
        ignored: counter("ignored"),
    }
}
