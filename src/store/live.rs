//! Batches and heartbeats from runs in progress.

use uuid::Uuid;

use super::append::Appended;
use super::identity::{self, Identity};
use super::run_row::RunRow;
use super::{Batch, Error, Outbox, Result, RunEndListener, Store, remove, run_lock};
use crate::db::{Driver, values};
use crate::model::id::RunId;
use crate::model::status::RunStatus;

/// An empty batch is a heartbeat.
pub struct LiveBatch {
    pub uuid: Uuid,
    pub batch: Batch,
}

impl Store {
    /// Commits the deliveries together. Each gets the highest durable `seq` of its run, or the reason it was refused.
    pub fn receive(&self, deliveries: &[&LiveBatch]) -> Result<Vec<Result<u32>>> {
        let locks: Vec<_> = deliveries.iter().map(|delivery| run_lock(delivery.uuid)).collect();
        self.write(&locks, |db| {
            let now = db.now()?;
            let answers =
                deliveries
                    .iter()
                    .map(|delivery| match receive(db, delivery, self.listener.as_deref(), now) {
                        Err(error @ Error::Database(_)) => Err(error),
                        // Any other refusal comes before the first write, so the transaction is sound.
                        answer => Ok(answer),
                    });
            answers.collect()
        })
    }

    /// The database's clock, in milliseconds.
    pub fn now(&self) -> Result<i64> {
        Ok(self.reader()?.db.now()?)
    }

    /// Marks as incomplete the running runs last heard from before `cutoff`, unless another daemon is at it.
    pub fn mark_silent_runs_incomplete(&self, cutoff: i64) -> Result<u64> {
        const SILENT: &str = "status = 'running' AND heard_at < ?1";
        let count = self
            .reader()?
            .db
            .value::<i64>(&format!("SELECT count(*) FROM runs WHERE {SILENT}"), &values![cutoff])?;
        if count == 0 {
            return Ok(0);
        }
        self.write(&[], |db| {
            if !db.take_upkeep_turn()? {
                return Ok(0);
            }
            let sql = format!("UPDATE runs SET status = 'incomplete' WHERE {SILENT} RETURNING id");
            let (ids, now) = (db.column::<RunId>(&sql, &values![cutoff])?, db.now()?);
            for &id in &ids {
                if let Some(run) = RunRow::by_id(db, id)? {
                    if let Some(listener) = &self.listener {
                        listener.run_ended(&mut Outbox { db, now }, &run.into_run())?;
                    }
                }
            }
            Ok(ids.len() as u64)
        })
    }
}

fn receive(
    db: &mut dyn Driver,
    LiveBatch { uuid, batch }: &LiveBatch,
    listener: Option<&dyn RunEndListener>,
    now: i64,
) -> Result<u32> {
    let identity = Identity::by_uuid(db, *uuid)?;
    let stored = match &identity {
        Some(identity) if identity.is_deleted => return Err(Error::BatchForDeletedRun(*uuid)),
        Some(identity) => RunRow::by_id(db, identity.id)?,
        None => None,
    };
    let is_imported = identity.as_ref().is_some_and(|identity| identity.fingerprint.is_some());
    let (mut run, stand_in) = match stored {
        Some(run) if !run.stand_in => (run, None),
        _ if batch.is_empty() => return Ok(0),
        stand_in => (RunRow::new(*uuid, RunStatus::Running, now), stand_in),
    };
    let last_seq = batch.steps.last().map_or(0, |step| step.seq);
    // A run read from text is rebuilt from text. Its export has the same events under other numbers.
    if is_imported && stand_in.is_none() {
        return Ok(run.acked_seq.max(last_seq));
    }
    if run.status == RunStatus::Incomplete && (batch.is_empty() || last_seq > run.acked_seq) {
        run.status = RunStatus::Running;
    }
    if last_seq <= run.acked_seq {
        if run.status == RunStatus::Running {
            db.execute(
                "UPDATE runs SET status = 'running', heard_at = ?1 WHERE run_key = ?2",
                &values![now, run.key],
            )?;
        }
        return Ok(run.acked_seq);
    }
    run.heard_at = now;
    let was_running = run.status == RunStatus::Running;
    let mut appended = Appended::new(db, run, batch)?;
    let replaces_stand_in = stand_in.is_some();
    if let Some(stand_in) = stand_in {
        remove::hide(db, stand_in.key)?;
        identity::renew(db, stand_in.public_id(), None)?;
        appended.run.id = stand_in.id;
        appended.run.metadata.inherit_naming(stand_in.metadata);
    } else if identity.is_none() {
        appended.run.id = Some(identity::create(db, *uuid, None, false)?);
    }
    let run = appended.write(db)?;
    if replaces_stand_in {
        run.save_labels(db)?;
    }
    let acked = run.acked_seq;
    if was_running && run.status != RunStatus::Running {
        if let Some(listener) = listener {
            listener.run_ended(&mut Outbox { db, now }, &run.into_run())?;
        }
    }
    Ok(acked)
}
