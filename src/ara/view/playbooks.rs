//! Playbooks, and their labels, files and records.

use super::Comparison::{Contains, Equal, OneOf};
use super::{Field, Kind, View, own_times, playbook_field, result_count, times_of_run};
use crate::ara::VERSION;
use crate::db::Dialect;
use crate::model::run_metadata::AD_HOC_PATH_START;
use crate::store::{Conditions, Reader};

pub const STATUSES: &[&str] = &["unknown", "running", "completed", "failed", "expired"];

/// Only ARA's callback aborts a run without saying why, which it does when Ansible is interrupted.
const STATUS: &str = "CASE WHEN r.status = 'running' THEN 'running' WHEN r.status = 'succeeded' THEN 'completed' \
    WHEN r.status = 'failed' OR r.error IS NOT NULL THEN 'failed' ELSE 'expired' END";

/// ARA's callback needs the path that it made up for an ad-hoc command back, which is that of the run's first file.
pub fn path() -> String {
    format!(
        "coalesce(r.playbook, \
             (SELECT a.path FROM run_files a WHERE a.run_key = r.run_key AND a.number = 1 \
                 AND a.path LIKE '{AD_HOC_PATH_START}%'), \
             r.origin, CASE WHEN r.source = 'callback' THEN '{AD_HOC_PATH_START}' ELSE '' END)"
    )
}

/// The filters by which tasks and hosts are found through their playbook.
pub fn playbook_filters() -> [Field; 2] {
    [
        Field::new("playbook_name", Kind::Text, "r.name")
            .filtered(Contains)
            .hidden(),
        Field::new("playbook_path", Kind::Text, path())
            .filtered(Contains)
            .hidden(),
    ]
}

pub fn playbooks(dialect: &Dialect) -> View {
    let metadata = |name| (dialect.json_field)("r.facts", name);
    let text = |name, sql: String| Field::new(name, Kind::Text, sql).filtered(Contains);
    let repeated_tasks = "(SELECT count(*) FROM tasks t WHERE t.run_key = r.run_key AND t.repeat_of > 0)";
    let mentioned_hosts = "(SELECT count(*) FROM mentions m WHERE m.run_key = r.run_key AND m.kind = 'host')";
    let mut fields = vec![
        text("name", "r.name".to_owned()),
        text("path", path()),
        text("controller", "coalesce(r.controller, '')".to_owned()),
        text("user", "r.user_name".to_owned()),
        text(
            "ansible_version",
            format!("coalesce({}, '')", metadata("ansible_version")),
        ),
        text("client_version", metadata("callback_version")),
        text("python_version", metadata("python_version")),
        text("server_version", format!("'{VERSION}'")),
        Field::new("status", Kind::Text, STATUS).filtered(OneOf(STATUSES)),
        Field::new("arguments", Kind::Json, "coalesce(nullif(r.arguments, 'null'), '{}')"),
        Field::new("labels", Kind::Json, metadata("labels")),
        Field::new("items.plays", Kind::Number, "r.play_count"),
        Field::new("items.tasks", Kind::Number, format!("r.task_count - {repeated_tasks}")),
        Field::new("items.results", Kind::Number, result_count("r")),
        Field::new(
            "items.hosts",
            Kind::Number,
            format!("coalesce(nullif({mentioned_hosts}, 0), r.host_count)"),
        ),
        Field::new("items.files", Kind::Number, "r.file_count"),
        Field::new("items.records", Kind::Number, "r.record_count"),
    ];
    fields.extend(own_times("r.started_at", "r.ended_at"));
    View::of("", "0", fields)
}

/// Each label once, with the first run that has it.
pub fn labels(reader: &Reader) -> View {
    let mut conditions = Conditions::default();
    let joins = format!(
        "JOIN (SELECT l.label, min(r.id) AS first_run FROM run_labels l JOIN runs r ON r.run_key = l.run_key \
             WHERE {} GROUP BY l.label) l ON l.first_run = r.id",
        reader.is_visible(&mut conditions)
    );
    let fields = vec![
        Field::new("name", Kind::Text, "l.label"),
        Field::new("created", Kind::Time, "r.started_at"),
        Field::new("updated", Kind::Time, "r.started_at"),
    ];
    View {
        conditions,
        ..View::of(joins, "l.label", fields)
    }
}

pub fn files() -> View {
    let mut fields = vec![
        playbook_field(),
        Field::new("path", Kind::Text, "a.path").filtered(Contains).sortable(),
    ];
    fields.extend(times_of_run());
    View::of("JOIN run_files a ON a.run_key = r.run_key", "a.number", fields)
}

pub fn records() -> View {
    // A value that `set_stats` gave to one host has that host before its key.
    let key = "coalesce(a.host || '/', '') || a.name";
    let value_type = "coalesce(a.value_type, \
        CASE substr(a.value, 1, 1) WHEN '[' THEN 'list' WHEN '{' THEN 'dict' ELSE 'text' END)";
    let mut fields = vec![
        playbook_field(),
        Field::new("key", Kind::Text, key).filtered(Equal).sortable(),
        Field::new("type", Kind::Text, value_type),
        Field::new("value", Kind::Json, "a.value").hidden(),
    ];
    fields.extend(times_of_run());
    View::of("JOIN records a ON a.run_key = r.run_key", "a.number", fields)
}
