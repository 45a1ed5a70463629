//! Picks the messages out of a payload that cannot be parsed, because an end of it or its line breaks are missing.

use serde_json::{Map, Value};

use crate::model::fixed_regex::FixedRegex;

const MESSAGE_KEYS: [&str; 8] = [
    "msg",
    "reason",
    "censored",
    "assertion",
    "stderr",
    "stdout",
    "module_stderr",
    "module_stdout",
];

/// These stand near a message in a command's result, and end it even where nothing else shows that they are keys.
const NEIGHBOURING_KEYS: [&str; 11] = [
    "changed",
    "cmd",
    "delta",
    "end",
    "evaluated_to",
    "failed_when_result",
    "rc",
    "start",
    "stderr_lines",
    "stdout_lines",
    "unreachable",
];

/// Matches `"msg": "No package matches"`. The closing quote may be missing, since a paste can end anywhere.
static JSON_STRING_FIELD: FixedRegex =
    FixedRegex::new(r#""(?<key>\w+)": ?"(?<value>(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)(?<closing_quote>")?"#);

/// Matches what may be a key in YAML, with the white space before it.
static YAML_KEY: FixedRegex = FixedRegex::new(r"(?:^\s*|(?<space>\s+))(?<key>[a-z_]+):");

/// Matches a text that begins like a piece of a payload in YAML.
static YAML_START: FixedRegex =
    FixedRegex::new(r"^\s*(?:(?:FAILED|UNREACHABLE)! =>|(?:changed|cmd|msg|rc|(?:module_)?std(?:err|out)):\s)");

struct YamlKey<'a> {
    name: &'a str,
    /// The white space before it, which is not known of a key at the very start.
    space: Option<&'a str>,
    start: usize,
    value_start: usize,
}

pub fn is_piece_of_payload(text: &str) -> bool {
    !json_fields(text).is_empty() || (YAML_START.is_match(text) && !yaml_fields(text).is_empty())
}

/// A text that was cut short ends in an ellipsis.
pub fn message_fields(text: &str) -> Map<String, Value> {
    let fields = json_fields(text);
    if fields.is_empty() { yaml_fields(text) } else { fields }
}

fn json_fields(text: &str) -> Map<String, Value> {
    let mut fields = Map::new();
    for found in JSON_STRING_FIELD.captures_iter(text) {
        if !MESSAGE_KEYS.contains(&&found["key"]) {
            continue;
        }
        let ellipsis = if found.name("closing_quote").is_some() {
            ""
        } else {
            "…"
        };
        // A line break inside a string is one that a terminal added.
        let quoted = format!("\"{}{ellipsis}\"", found["value"].replace('\n', ""));
        if let Ok(value) = serde_json::from_str(&quoted) {
            fields.entry(&found["key"]).or_insert(value);
        }
    }
    fields
}

fn yaml_fields(text: &str) -> Map<String, Value> {
    let keys = yaml_keys(text);
    let mut fields = Map::new();
    for (index, key) in keys.iter().enumerate() {
        if MESSAGE_KEYS.contains(&key.name) {
            let end = keys.get(index + 1).map_or(text.len(), |next| next.start);
            let value = yaml_text(text[key.value_start..end].trim());
            fields.entry(key.name).or_insert(value.into());
        }
    }
    fields
}

/// A word with a colon counts as a key if it is a known one, or is indented as those are.
fn yaml_keys(text: &str) -> Vec<YamlKey<'_>> {
    let mut keys = Vec::new();
    for found in YAML_KEY.captures_iter(text) {
        let whole = found.get_match();
        let is_followed_by_space = text[whole.end()..].chars().next().is_none_or(char::is_whitespace);
        if is_followed_by_space && let Some(name) = found.name("key") {
            keys.push(YamlKey {
                name: name.as_str(),
                space: found.name("space").map(|space| space.as_str()),
                start: whole.start(),
                value_start: whole.end(),
            });
        }
    }

    let is_known = |key: &YamlKey| MESSAGE_KEYS.contains(&key.name) || NEIGHBOURING_KEYS.contains(&key.name);
    // The first line's indent is often lost, so then the least of the others counts.
    let indents = keys.iter().filter_map(|key| key.space).filter(|space| *space != " ");
    let indent = indents.min_by_key(|space| space.len());
    keys.retain(|key| is_known(key) || key.space == indent);
    keys
}

/// Only words are searched for, so it is enough to undo the forms of a scalar that would change them.
fn yaml_text(scalar: &str) -> String {
    if scalar.starts_with('"') {
        return scalar
            .replace(r"\n", "\n")
            .replace(r"\t", " ")
            .replace(r"\r", "")
            .trim_matches('"')
            .to_owned();
    }
    if scalar.starts_with(['|', '>']) {
        let (_block_header, lines) = scalar.split_once(char::is_whitespace).unwrap_or_default();
        return lines.trim_start().to_owned();
    }
    scalar.trim_matches('\'').to_owned()
}
