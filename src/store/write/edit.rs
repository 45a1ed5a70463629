//! Changes a stored run's name, labels, team and records.

use serde_json::json;

use super::fleet::{RunChanges, dismiss};
use super::{copy_to_hosts, run_lock, save_labels};
use crate::db::{Driver, values};
use crate::model::access::{AuditAction, Authority, Team, Visibility, Who};
use crate::model::event::Record;
use crate::model::objects::{RunDetail, RunRef};
use crate::model::status::RunStatus;
use crate::store::error::{Error, Result};
use crate::store::rows::parts::{RecordRow, upsert_parts};
use crate::store::rows::run::{RunRow, StoredRun};
use crate::store::{Store, audit};

/// What to do with a value that a run may lack.
#[derive(Default)]
pub enum Edit<T> {
    #[default]
    Keep,
    Remove,
    Set(T),
}

#[derive(Default)]
pub struct RunEdit {
    pub name: Edit<String>,
    /// These replace the run's labels. `None` leaves them as they are.
    pub labels: Option<Vec<String>>,
    pub team: Edit<Team>,
    /// This must be masked. It replaces the record of its key and host, or is added.
    pub record: Option<Record>,
}

impl RunEdit {
    fn apply(self, run: &mut RunRow) {
        match self.name {
            Edit::Keep => {}
            Edit::Remove => run.metadata.name = None,
            Edit::Set(name) => run.metadata.name = Some(name.trim().to_owned()),
        }
        if let Some(labels) = self.labels {
            run.metadata.labels.clear();
            run.metadata.add_labels(labels);
        }
        match self.team {
            Edit::Keep => {}
            Edit::Remove => run.team = None,
            Edit::Set(team) => run.team = Some(team),
        }
    }
}

impl Store {
    /// Applies the edit, and gives the run as it then is.
    pub fn edit_run(&self, authority: &Authority, run: RunRef, mut edit: RunEdit) -> Result<RunDetail> {
        let visibility = &authority.visibility;
        let found = StoredRun::find(&mut *self.begin_reading()?, run, visibility)?.row;
        let id = RunRef::Id(found.visible_id());
        self.write(&[run_lock(found.uuid)], |db| {
            // The run is read again because it may have changed before the lock was taken.
            let old = StoredRun::find(db, id, visibility)?;
            let mut new = old.clone();
            if let Some(record) = edit.record.take() {
                save_record(db, &authority.who, &mut new, record)?;
            }
            edit.apply(&mut new.row);

            if new.row.team != old.row.team {
                check_move(&old.row, visibility)?;
                let sql = "UPDATE identities SET team = ?1 WHERE id = ?2";
                db.execute(sql, &values![new.row.team.clone(), new.row.id])?;
                copy_to_hosts(db, &new)?;
            }
            new.row.update(db, new.key)?;
            save_labels(db, &new)?;
            audit::record_edits(db, &authority.who, &old.row, &new.row)?;

            // A new name or team moves the run to another series, in which its failures have other ids.
            let dismissed = dismiss::dismissed_in(db, &old)?;
            let mut changes = RunChanges::default();
            changes.remove(&old);
            changes.add(&new);
            changes.apply(db)?;
            dismiss::dismiss_again(db, &new, dismissed)
        })?;
        self.reader(visibility.clone())?.run(id)
    }
}

/// The audit trail outlives the run, so it gets the key and not the value.
fn save_record(db: &mut dyn Driver, who: &Who, run: &mut StoredRun, record: Record) -> Result<()> {
    let act = audit::act_on_run(AuditAction::Record, &run.row).after(json!({"key": record.key}));
    audit::record_for_run(db, who, &run.row, act)?;

    let number = match RecordRow::number_of(db, run.key, &record)? {
        Some(number) => number,
        None => {
            run.row.parts.records += 1;
            run.row.parts.records
        }
    };
    Ok(upsert_parts(db, run.key, [RecordRow::new(number, record)])?)
}

fn check_move(run: &RunRow, visibility: &Visibility) -> Result<()> {
    if *visibility != Visibility::Everything {
        return Err(Error::MoveByTeam);
    }
    // Its team's token could not send the rest of it.
    if run.status == RunStatus::Running && run.team.is_some() {
        return Err(Error::MoveWhileRunning(run.visible_id()));
    }
    Ok(())
}
