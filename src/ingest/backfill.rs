//! Takes the runs found in one file into the store.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Result};
use crate::event_io::NumberedEvent;
use crate::import::{self, FoundRun, Setting, Unread};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::status::Outcome;
use crate::redact::Redactor;
use crate::store::{Batch, Claim, ImportContext, ImportResult, Location, Store};

const RUNS_AHEAD: usize = 4;
const PARTS_AHEAD: usize = 3;

pub type BackfillError = import::Error<Error>;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportedRun {
    /// In a dry run, `id` is 0 for a run that is not stored.
    #[serde(flatten)]
    pub run: Run,
    pub outcome: Outcome,
    /// Another run with the same undated text. Only the user knows whether they are one.
    #[schema(value_type = Option<i64>)]
    pub same_text_as: Option<RunId>,
    pub unread: Unread,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct ImportSummary {
    /// Runs that were passed over because they have been deleted.
    pub deleted: u64,
    /// Forms of Ansible output that were seen and cannot be read.
    pub unsupported: Vec<String>,
}

pub struct Backfill {
    pub setting: Setting,
    pub admission: ImportContext,
    pub is_dry_run: bool,
}

impl Backfill {
    pub fn run(
        mut self,
        store: &Store,
        redactor: &Redactor,
        input: impl Read + Send,
        mut report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> std::result::Result<ImportSummary, BackfillError> {
        let rehearsal = self.is_dry_run.then(Rehearsal::new).transpose()?;
        if rehearsal.is_none() {
            store
                .purge_abandoned_runs()
                .map_err(|error| BackfillError::Sink(error.into()))?;
        }
        // In a log that was imported before, one known run follows another, and readying them would be wasted.
        let (mut deleted, is_new) = (0, AtomicBool::new(true));
        let take = |Readied {
                        mut found,
                        claim,
                        mut first_parts,
                    }| {
            let masked_part = || {
                first_parts
                    .pop_front()
                    .map_or_else(|| Ok(masked(redactor, found.next_part()?)), Ok)
            };
            let admitted = match &rehearsal {
                Some(rehearsal) => rehearsal.import_run(store, &mut self.admission, &claim, masked_part)?,
                None => store.import_run(&mut self.admission, &claim, masked_part)?,
            };
            is_new.store(
                !matches!(
                    admitted,
                    ImportResult::Deleted
                        | ImportResult::Run {
                            outcome: Outcome::Unchanged,
                            ..
                        }
                ),
                Relaxed,
            );
            match admitted {
                ImportResult::Run { run, outcome, twin } => {
                    found
                        .unread
                        .lines
                        .iter_mut()
                        .for_each(|line| line.text = redactor.text(&line.text).into_owned());
                    report(ImportedRun {
                        run: *run,
                        outcome,
                        same_text_as: twin,
                        unread: found.unread,
                    })?;
                }
                ImportResult::Deleted => deleted += 1,
            }
            Ok(())
        };
        let unsupported = read_ahead(input, &self.setting, redactor, &is_new, take)?;
        Ok(ImportSummary {
            deleted,
            unsupported: unsupported.into_iter().map(str::to_owned).collect(),
        })
    }
}

pub(super) fn masked(redactor: &Redactor, mut events: Vec<NumberedEvent>) -> Batch {
    redactor.events(&mut events);
    Batch::of(events)
}

/// A run that is ready for the writer, unless it is a long one.
struct Readied {
    found: FoundRun,
    claim: Claim,
    first_parts: VecDeque<Batch>,
}

/// Reads and readies runs on a thread of its own, which is about half of the work.
fn read_ahead(
    input: impl Read + Send,
    setting: &Setting,
    redactor: &Redactor,
    is_wanted: &AtomicBool,
    take: impl FnMut(Readied) -> Result<()>,
) -> std::result::Result<Vec<&'static str>, BackfillError> {
    let (sender, runs) = mpsc::sync_channel(RUNS_AHEAD);
    let mut pass_on = move |mut found: FoundRun| {
        let claim = found
            .start
            .as_ref()
            .map(|start| Claim::of(start, found.last_seq))
            .unwrap_or_default();
        let ahead = if is_wanted.load(Relaxed) { PARTS_AHEAD } else { 0 };
        let first_parts = (0..ahead).map(|_| found.next_part().map(|part| masked(redactor, part)));
        let first_parts = first_parts.collect::<std::result::Result<_, _>>()?;
        sender
            .send(Readied {
                found,
                claim,
                first_parts,
            })
            .map_err(|_| Error::StoringStopped)
    };
    std::thread::scope(|scope| {
        let reading = scope.spawn(move || import::read(input, setting, &mut pass_on));
        runs.into_iter().try_for_each(take).map_err(BackfillError::Sink)?;
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A dry run builds each run in a scratch database, so that what it reports comes from the one write path.
struct Rehearsal {
    scratch: Store,
    _folder: tempfile::TempDir,
}

impl Rehearsal {
    fn new() -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self {
            scratch: Store::new(Location::Sqlite(folder.path().join("scratch.db"))),
            _folder: folder,
        })
    }

    fn import_run(
        &self,
        store: &Store,
        admission: &mut ImportContext,
        claim: &Claim,
        events: impl FnMut() -> Result<Batch>,
    ) -> Result<ImportResult> {
        let Some((outcome, id)) = store.preview_import(admission, claim)? else {
            return Ok(ImportResult::Deleted);
        };
        let stored = id
            .map(|id| store.reader()?.run(RunRef::Id(id)))
            .transpose()?
            .map(|detail| detail.run);
        if outcome == Outcome::Unchanged {
            return Ok(stored.map_or(ImportResult::Deleted, |run| ImportResult::Run {
                run: Box::new(run),
                outcome,
                twin: None,
            }));
        }
        let mut naming = ImportContext::new(admission.name.clone(), admission.labels.clone(), false);
        let built = self.scratch.import_run(&mut naming, &Claim::default(), events)?;
        let ImportResult::Run { mut run, .. } = built else {
            return Ok(built);
        };
        self.scratch.delete(RunRef::Id(run.id))?;
        (run.id, run.uuid) = stored.map_or((RunId::NONE, claim.uuid.unwrap_or_default()), |stored| {
            (stored.id, stored.uuid)
        });
        Ok(ImportResult::Run {
            run,
            outcome,
            twin: None,
        })
    }
}
