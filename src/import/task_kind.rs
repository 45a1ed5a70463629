//! Derives a task's role from its name and its file and line from Ansible's `file:line`.

use crate::model::event::TaskKind;

/// Describes a task by its name, which for a task in a role is `role : task`, or `role | task` in Ansible 1.x.
pub fn kind_from_name(name: Option<String>) -> TaskKind {
    TaskKind {
        role: name.as_deref().and_then(role_in_name).map(str::to_owned),
        name,
        ..TaskKind::default()
    }
}

fn role_in_name(name: &str) -> Option<&str> {
    let (role, _task) = name.split_once(" : ").or_else(|| name.split_once(" | "))?;
    // Several words before the separator are just part of the task's own name.
    if role.contains(' ') { None } else { Some(role) }
}

/// Sets the task's file and line, if `location` has the form `file:line`.
pub fn set_location(kind: &mut TaskKind, location: &str) {
    if let Some((file, line)) = location.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        kind.path = Some(file.to_owned());
        kind.line = Some(line);
    }
}

pub fn gathers_facts(module: &str) -> bool {
    matches!(module, "setup" | "gather_facts")
}
