//! Turns what a source printed of a result into one line of JSON that fits an event.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, value::RawValue};

use crate::model::event::{Json, TaskResult};
use crate::model::limits::{DETAIL_BYTES, NESTING, nests_deeper, shorten};
use crate::phrasing::message::message;

/// What is kept of a text that is too large or cannot be parsed as a whole.
const EXCERPT_BYTES: usize = 64 * 1024;
/// An item's payload sits a few levels inside its event.
const DEPTH: usize = NESTING - 4;

/// Follows JSON across lines, dropping its layout. It knows where a value ends, and leaves checking it to serde.
#[derive(Default)]
pub struct JsonScanner {
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    in_constant: bool,
}

impl JsonScanner {
    /// Appends the line's JSON to `compact`, and says whether the value has ended.
    pub fn scan(&mut self, line: &str, compact: &mut Vec<u8>) -> bool {
        let bytes = if self.in_string { line } else { line.trim_start() }.as_bytes();
        let mut at = 0;
        while at < bytes.len() {
            if self.in_string && !self.is_escaped {
                let plain = memchr::memchr2(b'"', b'\\', &bytes[at..]).unwrap_or(bytes.len() - at);
                compact.extend(&bytes[at..at + plain]);
                at += plain;
            }
            let Some(&byte) = bytes.get(at) else { break };
            at += 1;
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b' ' | b'\t' => continue,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ if self.in_constant && byte.is_ascii_alphabetic() => continue,
                // Python writes NaN, Infinity and -Infinity, which JSON lacks.
                b'N' | b'I' => {
                    compact.pop_if(|sign| *sign == b'-');
                    compact.extend(b"null");
                    self.in_constant = true;
                    continue;
                }
                _ => {}
            }
            self.in_constant = false;
            compact.push(byte);
            if self.depth == 0 && !self.in_string {
                return true;
            }
        }
        false
    }

    pub fn is_in_string(&self) -> bool {
        self.in_string
    }
}

/// A result's payload, and whether some of it was left out.
#[derive(Default)]
pub struct Payload {
    pub json: Option<Json>,
    pub is_cut: bool,
}

impl Payload {
    pub fn from_json(compact: Vec<u8>) -> Self {
        let text =
            String::from_utf8(compact).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        if text.len() > DETAIL_BYTES || nests_deeper(text.as_bytes(), DEPTH) {
            return Self {
                is_cut: true,
                ..Self::salvaged(&text)
            };
        }
        match serde_json::from_str::<Json>(&text) {
            Ok(json) => Self {
                json: Some(json),
                is_cut: false,
            },
            Err(_) => Self::salvaged(&text),
        }
    }

    pub fn from_yaml(text: &str, is_changed: Option<bool>) -> Self {
        // PyYAML leaves y and n unquoted as strings.
        let options = serde_saphyr::options! { strict_booleans: true };
        let mut value = match serde_saphyr::from_str_with_options(text, options) {
            _ if text.trim().is_empty() && is_changed.is_none() => return Self::default(),
            _ if text.trim().is_empty() => Value::Object(Default::default()),
            Ok(value @ Value::Object(_)) => value,
            _ => {
                return Self::salvaged(
                    &is_changed.map_or(text.to_owned(), |changed| format!("changed: {changed}\n{text}")),
                );
            }
        };
        if let Some(changed) = is_changed {
            value["changed"] = changed.into();
        }
        Self::from_value(&value)
    }

    pub fn from_value(value: &Value) -> Self {
        let json = to_json(value);
        if json.get().len() > DETAIL_BYTES || nests_deeper(json.get().as_bytes(), DEPTH) {
            return Self {
                is_cut: true,
                ..Self::salvaged(json.get())
            };
        }
        Self {
            json: Some(json),
            is_cut: false,
        }
    }

    /// Keeps broken text as `unparsed`, with the few fields that say what happened.
    fn salvaged(text: &str) -> Self {
        static FIELD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)(?:"|^ *)(changed|unreachable|msg)"?: ?(true|false|"(?:[^"\\]|\\.)*"|[^"\n]*$)"#).unwrap()
        });
        let mut fields = serde_json::Map::new();
        for found in FIELD.captures_iter(text) {
            let value = serde_json::from_str(&found[2]).unwrap_or_else(|_| Value::from(&found[2]));
            let value = value
                .as_str()
                .map_or(value.clone(), |text| shorten(text, EXCERPT_BYTES).into());
            fields.entry(&found[1]).or_insert(value);
        }
        fields.insert("unparsed".into(), shorten(text, EXCERPT_BYTES).into());
        Self {
            json: Some(to_json(&fields.into())),
            is_cut: text.len() > EXCERPT_BYTES,
        }
    }

    /// Adds fields that the source printed apart from the JSON.
    pub fn with(self, fields: impl IntoIterator<Item = (String, Value)>) -> Self {
        let parsed = self
            .json
            .as_ref()
            .and_then(|json| serde_json::from_str(json.get()).ok());
        let mut object: serde_json::Map<_, _> = parsed.unwrap_or_default();
        object.extend(fields);
        let merged = Self::from_value(&object.into());
        Self {
            is_cut: self.is_cut || merged.is_cut,
            ..merged
        }
    }

    pub fn text(&self) -> &str {
        self.json.as_deref().map_or("", RawValue::get)
    }
}

pub fn to_json(value: &Value) -> Json {
    serde_json::value::to_raw_value(value).expect("a JSON value can be written as JSON")
}

/// Drops the bulk of a result, the least telling parts first, until it fits an event.
pub fn fit(result: &mut TaskResult) {
    if result.items.is_empty() && result.retries.is_empty() && result.diff.is_none() {
        return;
    }
    let size = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.get().len());
    // Text can grow sixfold when it is escaped.
    let text_size = |text: &Option<String>| {
        text.as_ref().map_or(0, |text| {
            2 * text.len() + 4 * text.bytes().filter(|&byte| byte < 32).count()
        })
    };
    let mut room = DETAIL_BYTES.saturating_sub(size(&result.payload)) + DETAIL_BYTES / 2;
    let mut has_room_for = |bytes: usize| room.checked_sub(bytes + 100).map(|left| room = left).is_some();
    let (item_count, retry_count) = (result.items.len(), result.retries.len());
    if !has_room_for(text_size(&result.diff)) {
        result.diff = result.diff.take().map(|diff| shorten(&diff, EXCERPT_BYTES));
        result.cut = true;
    }
    let mut is_kept = vec![false; item_count];
    for trouble in [true, false] {
        for (index, item) in result
            .items
            .iter()
            .enumerate()
            .filter(|(_, item)| item.status.went_wrong() == trouble)
        {
            is_kept[index] = has_room_for(size(&item.payload) + text_size(&item.label) + text_size(&item.diff));
        }
    }
    result.retries.retain(|retry| has_room_for(size(&retry.payload)));
    if is_kept.contains(&false) || result.retries.len() < retry_count {
        result.message = message(result);
        result.item_count = result.item_count.or(Some(item_count as u32));
        let mut is_kept = is_kept.into_iter();
        result.items.retain(|_| is_kept.next() == Some(true));
        result.cut = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scanned(lines: &[&str]) -> Value {
        let (mut scanner, mut compact) = (JsonScanner::default(), Vec::new());
        lines.iter().find(|line| scanner.scan(line, &mut compact));
        serde_json::from_str(Payload::from_json(compact).text()).unwrap()
    }

    #[test]
    fn braces_and_constants_inside_strings_are_text() {
        let value = scanned(&[
            r#"{"a": "} \" NaN\\","#,
            r#"  "b": [NaN, -Infinity, true]"#,
            "} trailing",
            "{",
        ]);
        assert_eq!(value, serde_json::json!({"a": "} \" NaN\\", "b": [null, null, true]}));
    }

    #[test]
    fn broken_json_keeps_its_message() {
        let value = scanned(&[r#"{"changed": true, "msg": "no \"space\"", "rc": ***, "stdout": "cut he"#]);
        assert_eq!(
            (&value["changed"], &value["msg"]),
            (&true.into(), &"no \"space\"".into())
        );
        assert!(value["unparsed"].as_str().unwrap().ends_with("cut he"));
    }
}
