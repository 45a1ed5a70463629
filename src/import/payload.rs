//! Turns what a source printed of a result into one line of JSON that fits an event.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::cutting::{LargeJson, LargeYaml, cut_text, cut_to_fit};
use crate::model::event::Json;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::{MAX_DETAIL_BYTES, MAX_NESTING, nests_deeper};

/// This much is kept of a text that cannot be parsed, or of a diff that is too large.
pub const MAX_EXCERPT_BYTES: usize = 64 * 1024;
/// An item's payload sits a few levels inside its event, and those levels count towards the event's limit.
const MAX_PAYLOAD_NESTING: usize = MAX_NESTING - 4;

/// Matches a field that says what happened, in JSON or YAML: `"msg": "no space"` or `changed: true`.
static OUTCOME_FIELD: FixedRegex = FixedRegex::new(
    r#"(?m)(?:"|^ *)(?<key>changed|unreachable|msg)"?: ?(?<value>true|false|"(?:[^"\\]|\\.)*"|[^"\n]*$)"#,
);

#[derive(Default)]
pub struct Payload {
    pub json: Option<Json>,
    /// Some of what the source printed was left out.
    pub is_cut: bool,
}

impl Payload {
    /// `compact` is the output of a `JsonScanner`, which need not be valid JSON.
    pub fn from_json(compact: Vec<u8>) -> Self {
        let text = match String::from_utf8(compact) {
            Ok(text) => text,
            Err(error) => String::from_utf8_lossy(error.as_bytes()).into_owned(),
        };
        if is_too_deep(&text) {
            return Self::from_too_deep(&text);
        }
        if text.len() > MAX_DETAIL_BYTES {
            let mut large = LargeJson::default();
            large.push(text.as_bytes());
            return Self::from_large_json(large);
        }
        match serde_json::from_str(&text) {
            Ok(json) => Self::complete(json),
            Err(_) => Self::from_unparsed(&text),
        }
    }

    /// `changed` is the value that the old `yaml` callback prints on the result's own line, apart from the YAML.
    pub fn from_yaml(text: &str, changed: Option<bool>) -> Self {
        let is_empty = text.trim().is_empty();
        if is_empty && changed.is_none() {
            return Self::default();
        }

        let parsed = if is_empty {
            Some(Map::new())
        } else {
            parse_yaml_mapping(text)
        };
        if parsed.is_none() && text.len() > MAX_EXCERPT_BYTES {
            // The parser has limits of its own, which a long list of lines reaches.
            let mut large = LargeYaml::default();
            text.lines().for_each(|line| large.push_line(line));
            return Self::from_large_yaml(large, changed);
        }
        let Some(mut fields) = parsed else {
            return match changed {
                Some(changed) => Self::from_unparsed(&format!("changed: {changed}\n{text}")),
                None => Self::from_unparsed(text),
            };
        };
        if let Some(changed) = changed {
            fields.insert("changed".to_owned(), Value::Bool(changed));
        }
        Self::from_value(&Value::Object(fields))
    }

    pub fn from_large_json(large: LargeJson) -> Self {
        Self::cut_to(Value::Object(large.into_fields()), MAX_DETAIL_BYTES)
    }

    /// `changed` is as for [`Self::from_yaml`].
    pub fn from_large_yaml(large: LargeYaml, changed: Option<bool>) -> Self {
        let mut fields = large.into_fields(parse_yaml_mapping);
        if let Some(changed) = changed {
            fields.insert("changed".to_owned(), Value::Bool(changed));
        }
        Self::cut_to(Value::Object(fields), MAX_DETAIL_BYTES)
    }

    pub fn from_value(value: &Value) -> Self {
        let json = to_json(value);
        if is_too_deep(json.get()) {
            return Self::from_too_deep(json.get());
        }
        if json.get().len() > MAX_DETAIL_BYTES {
            return Self::cut_to(value.clone(), MAX_DETAIL_BYTES);
        }
        Self::complete(json)
    }

    /// A payload of at most `max_bytes`, which is marked as cut.
    pub fn cut_to(mut value: Value, max_bytes: usize) -> Self {
        cut_to_fit(&mut value, max_bytes);
        let json = to_json(&value);
        let mut payload = if json.get().len() > max_bytes || is_too_deep(json.get()) {
            Self::from_unparsed(json.get())
        } else {
            Self::complete(json)
        };
        payload.is_cut = true;
        payload
    }

    fn complete(json: Json) -> Self {
        Self {
            json: Some(json),
            is_cut: false,
        }
    }

    fn from_too_deep(text: &str) -> Self {
        let mut payload = Self::from_unparsed(text);
        payload.is_cut = true;
        payload
    }

    /// Keeps both ends of `text` in the field `unparsed`, beside the few fields that say what happened.
    fn from_unparsed(text: &str) -> Self {
        let mut fields = Map::new();
        for found in OUTCOME_FIELD.captures_iter(text) {
            let printed = &found["value"];
            let mut value = serde_json::from_str(printed).unwrap_or_else(|_| Value::from(printed));
            if let Value::String(string) = &mut value {
                *string = cut_text(string, MAX_EXCERPT_BYTES);
            }
            fields.entry(&found["key"]).or_insert(value);
        }
        fields.insert("unparsed".to_owned(), cut_text(text, MAX_EXCERPT_BYTES).into());

        Self {
            json: Some(to_json(&Value::Object(fields))),
            is_cut: text.len() > MAX_EXCERPT_BYTES,
        }
    }

    /// Adds fields that the source printed apart from the JSON.
    pub fn add_fields(&mut self, fields: Map<String, Value>) {
        let mut all_fields = self.fields().unwrap_or_default();
        all_fields.extend(fields);

        let merged = Self::from_value(&Value::Object(all_fields));
        self.json = merged.json;
        self.is_cut |= merged.is_cut;
    }

    /// Returns `None` if there is no payload, or it is not a JSON object.
    pub fn fields(&self) -> Option<Map<String, Value>> {
        serde_json::from_str(self.text()).ok()
    }

    /// The JSON as text, which is empty if there is no payload.
    pub fn text(&self) -> &str {
        self.json.as_deref().map_or("", RawValue::get)
    }
}

pub fn to_json(value: &Value) -> Json {
    serde_json::value::to_raw_value(value).expect("a JSON value can be written as JSON")
}

/// Removes the host's environment variables, which often hold secrets, from a result's `ansible_facts`.
pub fn remove_environment(result: &mut Value) {
    if let Some(Value::Object(facts)) = result.get_mut("ansible_facts") {
        facts.shift_remove("ansible_env");
    }
}

fn is_too_deep(json: &str) -> bool {
    nests_deeper(json.as_bytes(), MAX_PAYLOAD_NESTING)
}

fn parse_yaml_mapping(text: &str) -> Option<Map<String, Value>> {
    // PyYAML writes the strings "y" and "n" without quotes, so they must not be read as booleans.
    let options = serde_saphyr::options! { strict_booleans: true };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(Value::Object(fields)) => Some(fields),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::import::json_scanner::JsonScanner;

    fn payload_of(lines: &[&str]) -> Value {
        let mut scanner = JsonScanner::default();
        let mut compact = Vec::new();
        for line in lines {
            let has_ended = scanner.scan(line, &mut compact);
            if has_ended {
                break;
            }
        }
        serde_json::from_str(Payload::from_json(compact).text()).unwrap()
    }

    #[test]
    fn braces_and_constants_inside_strings_are_text() {
        let value = payload_of(&[
            r#"{"a": "} \" NaN\\","#,
            r#"  "b": [NaN, -Infinity, true]"#,
            "} trailing",
            "{",
        ]);
        assert_eq!(value, json!({"a": "} \" NaN\\", "b": [null, null, true]}));
    }

    #[test]
    fn broken_json_keeps_its_message() {
        let value = payload_of(&[r#"{"changed": true, "msg": "no \"space\"", "rc": ***, "stdout": "cut he"#]);
        assert_eq!(value["changed"], true);
        assert_eq!(value["msg"], "no \"space\"");
        assert!(value["unparsed"].as_str().unwrap().ends_with("cut he"));
    }
}
