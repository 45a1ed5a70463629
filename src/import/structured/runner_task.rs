//! Reads a task from the `event_data` of ansible-runner, which AWX and ansible-navigator pass on.

use serde_json::Value;

use super::fields::text_at;
use crate::import::task_kind::{kind_from_name, set_location};
use crate::model::event::TaskKind;

pub fn task_kind(data: &Value) -> TaskKind {
    // Ansible prints the role of a collection under its full name, which only `resolved_role` has.
    let role = text_at(data, "/resolved_role").or_else(|| text_at(data, "/role"));
    let mut kind = kind_from_name(banner_name(role.as_deref(), data));
    kind.role = role;
    kind.action = text_at(data, "/resolved_action").or_else(|| text_at(data, "/task_action"));
    if let Some(location) = text_at(data, "/task_path") {
        set_location(&mut kind, &location);
    }
    kind
}

/// The task's name with the short name of its role. The fingerprints of stored runs have this one.
pub fn short_name(data: &Value) -> Option<String> {
    banner_name(text_at(data, "/role").as_deref(), data)
}

fn banner_name(role: Option<&str>, data: &Value) -> Option<String> {
    let task = text_at(data, "/task")?;
    match role {
        Some(role) => Some(format!("{role} : {task}")),
        None => Some(task),
    }
}
