//! Reads JSON as Python writes it, which may hold `NaN` or half of a surrogate pair.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json_scanner::JsonScanner;
use super::payload::Payload;
use crate::model::event::Json;
use crate::model::fixed_regex::FixedRegex;

/// Matches each escape in a string, and captures one that is half of a surrogate pair. Python writes those for bytes
/// that are not UTF-8.
static ESCAPE: FixedRegex =
    FixedRegex::new(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?<half>\\ud[89a-f][0-9a-f]{2})|\\.");

/// An object that cannot be parsed keeps the few fields that say what happened. Any other invalid JSON is null.
pub fn parse_value(text: &str) -> Value {
    if let Ok(value) = serde_json::from_str(text) {
        return value;
    }
    let compact = without_python_constants(&without_half_surrogates(text));
    match serde_json::from_slice(&compact) {
        Ok(value) => value,
        Err(_) if text.starts_with('{') => Payload::from_json(compact).fields().into(),
        Err(_) => Value::Null,
    }
}

/// Reads the body of a request or a reply. Each field is read by itself, so that a result is kept even if its content
/// cannot be.
pub fn parse_body(text: &str) -> serde_json::Result<serde_json::Map<String, Value>> {
    let fields: BTreeMap<String, Json> =
        serde_json::from_str(text).or_else(|_| serde_json::from_slice(&without_python_constants(text)))?;
    let parse_field = |(name, json): (String, Json)| (name, parse_value(json.get()));
    Ok(fields.into_iter().map(parse_field).collect())
}

/// The scanner replaces `NaN` and `Infinity`.
fn without_python_constants(text: &str) -> Vec<u8> {
    let mut compact = Vec::new();
    JsonScanner::default().scan(text, &mut compact);
    compact
}

pub fn without_half_surrogates(json: &str) -> String {
    let replaced = ESCAPE.replace_all(json, |found: &regex::Captures| match found.name("half") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    });
    replaced.into_owned()
}
