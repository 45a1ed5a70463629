//! Plays, tasks and results.
//!
//! ARA has one task for each of Ansible's, however often it ran. So a task here is a first one, `t`, together with those
//! that repeat it.

use super::Comparison::{Bounds, Contains, Equal, OneOf, Uuid, WholeText};
use super::playbooks::{STATUSES, path, playbook_filters};
use super::{Field, Kind, View, own_times, playbook_field, result_count};
use crate::model::status::Status;

pub const PLAY_STATUSES: &[&str] = &["unknown", "running", "completed", "expired"];
pub const RESULT_STATUSES: &[&str] = &["unknown", "ok", "failed", "skipped", "unreachable"];

const REPEATS: &str = "FROM tasks g WHERE g.run_key = t.run_key AND g.repeat_of = t.number";
/// The status of a run's last play or task.
const STATUS_OF_LAST: &str = "CASE WHEN r.status = 'running' THEN 'running' \
    WHEN r.status IN ('aborted', 'incomplete') THEN 'expired' ELSE 'completed' END";

/// Adds up what `count` gives for the task `t` and for each of its repeats.
fn sum_with_repeats(count: fn(&str) -> String) -> String {
    format!(
        "{} + (SELECT CAST(coalesce(sum({}), 0) AS BIGINT) {REPEATS})",
        count("t"),
        count("g")
    )
}

/// The results that make ARA call a task failed: all that went wrong, apart from those under `ignore_errors`.
fn failure_count(task: &str) -> String {
    format!(
        "{task}.n_failed + {task}.n_unreachable + {task}.n_rescued + CASE WHEN {task}.n_ignored = 0 THEN 0 ELSE \
         (SELECT count(*) FROM results x WHERE x.run_key = {task}.run_key AND x.task_no = {task}.number \
             AND x.number BETWEEN {task}.first_result AND {task}.last_result AND x.unreachable = 1) END"
    )
}

fn went_wrong_count(task: &str) -> String {
    format!("{task}.n_failed + {task}.n_unreachable + {task}.n_rescued + {task}.n_ignored")
}

pub fn plays() -> View {
    let first_tasks = "FROM tasks t WHERE t.run_key = p.run_key AND t.play_no = p.number AND t.repeat_of IS NULL";
    let results = format!(
        "(SELECT CAST(coalesce(sum({}), 0) AS BIGINT) {first_tasks})",
        sum_with_repeats(result_count)
    );
    let status = format!("CASE WHEN p.number = r.play_count THEN {STATUS_OF_LAST} ELSE 'completed' END");
    let ended = "CASE WHEN p.number = r.play_count THEN r.ended_at ELSE \
        (SELECT n.started_at FROM plays n WHERE n.run_key = p.run_key AND n.number = p.number + 1) END";
    let mut fields = vec![
        playbook_field(),
        Field::new("name", Kind::Text, "coalesce(p.name, '')").filtered(Contains),
        Field::new("uuid", Kind::Text, "p.uuid").filtered(Uuid),
        Field::new("status", Kind::Text, status).filtered(OneOf(PLAY_STATUSES)),
        Field::new("items.tasks", Kind::Number, format!("(SELECT count(*) {first_tasks})")),
        Field::new("items.results", Kind::Number, results),
    ];
    fields.extend(own_times("coalesce(p.started_at, r.started_at)", ended));
    View::of("JOIN plays p ON p.run_key = r.run_key", "p.number", fields)
}

pub fn tasks() -> View {
    let is_last = format!("(t.number = r.task_count OR EXISTS (SELECT 1 {REPEATS} AND g.number = r.task_count))");
    let status = format!(
        "CASE WHEN {} > 0 THEN 'failed' WHEN {is_last} THEN {STATUS_OF_LAST} ELSE 'completed' END",
        sum_with_repeats(failure_count)
    );
    let ended = format!(
        "CASE WHEN r.status = 'running' AND {is_last} THEN NULL \
         ELSE coalesce((SELECT max(g.ended_at) {REPEATS}), t.ended_at, t.started_at) END"
    );
    let task_path = format!("coalesce(k.path, {})", path());
    let file = format!("(SELECT max(a.number) FROM run_files a WHERE a.run_key = r.run_key AND a.path = {task_path})");
    let notice_count = |name, level: &str| {
        let sql = format!(
            "(SELECT count(*) FROM notices a WHERE a.run_key = r.run_key AND a.task_no = t.number AND a.level = '{level}')"
        );
        Field::new(name, Kind::Number, sql).filtered(Bounds).hidden()
    };

    let mut fields = vec![
        playbook_field(),
        Field::new("play", Kind::Part, "t.play_no").filtered(Equal),
        Field::new("file", Kind::Part, file),
        Field::new("name", Kind::Text, "coalesce(k.name, '')").filtered(Contains),
        Field::new("uuid", Kind::Text, "t.uuid").filtered(Uuid),
        Field::new("action", Kind::Text, "coalesce(k.action, '')").filtered(WholeText),
        Field::new("path", Kind::Text, task_path).filtered(Contains),
        Field::new("lineno", Kind::Number, "k.line").filtered(Equal),
        Field::new("handler", Kind::Flag, "k.handler").filtered(Equal),
        Field::new("tags", Kind::Json, "coalesce(k.tags, '[]')"),
        Field::new("status", Kind::Text, status).filtered(OneOf(STATUSES)),
        Field::new("items.results", Kind::Number, sum_with_repeats(result_count)),
        Field::new("went_wrong_count", Kind::Number, sum_with_repeats(went_wrong_count)).hidden(),
        notice_count("warnings_count", "warning"),
        notice_count("deprecations_count", "deprecation"),
    ];
    fields.extend(playbook_filters());
    fields.extend(own_times("coalesce(t.started_at, r.started_at)", &ended));
    let joins =
        "JOIN tasks t ON t.run_key = r.run_key AND t.repeat_of IS NULL LEFT JOIN task_kinds k ON k.id = t.kind_id";
    View::of(joins, "t.number", fields)
}

pub fn results() -> View {
    // These are subqueries and not joins, so that a list which does not use them reads nothing but the results.
    let of_task =
        |sql: &str| format!("(SELECT {sql} FROM tasks t WHERE t.run_key = x.run_key AND t.number = x.task_no)");
    let of_host =
        |sql: &str| format!("(SELECT {sql} FROM run_hosts h WHERE h.run_key = x.run_key AND h.number = x.host_no)");
    let play =
        "coalesce((SELECT f.play_no FROM tasks f WHERE f.run_key = t.run_key AND f.number = t.repeat_of), t.play_no)";
    let host = "coalesce((SELECT max(m.number) FROM mentions m \
        WHERE m.run_key = h.run_key AND m.name = h.name AND m.kind = 'host'), h.number)";
    let task_name = "(SELECT k.name FROM task_kinds k WHERE k.id = t.kind_id)";

    let status = format!(
        "CASE WHEN x.unreachable = 1 THEN 'unreachable' WHEN x.status IN ({}, {}) THEN 'ok' \
         WHEN x.status = {} THEN 'skipped' ELSE 'failed' END",
        Status::Ok.code(),
        Status::Changed.code(),
        Status::Skipped.code()
    );
    let flag = |condition: String| format!("CAST(CASE WHEN {condition} THEN 1 ELSE 0 END AS BIGINT)");
    let changed = flag(format!("x.changed = 1 OR x.status = {}", Status::Changed.code()));
    let ignore_errors = flag(format!("x.status = {} AND x.unreachable = 0", Status::Ignored.code()));

    let mut fields = vec![
        playbook_field(),
        Field::new("play", Kind::Part, of_task(play)).filtered(Equal),
        Field::new("task", Kind::Part, of_task("coalesce(t.repeat_of, t.number)")).filtered(Equal),
        Field::new("host", Kind::Part, of_host(host)).filtered(Equal),
        Field::new("delegated_to", Kind::Text, "x.delegated_to"),
        Field::new("status", Kind::Text, status).filtered(OneOf(RESULT_STATUSES)),
        Field::new("changed", Kind::Flag, changed).filtered(Equal),
        Field::new("ignore_errors", Kind::Flag, ignore_errors).filtered(Equal),
        Field::new("task_name", Kind::Text, of_task(task_name))
            .filtered(Contains)
            .hidden(),
        Field::new("host_name", Kind::Text, of_host("h.name"))
            .filtered(WholeText)
            .hidden(),
    ];
    fields.extend(own_times(
        "r.started_at + coalesce(x.start_ms, x.end_ms, 0)",
        "r.started_at + x.end_ms",
    ));
    View::of("JOIN results x ON x.run_key = r.run_key", "x.number", fields)
}
