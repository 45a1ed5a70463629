//! The audit trail. An entry is added in the transaction of its act, and nothing deletes one.

use serde_json::{Value, json};
use uuid::Uuid;

use super::Store;
use super::conditions::Conditions;
use super::error::Result;
use super::read::Reader;
use super::rows::access::AuditRow;
use super::rows::run::RunRow;
use crate::db::{Driver, FromRow, row, values};
use crate::model::access::{Act, AuditAction, AuditEntry, Team, Visibility, Who};
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

const ENTRIES_PER_STEP: usize = 1000;
/// An entry about a move names two teams, and its reader may belong to only one.
const HIDDEN_TEAM: &str = "(another team)";

row! {
    struct StoredEntry {
        id: i64,
        row: AuditRow,
    }
}

pub(super) fn record(db: &mut dyn Driver, who: &Who, act: Act) -> Result<()> {
    insert(db, who, act, None)
}

/// Begins the description of an act on a run. [`record_for_run`] stores it.
pub(super) fn act_on_run(action: AuditAction, run: &RunRow) -> Act {
    Act::new(action, format!("run {}", run.visible_id()), run.team.as_ref())
}

pub(super) fn record_for_run(db: &mut dyn Driver, who: &Who, run: &RunRow, act: Act) -> Result<()> {
    insert(db, who, act, Some(run.uuid))
}

/// Enough of a run to tell which it was, once it is gone.
pub(super) fn summary_of(run: &RunRow) -> Value {
    json!({
        "name": run.metadata.name,
        "series": run.metadata.series(),
        "labels": run.metadata.labels,
        "status": run.status,
        "started_at": run.started_at,
    })
}

/// Records each way in which a run's name, labels, sender or team differ from what they were.
pub(super) fn record_edits(db: &mut dyn Driver, who: &Who, old: &RunRow, new: &RunRow) -> Result<()> {
    let edit = |action, run: &RunRow, before: Value, after: Value| act_on_run(action, run).before(before).after(after);
    let mut acts = Vec::new();
    if old.metadata.name != new.metadata.name {
        let name_of = |run: &RunRow| json!({"name": run.metadata.name});
        acts.push(edit(AuditAction::Rename, new, name_of(old), name_of(new)));
    }
    if old.metadata.labels != new.metadata.labels {
        let labels_of = |run: &RunRow| json!({"labels": run.metadata.labels});
        acts.push(edit(AuditAction::Label, new, labels_of(old), labels_of(new)));
    }
    if old.submitted_by != new.submitted_by {
        let sender_of = |run: &RunRow| json!({"submitted_by": run.submitted_by});
        acts.push(edit(AuditAction::Replace, new, sender_of(old), sender_of(new)));
    }
    if old.team != new.team {
        // The admins of both teams must be able to read of it.
        let team_of = |run: &RunRow| json!({"team": run.team});
        for run in [old, new].into_iter().filter(|run| run.team.is_some()) {
            acts.push(edit(AuditAction::Move, run, team_of(old), team_of(new)));
        }
    }

    for act in acts {
        record_for_run(db, who, new, act)?;
    }
    Ok(())
}

fn insert(db: &mut dyn Driver, who: &Who, act: Act, run_uuid: Option<Uuid>) -> Result<()> {
    let row = AuditRow {
        uuid: Uuid::new_v4(),
        at: Time::from_millis(db.now()?),
        who: who.name.clone(),
        who_kind: who.kind,
        action: act.action,
        target: act.target,
        run_uuid,
        team: act.team,
        before: act.before,
        after: act.after,
    };
    Ok(db.insert([row])?)
}

impl Reader<'_> {
    /// The entries of the visible teams, newest first.
    pub fn audit_trail(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<AuditEntry>> {
        let mut conditions = Conditions::default();
        conditions.require_visible("a.team", &self.visibility);
        conditions.matches_any("a.team", &filter.team);
        conditions.matches_any("a.who", &filter.who);
        conditions.matches_any("a.target", &filter.target);
        conditions.equals_any("a.action", &filter.audit_action);
        conditions.filter_period("a.at", filter);
        if let Some((at_ms, id)) = paging.after::<(i64, i64)>()? {
            let position = format!("({}, {})", conditions.bind(at_ms), conditions.bind(id));
            conditions.add(format!("(a.at, a.id) < {position}"));
        }

        let limit = conditions.bind(paging.rows_to_fetch() as i64);
        let sql = format!(
            "SELECT {} FROM audit a WHERE {} ORDER BY a.at DESC, a.id DESC LIMIT {limit}",
            StoredEntry::select_list("a"),
            conditions.clause()
        );
        let entries: Vec<StoredEntry> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let page = paging.page(entries, |entry| (entry.row.at.millis(), entry.id));
        Ok(page.map(|entry| to_entry(entry.row, &self.visibility)))
    }
}

fn to_entry(row: AuditRow, visibility: &Visibility) -> AuditEntry {
    AuditEntry {
        at: row.at,
        who: row.who,
        who_kind: row.who_kind,
        run_uuid: row.run_uuid,
        act: Act {
            action: row.action,
            target: row.target,
            team: row.team,
            before: row.before.map(|values| hide_other_team(values, visibility)),
            after: row.after.map(|values| hide_other_team(values, visibility)),
        },
    }
}

fn hide_other_team(mut values: Value, visibility: &Visibility) -> Value {
    let team = values["team"].as_str().and_then(|name| name.parse::<Team>().ok());
    if team.is_some() && !visibility.includes(team.as_ref()) {
        values["team"] = HIDDEN_TEAM.into();
    }
    values
}

impl Store {
    /// Adds the entries of another database that this one lacks.
    pub fn copy_audit_trail_from(&self, source: &Store) -> Result<()> {
        source.each_audit_step(|entries| {
            self.write(&[], |db| {
                for entry in entries {
                    db.insert_if_new(entry.row)?;
                }
                Ok(())
            })
        })
    }

    /// Masks the runs' names, labels and record keys that the entries quote, since a secret in one would outlive its run there.
    /// It also records the masking of the database as a whole, with its `outcome`.
    pub fn mask_audit_trail(&self, who: &Who, outcome: Value, mask: impl Fn(&str) -> String) -> Result<()> {
        let act = Act::new(AuditAction::Redact, "database", None).after(outcome);
        self.write(&[], |db| record(db, who, act))?;

        self.each_audit_step(|entries| {
            self.write(&[], |db| {
                for StoredEntry { id, row } in entries {
                    let before = row.before.clone().map(|values| mask_names(values, &mask));
                    let after = row.after.clone().map(|values| mask_names(values, &mask));
                    if row.run_uuid.is_some() && (before != row.before || after != row.after) {
                        let sql = "UPDATE audit SET values_before = ?1, values_after = ?2 WHERE id = ?3";
                        db.execute(sql, &values![before, after, id])?;
                    }
                }
                Ok(())
            })
        })
    }

    /// Visits all entries, some at a time. No transaction is open during a visit, so it may write.
    fn each_audit_step(&self, mut visit: impl FnMut(Vec<StoredEntry>) -> Result<()>) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM audit a WHERE a.id > ?1 ORDER BY a.id LIMIT {ENTRIES_PER_STEP}",
            StoredEntry::select_list("a")
        );
        let mut after_id = 0_i64;
        loop {
            let entries: Vec<StoredEntry> = self.begin_reading()?.fetch_all(&sql, &values![after_id])?;
            let Some(last) = entries.last() else {
                return Ok(());
            };
            after_id = last.id;
            visit(entries)?;
        }
    }
}

fn mask_names(mut values: Value, mask: &impl Fn(&str) -> String) -> Value {
    for field in ["name", "series", "labels", "task", "key"] {
        let texts = match values.get_mut(field) {
            Some(Value::Array(items)) => items.as_mut_slice(),
            Some(single) => std::slice::from_mut(single),
            None => continue,
        };
        for value in texts {
            if let Value::String(text) = value {
                *text = mask(text);
            }
        }
    }
    values
}
