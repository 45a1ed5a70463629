//! Stores the batches and heartbeats of runs that a callback records, and notices when one falls silent.

use uuid::Uuid;

use super::append::PendingAppend;
use super::batch::Batch;
use super::fleet::RunChanges;
use super::{remove, run_lock, save_labels};
use crate::db::{Driver, values};
use crate::model::access::{Submitter, Visibility};
use crate::model::id::RunId;
use crate::model::status::{RunStatus, Source};
use crate::model::time::MILLIS_PER_DAY;
use crate::store::Store;
use crate::store::error::{Error, Result};
use crate::store::rows::columns::is_running;
use crate::store::rows::identity::{Identity, IdentityRow};
use crate::store::rows::run::{RunRow, StoredRun};

/// ARA's callback sends no heartbeat, so its runs may be silent for this much longer.
const SILENCE_WITHOUT_HEARTBEAT_MS: i64 = MILLIS_PER_DAY;

/// What a callback sent in one request. An empty batch is a heartbeat.
pub struct LiveBatch {
    pub uuid: Uuid,
    pub submitter: Submitter,
    pub batch: Batch,
}

/// What the database has under the uuid of a batch.
enum KnownRun {
    Nothing,
    Recorded(StoredRun),
    /// A run that was read from the printed output of this very run, and which its own events replace.
    StandIn(StoredRun),
    /// An imported run. A batch with its uuid must come from an export of it.
    Imported(StoredRun),
}

/// What a transaction has done to runs, and must follow up before it commits.
#[derive(Default)]
pub(super) struct Outcomes {
    changes: RunChanges,
    /// The runs that have just stopped running.
    ended: Vec<RunRow>,
}

impl Outcomes {
    /// Notes a run that was new or running before it was saved.
    fn note_progress(&mut self, run: StoredRun) {
        self.changes.add(&run);
        if run.row.status != RunStatus::Running {
            self.ended.push(run.row);
        }
    }
}

impl Store {
    /// Commits the batches together. For each it gives the run's highest durable `seq`, or why it was refused.
    pub fn receive(&self, batches: &[&LiveBatch]) -> Result<Vec<Result<u32>>> {
        let locks: Vec<_> = batches.iter().map(|live| run_lock(live.uuid)).collect();
        self.write(&locks, |db| {
            let now = db.now()?;
            let mut outcomes = Outcomes::default();
            let mut answers = Vec::new();
            for live in batches {
                match receive_one(db, live, now, &mut outcomes) {
                    Err(error @ Error::Database(_)) => return Err(error),
                    // Any other refusal comes before the batch's first write, so the transaction can go on.
                    answer => answers.push(answer),
                }
            }
            self.follow_up(db, outcomes, now)?;
            Ok(answers)
        })
    }

    /// Marks as incomplete the running runs that were last heard from before `cutoff`, and gives their number. It does
    /// nothing while another daemon is doing the upkeep.
    pub fn mark_silent_runs_incomplete(&self, cutoff: i64) -> Result<u64> {
        let is_silent = format!(
            "{} AND heard_at + CASE source WHEN '{}' THEN {SILENCE_WITHOUT_HEARTBEAT_MS} ELSE 0 END < ?1",
            is_running("status"),
            Source::Ara
        );
        // Looking first spares a write transaction in the usual case that there are none.
        let count_silent = format!("SELECT count(*) FROM runs WHERE {is_silent}");
        let has_silent_runs: bool = self.begin_reading()?.fetch_value(&count_silent, &values![cutoff])?;
        if !has_silent_runs {
            return Ok(0);
        }

        self.write(&[], |db| {
            if !db.try_upkeep_lock()? {
                return Ok(0);
            }
            let mut outcomes = Outcomes::default();
            let count = mark_incomplete(db, &is_silent, cutoff, &mut outcomes)?;
            let now = db.now()?;
            self.follow_up(db, outcomes, now)?;
            Ok(count)
        })
    }

    /// The failures come first, since they decide whether a run is announced as a recovery.
    pub(super) fn follow_up(&self, db: &mut dyn Driver, outcomes: Outcomes, now: i64) -> Result<()> {
        outcomes.changes.apply(db)?;
        for run in outcomes.ended {
            self.notify_run_ended(db, &run.into_run(), now)?;
        }
        Ok(())
    }
}

/// Marks the runs that meet a condition with one parameter, and gives their number.
pub(super) fn mark_incomplete(
    db: &mut dyn Driver,
    condition: &str,
    parameter: i64,
    outcomes: &mut Outcomes,
) -> Result<u64> {
    let sql = format!("UPDATE runs SET status = ?2 WHERE {condition} RETURNING id");
    let ids: Vec<RunId> = db.fetch_column(&sql, &values![parameter, RunStatus::Incomplete])?;
    for &id in &ids {
        if let Some(run) = StoredRun::by_id(db, id)? {
            outcomes.note_progress(run);
        }
    }
    Ok(ids.len() as u64)
}

/// Stores one batch, and gives the `seq` to acknowledge.
pub(super) fn receive_one(db: &mut dyn Driver, live: &LiveBatch, now: i64, outcomes: &mut Outcomes) -> Result<u32> {
    let saved = match look_up(db, live)? {
        KnownRun::Recorded(run) => return continue_run(db, run, &live.batch, now, outcomes),
        // An export has the run's events under other numbers, so they are acknowledged and not applied.
        KnownRun::Imported(run) => return Ok(run.row.acked_seq.max(live.batch.last_seq())),
        KnownRun::Nothing | KnownRun::StandIn(_) if live.batch.is_empty() => return Ok(0),
        KnownRun::Nothing => create_run(db, live, now)?,
        KnownRun::StandIn(stand_in) => replace_stand_in(db, stand_in, live, now, &mut outcomes.changes)?,
    };
    let acked = saved.row.acked_seq;
    outcomes.note_progress(saved);
    Ok(acked)
}

/// Stores a heartbeat or a further batch of a stored run, and gives the `seq` to acknowledge.
pub(super) fn continue_run(
    db: &mut dyn Driver,
    before: StoredRun,
    batch: &Batch,
    now: i64,
    outcomes: &mut Outcomes,
) -> Result<u32> {
    let mut row = before.row.clone();
    let has_new_events = batch.last_seq() > row.acked_seq;
    // A heartbeat or a new event shows that a silent run is alive after all. A repeated journal does not.
    if row.status == RunStatus::Incomplete && (batch.is_empty() || has_new_events) {
        row.status = RunStatus::Running;
    }
    let was_running = row.status == RunStatus::Running;

    if !has_new_events {
        if was_running {
            let sql = "UPDATE runs SET status = ?1, heard_at = ?2 WHERE run_key = ?3";
            db.execute(sql, &values![RunStatus::Running, now, before.key])?;
            outcomes.changes.remove(&before);
        }
        return Ok(row.acked_seq);
    }

    row.heard_at = now;
    let saved = PendingAppend::new(db, Some(before.clone()), row, batch)?.save(db)?;
    let acked = saved.row.acked_seq;
    outcomes.changes.remove(&before);
    if was_running {
        outcomes.note_progress(saved);
    } else {
        outcomes.changes.add(&saved);
    }
    Ok(acked)
}

fn look_up(db: &mut dyn Driver, live: &LiveBatch) -> Result<KnownRun> {
    let uuid = live.uuid;
    let Some(identity) = Identity::by_uuid(db, uuid)? else {
        return Ok(KnownRun::Nothing);
    };
    if !Visibility::of(live.submitter.team.as_ref()).includes(identity.team.as_ref()) {
        return Err(Error::BatchForUnseenRun(uuid));
    }
    // Only a tombstone has no run.
    let Some(run) = StoredRun::by_id(db, identity.id)? else {
        return Err(Error::BatchForDeletedRun(uuid));
    };
    if run.row.is_stand_in {
        Ok(KnownRun::StandIn(run))
    } else if identity.fingerprint.is_some() {
        Ok(KnownRun::Imported(run))
    } else {
        Ok(KnownRun::Recorded(run))
    }
}

fn apply_first_batch<'a>(db: &mut dyn Driver, live: &'a LiveBatch, now: i64) -> Result<PendingAppend<'a>> {
    let mut run = RunRow::new(live.uuid, RunStatus::Running, now);
    run.team = live.submitter.team.clone();
    run.submitted_by = live.submitter.checked_name();
    PendingAppend::new(db, None, run, &live.batch)
}

fn create_run(db: &mut dyn Driver, live: &LiveBatch, now: i64) -> Result<StoredRun> {
    let mut pending = apply_first_batch(db, live, now)?;
    pending.run.id = Some(IdentityRow::new(live.uuid, pending.run.team.clone(), None).insert(db)?);
    pending.save(db)
}

/// The recorded run takes over the stand-in's id, team, name and labels. Upkeep purges the stand-in's rows later.
fn replace_stand_in(
    db: &mut dyn Driver,
    stand_in: StoredRun,
    live: &LiveBatch,
    now: i64,
    changes: &mut RunChanges,
) -> Result<StoredRun> {
    let mut pending = apply_first_batch(db, live, now)?;
    let id = stand_in.row.visible_id();
    remove::hide_run(db, &stand_in, changes)?;
    IdentityRow::new(live.uuid, stand_in.row.team.clone(), None).update(db, id)?;

    pending.run.team = stand_in.row.team;
    pending.run.id = Some(id);
    pending.run.metadata.inherit_naming(stand_in.row.metadata);
    let saved = pending.save(db)?;
    save_labels(db, &saved)?;
    Ok(saved)
}
