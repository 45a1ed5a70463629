//! Hosts. Those of a run from ARA are the ones that it mentioned, delegates included. Any other run has its own.

use super::Comparison::{Bounds, Contains};
use super::playbooks::playbook_filters;
use super::{Field, Kind, Scope, View, playbook_field, times_of_run};
use crate::db::Dialect;
use crate::store::{Conditions, Reader};

/// Each of ARA's counters, and what the results of the host `h` add up to for it.
const COUNTERS: [(&str, &str); 5] = [
    ("ok", "h.n_ok + h.n_changed + h.n_ignored"),
    ("changed", "h.n_changed + h.ignored_changed"),
    ("failed", "h.n_failed"),
    ("skipped", "h.n_skipped"),
    ("unreachable", "h.n_unreachable"),
];

pub fn hosts(dialect: &Dialect, scope: Scope) -> View {
    let mut conditions = Conditions::default();
    let rows = host_rows(&mut conditions, scope);
    view_of(&rows, conditions, dialect)
}

/// For each name, the host of the latest visible run that has it.
pub fn latest_hosts(reader: &Reader, scope: Scope) -> View {
    let mut conditions = Conditions::default();
    let of_any_run = Scope {
        host_name: scope.host_name,
        ..Scope::default()
    };
    let rows = format!(
        "SELECT * FROM (SELECT n.*, row_number() OVER (PARTITION BY n.name ORDER BY r.ordered_at DESC, r.id DESC) AS age \
             FROM ({}) n JOIN runs r ON r.run_key = n.run_key WHERE {}) ranked WHERE age = 1",
        host_rows(&mut conditions, of_any_run),
        reader.is_visible(&mut conditions)
    );
    view_of(&rows, conditions, reader.dialect())
}

/// SQLite would read all of both tables if the scope were left to the outer query.
fn host_rows(conditions: &mut Conditions, scope: Scope) -> String {
    let is_in_scope = conditions.subclause(|inner| {
        if let Some(run) = scope.run {
            let id = inner.bind(run);
            inner.add(format!("s.run_key = (SELECT run_key FROM runs WHERE id = {id})"));
        }
        if let Some(number) = scope.number {
            inner.compare("s.number", "=", number);
        }
        if let Some(name) = scope.host_name {
            inner.compare("s.name", "=", name);
        }
    });
    let is_in_scope = is_in_scope.as_deref().unwrap_or("TRUE");
    let columns = "s.run_key, s.number, s.name, s.recap, s.carried";
    format!(
        "SELECT {columns} FROM mentions s WHERE {is_in_scope} AND s.kind = 'host' \
         UNION ALL SELECT {columns} FROM run_hosts s WHERE {is_in_scope} \
             AND NOT EXISTS (SELECT 1 FROM mentions m WHERE m.run_key = s.run_key AND m.kind = 'host')"
    )
}

fn view_of(rows: &str, conditions: Conditions, dialect: &Dialect) -> View {
    let mut fields = vec![
        playbook_field(),
        Field::new("name", Kind::Text, "n.name").filtered(Contains).sortable(),
    ];
    for (name, counted) in COUNTERS {
        let counter_in = |row| format!("CAST({} AS BIGINT)", (dialect.json_field)(row, name));
        let in_recap = counter_in("coalesce(n.recap, h.recap)");
        let carried = counter_in("n.carried");
        let sql = format!("coalesce({in_recap} - coalesce({carried}, 0), {counted}, 0)");
        fields.push(Field::new(name, Kind::Number, sql).filtered(Bounds).sortable());
    }
    fields.extend(playbook_filters());
    fields.extend(times_of_run());

    let joins = format!(
        "JOIN ({rows}) n ON n.run_key = r.run_key \
         LEFT JOIN run_hosts h ON h.name = n.name AND h.started_at = r.ordered_at AND h.run_key = r.run_key"
    );
    View {
        conditions,
        ..View::of(joins, "n.number", fields)
    }
}
