//! Reads Ansible's result dictionary: its status, its loop items, its delegate and the payload that is kept.

use serde_json::{Map, Value};

use super::fields::{into_object, text_at};
use crate::import::payload::{Payload, remove_environment};
use crate::import::task_kind::gathers_facts;
use crate::model::event::{Item, TaskResult};
use crate::model::status::Status;

/// What a module returned, with the fields that Ansible adds.
pub type ResultDict = Map<String, Value>;

/// An entry of `results` that has one of these keys is an item of a loop.
const LOOP_ITEM_KEYS: [&str; 5] = [
    "ansible_loop_var",
    "_ansible_item_result",
    "_ansible_item_label",
    "item",
    "censored",
];

/// Fills in `result`, which so far has its host, status and times. `module` is the action without its collection.
pub fn fill_result(result: &mut TaskResult, mut dict: ResultDict, module: &str) {
    for item_dict in take_loop_items(&mut dict) {
        add_item(result, into_object(item_dict));
    }

    result.facts = gathers_facts(module) && dict.contains_key("ansible_facts");
    result.changed = changed_flag(&dict).or(result.changed);
    if result.delegated_to.is_none() {
        result.delegated_to = delegate(&dict);
    }
    if result.status == Status::Ok && result.changed == Some(true) {
        result.status = Status::Changed;
    }
    if result.status == Status::Unreachable && is_ignored_unreachable(&dict) {
        result.status = Status::Ignored;
        result.unreachable = true;
    }

    if !dict.is_empty() {
        let payload = public_payload(dict);
        result.payload = payload.json;
        result.cut |= payload.is_cut;
    }
}

/// Older versions of Ansible count such a host as unreachable in the recap, so only this field shows that it went on.
fn is_ignored_unreachable(dict: &ResultDict) -> bool {
    let reason = dict.get("skip_reason").and_then(Value::as_str);
    reason.is_some_and(|reason| reason.ends_with("is unreachable"))
}

/// Removes and returns the list `results` if it holds a loop's items. Some modules return their own list of that name.
fn take_loop_items(dict: &mut ResultDict) -> Vec<Value> {
    let Some(Value::Array(entries)) = dict.get_mut("results") else {
        return Vec::new();
    };
    if !entries.iter().any(is_loop_item) {
        return Vec::new();
    }
    let items = std::mem::take(entries);
    dict.shift_remove("results");
    items
}

fn is_loop_item(entry: &Value) -> bool {
    LOOP_ITEM_KEYS.iter().any(|key| entry.get(key).is_some())
}

fn add_item(result: &mut TaskResult, dict: ResultDict) {
    let label = item_label(&dict);
    let status = item_status(&dict, result.status);
    let changed = changed_flag(&dict);
    let delegated_to = delegate(&dict);
    let payload = public_payload(dict);

    result.cut |= payload.is_cut;
    result.items.push(Item {
        label,
        status,
        changed,
        delegated_to,
        payload: payload.json,
        diff: None,
    });
}

/// The item's `loop_control` label if it has one, and otherwise the value of its loop variable.
pub fn item_label(dict: &ResultDict) -> Option<String> {
    let loop_variable = dict.get("ansible_loop_var").and_then(Value::as_str).unwrap_or("item");
    let label = dict.get("_ansible_item_label").or_else(|| dict.get(loop_variable))?;
    match label {
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

/// From Ansible 2.21, items have lost their `skipped` and `failed` flags by the time that a callback sees them. Those
/// statuses are then inferred from the item's other fields and the status of the whole loop.
fn item_status(dict: &ResultDict, loop_status: Status) -> Status {
    let looks_skipped = loop_status == Status::Skipped || dict.contains_key("skip_reason");
    let looks_failed = loop_status.went_wrong() && dict.contains_key("exception");
    match status_from_flags(dict) {
        Status::Ok if looks_skipped => Status::Skipped,
        Status::Ok | Status::Changed if looks_failed => Status::Failed,
        flagged => flagged,
    }
}

pub fn status_from_flags(dict: &ResultDict) -> Status {
    let is_set = |flag: &str| dict.get(flag) == Some(&Value::Bool(true));
    if is_set("unreachable") {
        Status::Unreachable
    } else if is_set("failed") {
        Status::Failed
    } else if is_set("skipped") {
        Status::Skipped
    } else if is_set("changed") {
        Status::Changed
    } else {
        Status::Ok
    }
}

fn changed_flag(dict: &ResultDict) -> Option<bool> {
    dict.get("changed")?.as_bool()
}

fn delegate(dict: &ResultDict) -> Option<String> {
    let variables = dict.get("_ansible_delegated_vars")?;
    text_at(variables, "/ansible_delegated_host").or_else(|| text_at(variables, "/ansible_host"))
}

/// The dictionary without Ansible's internal fields and the host's environment variables.
fn public_payload(mut dict: ResultDict) -> Payload {
    dict.retain(|key, _| !key.starts_with("_ansible_"));
    let mut value = Value::Object(dict);
    remove_environment(&mut value);
    Payload::from_value(&value)
}
