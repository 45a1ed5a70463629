//! Describes changes with their diffs, for `playlog blame`, `pending` and `host`.

use super::style::{bold, coloured_diff, coloured_status};
use super::text::{first_lines, indent_lines, one_line};
use super::time::{marked_time, time_and_age};
use crate::model::changes::{PendingGroup, SubjectChange};
use crate::model::status::{Status, SubjectKind};
use crate::phrasing::fleet::{commit_with_state, short_commit};
use crate::phrasing::{UNNAMED_TASK, plural, some_of};

const MAX_DIFF_LINES: usize = 30;
const MAX_NAMED_HOSTS: usize = 10;

/// Returns a heading with the run and the task, and below it what was changed, by whom, and the start of the diff.
pub fn describe(change: &SubjectChange, names_host: bool) -> String {
    let task = one_line(change.task.as_deref().unwrap_or(UNNAMED_TASK));
    let mut heading = format!(
        "run {} #{}  {}  {}",
        change.run_id,
        change.number,
        marked_time(change.at, change.time_source),
        bold(task)
    );
    if change.check_mode == Some(true) {
        heading += " (only predicted)";
    }
    if change.status != Status::Changed {
        heading += &format!(" (then {})", coloured_status(change.status));
    }

    let mut fields = subject_fields(change.kind, change.subject.as_deref(), change.item.as_deref());
    if names_host {
        fields.push(field("on", &change.host));
    }
    if change.host != change.inventory_host {
        fields.push(field("for", &change.inventory_host));
    }
    fields.extend(change.actor.as_deref().map(|actor| field("by", actor)));
    fields.extend(change.environment.as_deref().map(|name| field("in", name)));
    if let Some(commit) = &change.git_commit {
        let commit = commit_with_state(short_commit(commit), change.git_dirty);
        fields.push(field("commit", &commit));
    }
    fields.extend(change.change_url.as_deref().map(|address| field("change", address)));
    fields.extend(change.ci_url.as_deref().map(|address| field("job", address)));
    with_body(heading, fields, change.diff.as_deref())
}

pub fn describe_pending(group: &PendingGroup) -> String {
    let change = &group.change;
    let age = match group.new_host_count {
        0 => "persisting".to_owned(),
        count if count == group.host_count => "new".to_owned(),
        count => format!("persisting, and new on {count}"),
    };
    let task = bold(one_line(change.task.as_deref().unwrap_or(UNNAMED_TASK)));
    let heading = format!("{task} on {}: {age}", plural(group.host_count, "host"));

    let mut fields = subject_fields(change.kind, group.subject_in_words().as_deref(), change.item.as_deref());
    fields.push(field(
        "hosts",
        &some_of(&group.hosts, group.host_count, MAX_NAMED_HOSTS),
    ));
    fields.push(field("series", &change.series_label));
    let since = format!(
        "run {} ({})",
        change.first_run_id,
        time_and_age(change.first_run_started_at)
    );
    fields.push(field("since", &since));
    fields.push(field(
        "latest",
        &format!("playlog show {} {}", change.last_run_id, change.number),
    ));
    with_body(heading, fields, change.diff.as_deref())
}

fn subject_fields(kind: SubjectKind, subject: Option<&str>, item: Option<&str>) -> Vec<String> {
    match (subject, item) {
        (Some(subject), _) if kind == SubjectKind::Other => vec![field("subject", subject)],
        (Some(subject), _) => vec![field(&kind.to_string(), subject)],
        (None, Some(item)) => vec![field("item", item)],
        (None, None) => Vec::new(),
    }
}

fn field(name: &str, value: &str) -> String {
    format!("{name:<8}{}", one_line(value))
}

fn with_body(heading: String, mut lines: Vec<String>, diff: Option<&str>) -> String {
    lines.extend(diff.map(|diff| coloured_diff(&first_lines(diff.trim_end(), MAX_DIFF_LINES))));
    if lines.is_empty() {
        return heading;
    }
    format!("{heading}\n{}", indent_lines(&lines.join("\n")))
}
