//! Deletes runs. A run is hidden at once and leaves a tombstone, and `purge` then removes its rows.

use serde::Serialize;
use serde_json::json;

use super::fleet::RunChanges;
use super::purge::BEING_PURGED;
use super::run_lock;
use crate::db::{Driver, FromRow, values};
use crate::model::access::{AuditAction, Authority, Who};
use crate::model::fingerprint::Fingerprint;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::model::status::RunStatus;
use crate::store::error::Result;
use crate::store::rows::changes::{DeletedRunRow, environment_digest};
use crate::store::rows::identity::{Identity, IdentityRow};
use crate::store::rows::run::StoredRun;
use crate::store::{Store, audit};

const COPIED_ROWS_PER_STEP: usize = 1000;

/// Why a run was deleted, as the audit trail says it.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeletionReason {
    Requested,
    Retention,
    /// An import found that its lines belong to another run.
    Superseded,
}

/// Takes a run out of every query by removing its id.
pub fn hide_run(db: &mut dyn Driver, run: &StoredRun, changes: &mut RunChanges) -> Result<()> {
    let sql = "UPDATE runs SET id = NULL, heard_at = ?1, status = ?2 WHERE run_key = ?3";
    db.execute(sql, &values![BEING_PURGED, RunStatus::Incomplete, run.key])?;
    changes.remove(run);
    Ok(())
}

/// Hides a run and leaves a tombstone, so that neither a journal nor a nightly import brings the run back.
pub fn mark_deleted(db: &mut dyn Driver, who: &Who, run: &StoredRun, reason: DeletionReason) -> Result<()> {
    let act = audit::act_on_run(AuditAction::Delete, &run.row)
        .before(audit::summary_of(&run.row))
        .after(json!({"reason": reason}));
    audit::record_for_run(db, who, &run.row, act)?;

    if reason != DeletionReason::Superseded {
        let deleted = DeletedRunRow {
            uuid: run.row.uuid,
            team: run.row.team.clone(),
            environment_digest: run.row.metadata.environment.as_deref().map(environment_digest),
            first_at: Some(run.row.ordered_at()),
            last_at: run.row.last_at,
            is_by_retention: reason == DeletionReason::Retention,
        };
        db.upsert(&["uuid"], [deleted])?;
    }
    db.execute("UPDATE identities SET deleted = 1 WHERE id = ?1", &values![run.row.id])?;
    db.execute("DELETE FROM outbox WHERE run_id = ?1", &values![run.row.id])?;
    let mut changes = RunChanges::default();
    hide_run(db, run, &mut changes)?;
    Ok(changes.apply(db)?)
}

impl Store {
    pub fn delete(&self, authority: &Authority, run: RunRef) -> Result<()> {
        let found = StoredRun::find(&mut *self.begin_reading()?, run, &authority.visibility)?.row;
        let key = self.write_even_if_full(&[run_lock(found.uuid)], |db| {
            // The run is read again because it may have been replaced or deleted before the lock was taken.
            let stored = StoredRun::find(db, RunRef::Id(found.visible_id()), &authority.visibility)?;
            mark_deleted(db, &authority.who, &stored, DeletionReason::Requested)?;
            Ok(stored.key)
        })?;
        self.purge_deleted(key);
        Ok(())
    }

    /// Deletes a run whose lines belong to another, and gives its id unless it was deleted before. Its tombstone gets
    /// this fingerprint, since its own would make that other run look deleted.
    pub(super) fn retire(
        &self,
        who: &Who,
        identity: &Identity,
        fingerprint: Option<&Fingerprint>,
    ) -> Result<Option<RunId>> {
        let stored = self.write(&[run_lock(identity.uuid)], |db| {
            let stored = StoredRun::by_id(db, identity.id)?;
            if let Some(stored) = &stored {
                mark_deleted(db, who, stored, DeletionReason::Superseded)?;
            }
            let tombstone = IdentityRow::new(identity.uuid, identity.team.clone(), fingerprint).into_tombstone();
            tombstone.update(db, identity.id)?;
            Ok(stored)
        })?;
        let Some(stored) = stored else { return Ok(None) };
        self.purge(stored.key)?;
        Ok(Some(identity.id))
    }

    /// Adds what another database knows of the times of its deleted runs, for those that are deleted here too.
    pub fn copy_deleted_runs_from(&self, source: &Store) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM deleted_runs d WHERE d.uuid > ?1 ORDER BY d.uuid LIMIT {COPIED_ROWS_PER_STEP}",
            DeletedRunRow::select_list("d")
        );
        let mut after = String::new();
        loop {
            let rows: Vec<DeletedRunRow> = source.begin_reading()?.fetch_all(&sql, &values![after])?;
            let Some(last) = rows.last() else {
                return Ok(());
            };
            after = last.uuid.to_string();
            self.write(&[], |db| {
                for row in rows {
                    if Identity::by_uuid(db, row.uuid)?.is_none_or(|identity| identity.is_deleted) {
                        db.insert_if_new(row)?;
                    }
                }
                Ok(())
            })?;
        }
    }
}
