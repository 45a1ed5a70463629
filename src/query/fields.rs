//! The texts of a result that a search covers: what its module said and printed, the labels of its items, and what it
//! changed.

use serde_json::value::RawValue;

use crate::model::event::Json;
use crate::model::limits::shorten;
use crate::model::members::{Members, members_of};
use crate::model::objects::Detail;
use crate::phrasing::plain_text;

/// The keys of a payload that hold a module's messages and output.
const OUTPUT_KEYS: [&str; 8] = [
    "msg",
    "stderr",
    "stdout",
    "module_stderr",
    "module_stdout",
    "reason",
    "failures",
    "exception",
];

/// Keys that Ansible or a common module puts in a payload, and that are therefore not taken for a printed variable.
const STANDARD_KEYS: [&str; 10] = [
    "changed",
    "failed",
    "invocation",
    "warnings",
    "deprecations",
    "stat",
    "ping",
    "diff",
    "attempts",
    "item",
];
const STANDARD_KEY_PREFIXES: [&str; 4] = ["_ansible", "ansible_facts", "ansible_stats", "ansible_loop"];

/// With the other texts of a result, this stays within the megabyte that PostgreSQL indexes.
const MAX_SUBJECT_TEXT_BYTES: usize = 128 * 1024;

/// One searchable text, and the name by which a snippet says where it is from.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: &'static str,
    pub text: String,
}

impl Field {
    pub fn new(name: &'static str, text: impl Into<String>) -> Self {
        Self {
            name,
            text: text.into(),
        }
    }
}

/// The searchable texts in a result's payload, items and retries.
pub fn of_detail(detail: &Detail) -> Vec<Field> {
    of_detail_with(detail, detail.payload_members().as_ref())
}

/// As [`of_detail`], for a caller that has the members of the detail's payload.
pub fn of_detail_with(detail: &Detail, members: Option<&Members>) -> Vec<Field> {
    let mut fields = Vec::new();
    if let Some(members) = members {
        add_members(&mut fields, members);
    }
    for item in &detail.items {
        add_payload(&mut fields, item.payload.as_ref());
    }
    for retry in &detail.retries {
        add_payload(&mut fields, retry.payload.as_ref());
    }
    for item in &detail.items {
        if let Some(label) = &item.label {
            fields.push(Field::new("item", label));
        }
    }
    fields
}

/// The subjects of a result's changes, one to a line.
pub fn of_subjects<'a>(subjects: impl IntoIterator<Item = &'a String>) -> Field {
    let lines: Vec<&str> = subjects.into_iter().map(String::as_str).collect();
    Field::new("subject", shorten(&lines.join("\n"), MAX_SUBJECT_TEXT_BYTES))
}

/// Adds the searchable texts of a payload. One that is not a JSON object has none.
fn add_payload(fields: &mut Vec<Field>, payload: Option<&Json>) {
    if let Some(members) = payload.and_then(|payload| members_of(payload)) {
        add_members(fields, &members);
    }
}

fn add_members(fields: &mut Vec<Field>, members: &Members) {
    for key in OUTPUT_KEYS {
        if let Some(value) = members.get(key) {
            add_value(fields, key, value);
        }
    }
    if let Some(value) = printed_variable(members) {
        add_value(fields, "var", value);
    }
}

fn add_value(fields: &mut Vec<Field>, name: &'static str, json: &RawValue) {
    let Ok(value) = serde_json::from_str(json.get()) else {
        return;
    };
    let text = plain_text(value);
    if !text.is_empty() {
        fields.push(Field { name, text });
    }
}

/// The value that `debug: var=…` printed. Its key is the variable's own name, so it is recognised as the only key that
/// is neither standard nor the loop's variable.
fn printed_variable<'a>(members: &Members<'a>) -> Option<&'a RawValue> {
    let loop_variable = members.get("ansible_loop_var").map(|name| name.get().trim_matches('"'));
    let mut candidates = members
        .iter()
        .filter(|(key, _)| !is_standard_key(key.as_str()) && Some(key.as_str()) != loop_variable);

    let (_, value) = candidates.next()?;
    let is_the_only_one = candidates.next().is_none();
    if is_the_only_one { Some(value) } else { None }
}

fn is_standard_key(key: &str) -> bool {
    OUTPUT_KEYS.contains(&key)
        || STANDARD_KEYS.contains(&key)
        || STANDARD_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}
