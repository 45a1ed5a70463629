//! Stores a whole imported run, or finds that it is already there.
//!
//! The run is built as a hidden run, in short transactions, and the last of them publishes it in place of any older
//! version. So a reader sees one version or the other, and a killed import leaves only hidden rows for upkeep to purge.

use uuid::Uuid;

use super::append::PendingAppend;
use super::batch::Batch;
use super::fleet::RunChanges;
use super::identity::outdated::Leftovers;
use super::identity::{Candidates, Claim, Lookup, Match, MatchedRuns};
use super::import_plan::{ImportContext, Plan};
use super::{copy_to_hosts, purge, remove, run_lock, save_labels};
use crate::db::{Driver, values};
use crate::model::access::{AuditAction, Team, Visibility};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::{Outcome, RunStatus, TimeSource};
use crate::store::error::{Error, EventOrderError, Result};
use crate::store::rows::columns::RunKey;
use crate::store::rows::identity::IdentityRow;
use crate::store::rows::run::{RunRow, StoredRun};
use crate::store::{Store, audit};

pub enum ImportResult {
    Run {
        run: Box<Run>,
        outcome: Outcome,
        /// Another stored run that has the same undated text.
        same_text_as: Option<RunId>,
    },
    /// The run was deleted earlier, and was not brought back.
    Deleted,
}

/// What importing a run would do.
pub enum ImportPreview {
    Create,
    Update(RunId),
    Keep(RunId),
    SkipDeleted,
}

/// The hidden run that an import is building.
#[derive(Clone)]
struct StagedRun {
    /// This is `None` until the first batch has been written.
    key: Option<RunKey>,
    row: RunRow,
}

struct Published {
    result: ImportResult,
    /// The hidden run that is no longer needed: the version that was replaced, or the staged one if it was not used.
    obsolete: Option<RunKey>,
}

impl ImportResult {
    fn unchanged(run: RunRow) -> Self {
        Self::Run {
            run: Box::new(run.into_run()),
            outcome: Outcome::Unchanged,
            same_text_as: None,
        }
    }
}

impl Store {
    /// `next_batch` gives the run's events a batch at a time, and then an empty batch. It is not called at all if the
    /// run need not be stored.
    pub fn import_run<E: From<Error>>(
        &self,
        context: &mut ImportContext,
        claim: &Claim,
        next_batch: impl FnMut() -> Result<Batch, E>,
    ) -> Result<ImportResult, E> {
        let mut result = self.store_unless_known(context, claim, next_batch)?;
        let ImportResult::Run { run, .. } = &mut result else {
            return Ok(result);
        };

        if run.ran_on_no_host {
            self.reader(Visibility::of(run.team.as_ref()))?
                .add_no_host_warning(run)?;
        }
        context.outdated.note_stored(self, claim, run.id)?;
        if let Some(time_key) = claim.sighting.as_ref().and_then(|sighting| sighting.later_part_key) {
            context
                .removed_parts
                .extend(self.claim_later_part(&context.who, time_key, run)?);
        }
        Ok(result)
    }

    /// Deletes what the runs of an input have made needless. Call it once the input has been read to its end.
    pub fn finish_import(&self, context: &ImportContext) -> Result<Leftovers> {
        let mut leftovers = context.outdated.clear_away(self, &context.who, &context.matched)?;
        leftovers.removed.extend(&context.removed_parts);
        Ok(leftovers)
    }

    fn store_unless_known<E: From<Error>>(
        &self,
        context: &mut ImportContext,
        claim: &Claim,
        mut next_batch: impl FnMut() -> Result<Batch, E>,
    ) -> Result<ImportResult, E> {
        let previous = match self.plan_import(context, claim)? {
            Plan::Keep(found, run) => {
                self.pass_over(context, &found, claim)?;
                return Ok(ImportResult::unchanged(*run));
            }
            Plan::SkipDeleted(found) => {
                self.pass_over(context, &found, claim)?;
                return Ok(ImportResult::Deleted);
            }
            Plan::Create | Plan::Restore(_) => None,
            Plan::Replace(stored) => Some(stored.row),
        };
        let mut first_batch = next_batch()?;
        if let Some(previous) = &previous {
            keep_earlier_dates(&mut first_batch, previous, claim);
        }

        // The staged run has a uuid of its own, so that building it does not hold the lock of the run that it replaces.
        let mut staged = StagedRun {
            key: None,
            row: RunRow::new(Uuid::new_v4(), RunStatus::Incomplete, self.now()?),
        };
        staged.row.team = context.team.clone();
        match self.stage_and_publish(context, claim, &mut staged, first_batch, next_batch) {
            Ok(published) => {
                self.purge_obsolete(published.obsolete);
                Ok(published.result)
            }
            Err(error) => {
                self.purge_obsolete(staged.key);
                Err(error)
            }
        }
    }

    /// Says what [`Store::import_run`] would do, and stores nothing.
    pub fn preview(&self, context: &mut ImportContext, claim: &Claim) -> Result<ImportPreview> {
        match self.plan_import(context, claim)? {
            Plan::Create | Plan::Restore(_) => Ok(ImportPreview::Create),
            Plan::Replace(stored) => {
                context.matched.add_existing(stored.row.visible_id());
                Ok(ImportPreview::Update(stored.row.visible_id()))
            }
            Plan::Keep(found, run) => {
                context.pass_over(&found, claim);
                Ok(ImportPreview::Keep(run.visible_id()))
            }
            Plan::SkipDeleted(found) => {
                context.pass_over(&found, claim);
                Ok(ImportPreview::SkipDeleted)
            }
        }
    }

    /// Stores the tombstone of a run that was deleted in another database, unless this one knows the run. Says whether
    /// it was stored.
    pub fn import_tombstone(&self, uuid: Uuid, team: Option<Team>, claim: &Claim) -> Result<bool> {
        let candidates = &Candidates::Beside(team.clone());
        let mut locks = claim.lookup_locks();
        locks.push(run_lock(uuid));
        self.write(&locks, |db| {
            if claim
                .find(&mut Lookup { db, candidates }, &MatchedRuns::default())?
                .is_some()
            {
                return Ok(false);
            }
            IdentityRow::new(uuid, team, claim.fingerprint.as_ref())
                .into_tombstone()
                .insert(db)?;
            Ok(true)
        })
    }

    /// Leaves a known run or tombstone as it is, except that it follows its file.
    fn pass_over(&self, context: &mut ImportContext, found: &Match, claim: &Claim) -> Result<()> {
        context.pass_over(found, claim);
        if let Some(moved) = found.moved_fingerprint(claim) {
            self.write(&claim.lookup_locks(), |db| Ok(found.identity.move_to(db, &moved)?))?;
        }
        Ok(())
    }

    fn plan_import(&self, context: &ImportContext, claim: &Claim) -> Result<Plan> {
        context.plan(&mut *self.begin_reading()?, claim)
    }

    /// Writes each batch in a transaction of its own. The last batch's also publishes the run, so a small run takes one.
    fn stage_and_publish<E: From<Error>>(
        &self,
        context: &mut ImportContext,
        claim: &Claim,
        staged: &mut StagedRun,
        first_batch: Batch,
        mut next_batch: impl FnMut() -> Result<Batch, E>,
    ) -> Result<Published, E> {
        let mut batch = first_batch;
        loop {
            let following = next_batch()?;
            if following.is_empty() {
                break;
            }
            let saved = self.write(&[run_lock(staged.row.uuid)], |db| staged.apply(db, &batch)?.save(db))?;
            staged.key = Some(saved.key);
            staged.row = saved.row;
            batch = following;
        }
        Ok(self.write(&claim.lookup_locks(), |db| publish(db, context, claim, staged, &batch))?)
    }

    /// A failure here does not fail the import, since upkeep purges the rows later.
    fn purge_obsolete(&self, key: Option<RunKey>) {
        if let Some(key) = key
            && let Err(error) = self.purge(key)
        {
            tracing::debug!(%error, "hidden rows are left for upkeep to purge");
        }
    }
}

impl StagedRun {
    fn apply<'a>(&self, db: &mut dyn Driver, batch: &'a Batch) -> Result<PendingAppend<'a>> {
        if let Some(key) = self.key
            && purge::is_purged(db, key)?
        {
            return Err(Error::ImportPurged);
        }
        let mut row = self.row.clone();
        row.heard_at = db.now()?;
        let stored = self.key.map(|key| StoredRun {
            key,
            row: self.row.clone(),
        });
        match PendingAppend::new(db, stored, row, batch) {
            // A file cannot be asked to send the missing events, as a callback can.
            Err(Error::Gap { .. }) => Err(Error::BadEvent {
                line: 1,
                reason: EventOrderError::MissingStart,
            }),
            other => other,
        }
    }
}

/// A new version of a run was first heard of when the old one was. An undated log that has grown has a later file time,
/// but its run started no later than it did before.
fn keep_earlier_dates(first_batch: &mut Batch, previous: &RunRow, claim: &Claim) {
    let Some(start) = first_batch.run_start_mut() else {
        return;
    };
    start.received_at = Some(previous.received_at);
    // If the log has a clock without a date, the run's start must stay in step with its other times.
    if matches!(start.time_source, Some(TimeSource::File | TimeSource::Import)) && claim.printed_start().is_none() {
        start.at = Some(previous.started_at);
        start.time_source = Some(previous.time_source);
    }
}

/// Adds the last batch to the staged run and gives it an id, which makes it visible, in place of any older version.
fn publish(
    db: &mut dyn Driver,
    context: &mut ImportContext,
    claim: &Claim,
    staged: &StagedRun,
    last_batch: &Batch,
) -> Result<Published> {
    let uuid = match context.plan(db, claim)? {
        Plan::Create => match claim.uuid {
            Some(claimed) => context.lookup(db).own_uuid(claimed)?,
            None => staged.row.uuid,
        },
        Plan::Restore(identity) => identity.uuid,
        Plan::Replace(previous) => previous.row.uuid,
        Plan::Keep(found, _) | Plan::SkipDeleted(found) => found.identity.uuid,
    };
    db.lock(&[run_lock(staged.row.uuid), run_lock(uuid)])?;

    // The plan is made again under the locks, since another process may have stored the run meanwhile.
    let plan = context.plan(db, claim)?;
    let known_id = match plan {
        Plan::Keep(found, run) => {
            context.pass_over(&found, claim);
            return Ok(Published {
                result: ImportResult::unchanged(*run),
                obsolete: staged.key,
            });
        }
        Plan::SkipDeleted(found) => {
            context.pass_over(&found, claim);
            return Ok(Published {
                result: ImportResult::Deleted,
                obsolete: staged.key,
            });
        }
        Plan::Create => None,
        Plan::Restore(ref identity) => Some(identity.id),
        Plan::Replace(ref previous) => previous.row.id,
    };
    let mut pending = staged.apply(db, last_batch)?;

    match &plan {
        Plan::Restore(identity) => {
            pending.run.team = identity.team.clone();
            db.execute("DELETE FROM deleted_runs WHERE uuid = ?1", &values![uuid])?;
        }
        Plan::Replace(previous) => pending.run.team = previous.row.team.clone(),
        _ => {}
    }

    let identity = IdentityRow::new(uuid, pending.run.team.clone(), claim.fingerprint.as_ref());
    let mut same_text_as = None;
    if let Some(id) = known_id {
        identity.update(db, id)?;
        pending.run.id = Some(id);
    } else {
        if !context.as_new {
            same_text_as = claim.find_run_with_same_text(&mut context.lookup(db), &context.matched)?;
        }
        pending.run.id = Some(identity.insert(db)?);
    }
    pending.run.uuid = uuid;
    describe_as_imported(&mut pending.run, context, claim);

    let mut outcome = Outcome::Created;
    let mut obsolete = None;
    let mut changes = RunChanges::default();
    if let Plan::Replace(previous) = &plan {
        outcome = Outcome::Updated;
        obsolete = Some(previous.key);
        remove::hide_run(db, previous, &mut changes)?;
        inherit(&mut pending.run, previous.row.clone(), context);
    }

    let saved = pending.save(db)?;
    save_labels(db, &saved)?;
    if saved.row.team != staged.row.team || saved.row.ordered_at() != staged.row.ordered_at() {
        copy_to_hosts(db, &saved)?;
    }
    record_in_audit_trail(db, context, &plan, &saved.row)?;
    changes.add(&saved);
    changes.apply(db)?;

    // No later run of the input may be matched with this one.
    match outcome {
        Outcome::Created => context.matched.add_created(saved.row.visible_id()),
        Outcome::Updated | Outcome::Unchanged => context.matched.add_existing(saved.row.visible_id()),
    }
    let result = ImportResult::Run {
        run: Box::new(saved.row.into_run()),
        outcome,
        same_text_as,
    };
    Ok(Published { result, obsolete })
}

/// A new run says for itself who sent it, so only what changes an earlier decision is recorded.
fn record_in_audit_trail(db: &mut dyn Driver, context: &ImportContext, plan: &Plan, run: &RunRow) -> Result<()> {
    let action = match plan {
        Plan::Restore(_) => AuditAction::ForceImport,
        // The values before are the very secrets that were masked.
        Plan::Replace(_) if context.is_rebuilding => AuditAction::Redact,
        Plan::Replace(previous) => return audit::record_edits(db, &context.who, &previous.row, run),
        Plan::Create | Plan::Keep(..) | Plan::SkipDeleted(_) => return Ok(()),
    };
    let act = audit::act_on_run(action, run).after(audit::summary_of(run));
    audit::record_for_run(db, &context.who, run, act)
}

/// Sets what comes from the claim and from the user's options, and not from the run's events.
fn describe_as_imported(run: &mut RunRow, context: &ImportContext, claim: &Claim) {
    run.submitted_by = context.submitted_by.clone();
    run.is_stand_in = claim.is_stand_in;
    run.acked_seq = claim.covers;
    if let Some(name) = &context.name {
        run.metadata.name = Some(name.clone());
    }
    run.metadata.add_labels(context.labels.clone());
}

/// Carries over what a new version of a run keeps from the one that it replaces.
fn inherit(run: &mut RunRow, previous: RunRow, context: &ImportContext) {
    // Events do not show whether a run without an end is still running.
    if context.is_rebuilding {
        // A rebuilt run already has its name and labels, which may have been masked since.
        run.status = previous.status;
    } else {
        run.metadata.inherit_naming(previous.metadata);
    }
}
