//! Copies the runs of one database into another. Each run is stored as an import is, so a second copy doubles nothing.

use super::error::{Error, Result};
use super::parts::ReplayedRun;
use crate::model::access::{Visibility, Who};
use crate::model::objects::RunRef;
use crate::model::status::Outcome;
use crate::store::{self, Batch, Claim, Identity, ImportContext, ImportResult, Store};

/// How many runs a copy dealt with in each way.
#[derive(Default)]
pub struct CopySummary {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// Runs that were not copied because they have been deleted, from the target or during the copy.
    pub skipped: u64,
    /// Runs that were deleted from the source, and that the target did not know of before.
    pub tombstones: u64,
}

/// Copies every run, the tombstone of every deleted run, the dismissals and the audit trail. `on_progress` is called
/// after each run.
pub fn copy(who: &Who, source: &Store, target: &Store, mut on_progress: impl FnMut()) -> Result<CopySummary> {
    target.purge_abandoned_runs()?;

    let mut summary = CopySummary::default();
    source.each_identity(|identity| -> Result<()> {
        if identity.is_deleted {
            copy_tombstone(target, identity, &mut summary)?;
        } else {
            copy_run(who, source, target, RunRef::Id(identity.id), &mut summary)?;
        }
        on_progress();
        Ok(())
    })?;
    target.copy_deleted_runs_from(source)?;
    target.copy_dismissals_from(source)?;
    target.copy_audit_trail_from(source)?;
    Ok(summary)
}

fn copy_tombstone(target: &Store, identity: Identity, summary: &mut CopySummary) -> Result<()> {
    let claim = Claim {
        uuid: Some(identity.uuid),
        fingerprint: identity.fingerprint,
        ..Claim::default()
    };
    let is_new = target.import_tombstone(identity.uuid, identity.team, &claim)?;
    if is_new {
        summary.tombstones += 1;
    }
    Ok(())
}

fn copy_run(who: &Who, source: &Store, target: &Store, run: RunRef, summary: &mut CopySummary) -> Result<()> {
    match replay_into(who, source, target, run) {
        Ok(ImportResult::Run { outcome, .. }) => match outcome {
            Outcome::Created => summary.created += 1,
            Outcome::Updated => summary.updated += 1,
            Outcome::Unchanged => summary.unchanged += 1,
        },
        // The target has deleted the run, and does not take it back.
        Ok(ImportResult::Deleted) => summary.skipped += 1,
        // The run was deleted from the source after the copy had listed it.
        Err(Error::Store(store::Error::Deleted(_))) => summary.skipped += 1,
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Imports one of the source's runs into the target.
fn replay_into(who: &Who, source: &Store, target: &Store, run: RunRef) -> Result<ImportResult> {
    // One reader gives both the claim and the events, so they agree even while the run is being recorded.
    let mut reader = source.reader(Visibility::Everything)?;
    let claim = reader.claim(run)?;
    let mut context = ImportContext::copying(who.clone(), &reader.run(run)?.run);

    // The target wants no events for a run that it already has, so the run is replayed only on the first request.
    let mut replayed: Option<ReplayedRun> = None;
    let next_batch = || {
        let replayed = match &mut replayed {
            Some(replayed) => replayed,
            None => replayed.insert(ReplayedRun::read(&mut reader, run)?),
        };
        Ok(Batch::of(replayed.next_part()?))
    };
    target.import_run(&mut context, &claim, next_batch)
}
