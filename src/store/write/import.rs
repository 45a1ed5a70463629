//! Stores a whole imported run, or finds that it is already there.
//!
//! The run is built as a hidden run, in short transactions, and the last of them publishes it in place of any older
//! version. So a reader sees one version or the other, and a killed import leaves only hidden rows for upkeep to purge.

use uuid::Uuid;

use super::append::PendingAppend;
use super::batch::Batch;
use super::failures::RunChanges;
use super::identity::{Claim, MatchedRuns};
use super::{remove, run_lock, save_labels};
use crate::db::Driver;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::{Outcome, RunStatus, TimeSource};
use crate::store::Store;
use crate::store::error::{Error, EventOrderError, Result};
use crate::store::rows::columns::RunKey;
use crate::store::rows::identity::{Identity, IdentityRow};
use crate::store::rows::run::{RunRow, StoredRun};

/// The options for the runs of one input, and what has been learnt from its earlier runs.
#[derive(Default)]
pub struct ImportContext {
    pub name: Option<String>,
    pub labels: Vec<String>,
    /// Whether to bring back runs that were deleted.
    pub force: bool,
    /// Whether the events were replayed from the stored run itself, in order to replace it.
    is_rebuilding: bool,
    matched: MatchedRuns,
}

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

/// What to do with an arriving run, given what is stored.
enum Plan {
    Create,
    /// Brings back the deleted run that has this id.
    Restore(RunId),
    Replace(StoredRun),
    Keep(RunRow),
    SkipDeleted(RunId),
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

impl ImportContext {
    pub fn new(name: Option<String>, labels: Vec<String>, force: bool) -> Self {
        Self {
            name,
            labels,
            force,
            ..Self::default()
        }
    }

    pub fn rebuilding() -> Self {
        Self {
            is_rebuilding: true,
            ..Self::default()
        }
    }

    fn plan(&self, db: &mut dyn Driver, claim: &Claim) -> Result<Plan> {
        let Some(identity) = claim.find(db, &self.matched)? else {
            return Ok(Plan::Create);
        };
        let plan = match StoredRun::by_id(db, identity.id)? {
            Some(stored) if self.should_replace(&stored.row, &identity, claim) => Plan::Replace(stored),
            Some(stored) => Plan::Keep(stored.row),
            None if self.force => Plan::Restore(identity.id),
            None => Plan::SkipDeleted(identity.id),
        };
        Ok(plan)
    }

    /// Whether the arriving version of a run is better than the stored one.
    fn should_replace(&self, stored: &RunRow, identity: &Identity, claim: &Claim) -> bool {
        if self.is_rebuilding {
            // If the run has got more events since it was replayed, replacing it would lose them.
            return claim.covers == stored.acked_seq;
        }
        match (&claim.fingerprint, &identity.fingerprint) {
            (Some(arriving), Some(old)) => arriving.agrees_with(old) && arriving.supersedes(old),
            // Text never replaces a recorded run.
            (Some(_), None) => false,
            (None, Some(_)) => stored.is_stand_in,
            // A recorded run that has ended is the record of what happened, whatever a later file claims.
            (None, None) => stored.is_stand_in || (stored.ending.is_none() && claim.covers > stored.acked_seq),
        }
    }

    fn skip_deleted(&mut self, id: RunId) -> ImportResult {
        self.matched.add_existing(id);
        ImportResult::Deleted
    }

    fn keep(&mut self, run: RunRow) -> ImportResult {
        self.record(run, Outcome::Unchanged, None)
    }

    /// Notes which stored run the arriving one is, so that no later run of the input is matched with it.
    fn record(&mut self, run: RunRow, outcome: Outcome, same_text_as: Option<RunId>) -> ImportResult {
        match outcome {
            Outcome::Created => self.matched.add_created(run.visible_id()),
            Outcome::Updated | Outcome::Unchanged => self.matched.add_existing(run.visible_id()),
        }
        ImportResult::Run {
            run: Box::new(run.into_run()),
            outcome,
            same_text_as,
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
        mut next_batch: impl FnMut() -> Result<Batch, E>,
    ) -> Result<ImportResult, E> {
        let previous = match self.plan_import(context, claim)? {
            Plan::Keep(run) => return Ok(self.with_no_host_warning(context.keep(run))?),
            Plan::SkipDeleted(id) => return Ok(context.skip_deleted(id)),
            Plan::Create | Plan::Restore(_) => None,
            Plan::Replace(stored) => Some(stored.row),
        };
        let mut first_batch = next_batch()?;
        if let Some(previous) = &previous {
            keep_earlier_dates(&mut first_batch, previous);
        }

        // The staged run has a uuid of its own, so that building it does not hold the lock of the run that it replaces.
        let mut staged = StagedRun {
            key: None,
            row: RunRow::new(Uuid::new_v4(), RunStatus::Incomplete, self.now()?),
        };
        match self.stage_and_publish(context, claim, &mut staged, first_batch, next_batch) {
            Ok(published) => {
                self.purge_obsolete(published.obsolete);
                Ok(self.with_no_host_warning(published.result)?)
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
            Plan::Keep(run) => {
                context.matched.add_existing(run.visible_id());
                Ok(ImportPreview::Keep(run.visible_id()))
            }
            Plan::SkipDeleted(id) => {
                context.matched.add_existing(id);
                Ok(ImportPreview::SkipDeleted)
            }
        }
    }

    /// Stores the tombstone of a run that was deleted in another database, unless this one knows the run. Says whether
    /// it was stored.
    pub fn import_tombstone(&self, uuid: Uuid, claim: &Claim) -> Result<bool> {
        let mut locks = claim.lookup_locks();
        locks.push(run_lock(uuid));
        self.write(&locks, |db| {
            if claim.find(db, &MatchedRuns::default())?.is_some() {
                return Ok(false);
            }
            IdentityRow::new(uuid, claim.fingerprint.as_ref())
                .into_tombstone()
                .insert(db)?;
            Ok(true)
        })
    }

    fn with_no_host_warning(&self, mut result: ImportResult) -> Result<ImportResult> {
        if let ImportResult::Run { run, .. } = &mut result
            && run.ran_on_no_host
        {
            self.reader()?.add_no_host_warning(run)?;
        }
        Ok(result)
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
            && remove::is_purged(db, key)?
        {
            return Err(Error::ImportPurged);
        }
        let mut row = self.row.clone();
        row.heard_at = db.now()?;
        match PendingAppend::new(db, self.key, row, batch) {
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
fn keep_earlier_dates(first_batch: &mut Batch, previous: &RunRow) {
    let Some(start) = first_batch.run_start_mut() else {
        return;
    };
    start.received_at = Some(previous.received_at);
    if matches!(start.time_source, Some(TimeSource::File | TimeSource::Import)) {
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
    let uuid = match claim.find(db, &context.matched)? {
        Some(identity) => identity.uuid,
        None => claim.uuid.unwrap_or(staged.row.uuid),
    };
    db.lock(&[run_lock(staged.row.uuid), run_lock(uuid)])?;

    // The plan is made again under the locks, since another process may have stored the run meanwhile.
    let plan = context.plan(db, claim)?;
    let known_id = match plan {
        Plan::Keep(run) => {
            return Ok(Published {
                result: context.keep(run),
                obsolete: staged.key,
            });
        }
        Plan::SkipDeleted(id) => {
            return Ok(Published {
                result: context.skip_deleted(id),
                obsolete: staged.key,
            });
        }
        Plan::Create => None,
        Plan::Restore(id) => Some(id),
        Plan::Replace(ref previous) => previous.row.id,
    };
    let mut pending = staged.apply(db, last_batch)?;

    let identity = IdentityRow::new(uuid, claim.fingerprint.as_ref());
    let mut same_text_as = None;
    if let Some(id) = known_id {
        identity.update(db, id)?;
        pending.run.id = Some(id);
    } else {
        same_text_as = claim.find_run_with_same_text(db, &context.matched)?;
        pending.run.id = Some(identity.insert(db)?);
    }
    pending.run.uuid = uuid;
    describe_as_imported(&mut pending.run, context, claim);

    let mut outcome = Outcome::Created;
    let mut obsolete = None;
    let mut changes = RunChanges::default();
    if let Plan::Replace(previous) = plan {
        outcome = Outcome::Updated;
        obsolete = Some(previous.key);
        remove::hide_run(db, &previous, &mut changes)?;
        inherit(&mut pending.run, previous.row, context);
    }

    let saved = pending.save(db)?;
    save_labels(db, &saved)?;
    changes.add(&saved);
    changes.apply(db)?;
    Ok(Published {
        result: context.record(saved.row, outcome, same_text_as),
        obsolete,
    })
}

/// Sets what comes from the claim and from the user's options, and not from the run's events.
fn describe_as_imported(run: &mut RunRow, context: &ImportContext, claim: &Claim) {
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
