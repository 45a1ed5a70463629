//! Stores a whole imported run, or finds that it is already there.
//!
//! The run is built under a hidden row in short transactions, and the last of them shows it in place of any older
//! version. So a reader sees one version or the other, and a killed import leaves only hidden rows for the sweep.

use uuid::Uuid;

use super::append::Appended;
use super::identity::{self, Claim, Identity, Taken};
use super::run_row::RunRow;
use super::{Batch, Error, Result, Store, remove, run_lock};
use crate::db::{self, Driver, values};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::{Outcome, RunStatus, TimeSource};

/// What lasts across the runs of one input.
#[derive(Default)]
pub struct ImportContext {
    pub name: Option<String>,
    pub labels: Vec<String>,
    /// Brings back runs that were deleted.
    pub force: bool,
    /// The events are a stored run's own, and replace it unless it has moved on.
    is_rebuilding: bool,
    taken: Taken,
}

pub enum ImportResult {
    /// `twin` is another run with the same undated text.
    Run {
        run: Box<Run>,
        outcome: Outcome,
        twin: Option<RunId>,
    },
    Deleted,
}

enum Plan {
    Create,
    /// The stored run is `None` if it was deleted.
    Replace(Identity, Option<RunRow>),
    Keep(RunRow),
    /// The id of a tombstone.
    PassOver(RunId),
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
        let Some(identity) = claim.find(db, &self.taken)? else {
            return Ok(Plan::Create);
        };
        let Some(stored) = RunRow::by_id(db, identity.id)? else {
            return Ok(if self.force {
                Plan::Replace(identity, None)
            } else {
                Plan::PassOver(identity.id)
            });
        };
        let is_better = match (&claim.fingerprint, &identity.fingerprint) {
            _ if self.is_rebuilding => claim.covers == stored.acked_seq,
            (Some(new), Some(old)) => new.agrees_with(old) && new.supersedes(old),
            (None, _) if stored.stand_in => true,
            // A run that has ended is the record of what happened, whatever a later file claims.
            (None, None) => stored.ending.is_none() && claim.covers > stored.acked_seq,
            _ => false,
        };
        Ok(if is_better {
            Plan::Replace(identity, Some(stored))
        } else {
            Plan::Keep(stored)
        })
    }

    fn passed_over(&mut self, id: RunId) -> ImportResult {
        self.taken.add(id, false);
        ImportResult::Deleted
    }

    fn admitted(&mut self, run: RunRow, outcome: Outcome, twin: Option<RunId>) -> ImportResult {
        self.taken.add(run.public_id(), outcome == Outcome::Created);
        ImportResult::Run {
            run: Box::new(run.into_run()),
            outcome,
            twin,
        }
    }
}

impl Store {
    /// `events` gives the run's events a part at a time, then an empty part. It is not called for a known run.
    pub fn import_run<E: From<Error>>(
        &self,
        admission: &mut ImportContext,
        claim: &Claim,
        mut events: impl FnMut() -> std::result::Result<Batch, E>,
    ) -> std::result::Result<ImportResult, E> {
        let previous = match admission.plan(&mut *self.reader()?.db, claim)? {
            Plan::Keep(run) => return Ok(admission.admitted(run, Outcome::Unchanged, None)),
            Plan::PassOver(id) => return Ok(admission.passed_over(id)),
            Plan::Create => None,
            Plan::Replace(_, stored) => stored,
        };
        let mut first_part = events()?;
        keep_earlier_date(&mut first_part, previous.as_ref());
        // The hidden row has a uuid of its own, and so a lock of its own.
        let mut run = RunRow::new(Uuid::new_v4(), RunStatus::Incomplete, self.now()?);
        let mut obsolete = None;
        let admitted = self.stage(&mut run, first_part, events).and_then(|last_batch| {
            self.write(&claim.lookup_locks(), |db| {
                publish(db, admission, claim, run.clone(), &last_batch, &mut obsolete)
            })
            .map_err(E::from)
        });
        if admitted.is_err() {
            obsolete = Some(run.key).filter(|_| run.is_saved());
        }
        if let Some(Err(error)) = obsolete.map(|key| self.purge(key)) {
            tracing::debug!(%error, "hidden rows are left for the next sweep");
        }
        admitted
    }

    /// Writes all parts but the last, which is returned: a small run then needs only one transaction.
    fn stage<E: From<Error>>(
        &self,
        run: &mut RunRow,
        mut batch: Batch,
        mut events: impl FnMut() -> std::result::Result<Batch, E>,
    ) -> std::result::Result<Batch, E> {
        loop {
            let next = events()?;
            if next.is_empty() {
                return Ok(batch);
            }
            *run = self.write(&[run_lock(run.uuid)], |db| extend(db, run.clone(), &batch)?.write(db))?;
            batch = next;
        }
    }

    /// What [`Store::admit`] would do, and the id of the stored run concerned. `None` if it would pass the run over.
    pub fn preview_import(
        &self,
        admission: &mut ImportContext,
        claim: &Claim,
    ) -> Result<Option<(Outcome, Option<RunId>)>> {
        let (outcome, id) = match admission.plan(&mut *self.reader()?.db, claim)? {
            Plan::PassOver(id) => {
                admission.passed_over(id);
                return Ok(None);
            }
            Plan::Create | Plan::Replace(_, None) => (Outcome::Created, None),
            Plan::Replace(identity, Some(_)) => (Outcome::Updated, Some(identity.id)),
            Plan::Keep(run) => (Outcome::Unchanged, run.id),
        };
        id.into_iter().for_each(|id| admission.taken.add(id, false));
        Ok(Some((outcome, id)))
    }

    /// Remembers that a run was deleted elsewhere, unless this database knows the run. Says whether it was new.
    pub fn import_tombstone(&self, uuid: Uuid, claim: &Claim) -> Result<bool> {
        self.write(&[claim.lookup_locks(), vec![run_lock(uuid)]].concat(), |db| {
            let is_new = claim.find(db, &Taken::default())?.is_none();
            if is_new {
                identity::create(db, uuid, claim.fingerprint.as_ref(), true)?;
            }
            Ok(is_new)
        })
    }
}

/// An undated log that has grown has a later file time, but its run started no later than before.
fn keep_earlier_date(first: &mut Batch, previous: Option<&RunRow>) {
    if let (Some(start), Some(previous)) = (first.run_start(), previous)
        && matches!(start.time_source, Some(TimeSource::File | TimeSource::Import))
    {
        (start.at, start.time_source) = (Some(previous.started_at), Some(previous.time_source));
    }
}

fn extend<'a>(db: &mut dyn Driver, mut run: RunRow, batch: &'a Batch) -> Result<Appended<'a>> {
    if run.is_saved()
        && db.value::<Option<i64>>("SELECT heard_at FROM runs WHERE run_key = ?1", &values![run.key])? <= Some(0)
    {
        return Err(db::Error::Unavailable("the import stalled for so long that it was swept away".into()).into());
    }
    run.heard_at = db.now()?;
    Appended::new(db, run, batch).map_err(|error| match error {
        Error::Gap { .. } => Error::BadEvent {
            line: 1,
            reason: "the events do not start at seq 1".into(),
        },
        other => other,
    })
}

/// `obsolete` gets the key of a hidden run that is no longer needed.
fn publish(
    db: &mut dyn Driver,
    admission: &mut ImportContext,
    claim: &Claim,
    staged: RunRow,
    last_batch: &Batch,
    obsolete: &mut Option<i64>,
) -> Result<ImportResult> {
    let known_uuid = claim.find(db, &admission.taken)?.map(|identity| identity.uuid);
    let uuid = known_uuid.or(claim.uuid).unwrap_or(staged.uuid);
    db.lock(&[run_lock(staged.uuid), run_lock(uuid)])?;
    // Planned again under the locks, since another process may have been quicker.
    let plan = admission.plan(db, claim)?;
    *obsolete = Some(staged.key).filter(|_| staged.is_saved());
    let (identity, previous) = match plan {
        Plan::Keep(run) => return Ok(admission.admitted(run, Outcome::Unchanged, None)),
        Plan::PassOver(id) => return Ok(admission.passed_over(id)),
        Plan::Create => (None, None),
        Plan::Replace(identity, previous) => (Some(identity), previous),
    };
    let mut appended = extend(db, staged, last_batch)?;
    let run = &mut appended.run;
    let mut twin = None;
    run.id = Some(match identity {
        Some(Identity { id, .. }) => identity::renew(db, id, claim.fingerprint.as_ref()).map(|()| id)?,
        None => {
            twin = claim.twin(db, &admission.taken)?;
            identity::create(db, uuid, claim.fingerprint.as_ref(), false)?
        }
    });
    (run.uuid, run.stand_in, run.acked_seq) = (uuid, claim.is_stand_in, claim.covers);
    run.metadata.name = admission.name.clone().or(run.metadata.name.take());
    run.metadata.add_labels(admission.labels.clone());
    *obsolete = previous.as_ref().map(|previous| previous.key);
    let outcome = if previous.is_some() {
        Outcome::Updated
    } else {
        Outcome::Created
    };
    if let Some(previous) = previous {
        remove::hide(db, previous.key)?;
        if admission.is_rebuilding {
            run.status = previous.status;
        }
        run.metadata.inherit_naming(previous.metadata);
    }
    let run = appended.write(db)?;
    run.save_labels(db)?;
    Ok(admission.admitted(run, outcome, twin))
}
