//! Finds what `debug` printed.
//!
//! A result does not name its module, and a log does not either. So the variable is recognised as the only field that
//! Ansible did not add.

use super::fields::Fields;

/// Ansible or playlog adds these to the result of any task.
const ADDED_FIELDS: [&str; 18] = [
    "action",
    "ansible_index_var",
    "ansible_loop",
    "ansible_loop_var",
    "attempts",
    "censored",
    "changed",
    "deprecations",
    "exception",
    "failed",
    "failed_when_result",
    "include",
    "item",
    "msg",
    "skip_reason",
    "skipped",
    "unparsed",
    "warnings",
];
const ADDED_PREFIXES: [&str; 2] = ["_ansible_", "playlog_"];

/// Some common modules return nothing but one of these.
const MODULE_FIELDS: [&str; 7] = [
    "add_host",
    "ansible_facts",
    "ansible_stats",
    "diff",
    "invocation",
    "ping",
    "stat",
];

pub(super) fn printed_value(fields: &Fields) -> Option<String> {
    let name = match fields.get::<String>("playlog_variable") {
        Some(name) => name,
        None => guess_name(fields)?,
    };
    // An empty value is shown as JSON, since it is often what the user wanted to find out.
    fields.text(&name).or_else(|| Some(fields.raw(&name)?.get().to_owned()))
}

/// The `msg` of a result that has nothing else to say.
pub(super) fn printed_message(fields: &Fields) -> Option<String> {
    if own_names(fields).next().is_some() {
        return None;
    }
    fields.text("msg")
}

/// The names of the fields that Ansible did not add.
fn own_names<'a>(fields: &'a Fields) -> impl Iterator<Item = &'a str> {
    let loop_variable = fields.get::<String>("ansible_loop_var");
    let index_variable = fields.get::<String>("ansible_index_var");
    let is_added = move |name: &str| {
        ADDED_FIELDS.contains(&name)
            || ADDED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || loop_variable.as_deref() == Some(name)
            || index_variable.as_deref() == Some(name)
    };
    fields.names().filter(move |name| !is_added(name))
}

fn guess_name(fields: &Fields) -> Option<String> {
    let mut own_names = own_names(fields);
    let Some(name) = own_names.next() else {
        let says_something_else = ["msg", "censored", "include"].iter().any(|name| fields.has(name));
        let loop_variable = fields.get::<String>("ansible_loop_var");
        return (!says_something_else).then(|| loop_variable.unwrap_or_else(|| "item".to_owned()));
    };
    // Ansible prints a module's result with `changed`, and a variable without it.
    let is_from_module = fields.has("changed") && MODULE_FIELDS.contains(&name);
    (own_names.next().is_none() && !is_from_module).then(|| name.to_owned())
}
