//! Copies a history run by run. Each run arrives as an import does, so copying again doubles nothing.

use std::io::{BufReader, BufWriter};

use tempfile::SpooledTempFile;

use super::{Error, Result};
use crate::event_io::{EventReader, NumberedEvent};
use crate::model::limits::PART_BYTES;
use crate::model::objects::RunRef;
use crate::model::status::Outcome;
use crate::store::{self, Batch, Claim, Identity, ImportContext, ImportResult, Reader, Store};

#[derive(Default)]
pub struct CopySummary {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// Runs that the target has deleted, and does not take back.
    pub passed_over: u64,
    pub tombstones: u64,
}

/// `advance` is called after each run or tombstone.
pub fn copy(from: &Store, to: &Store, mut advance: impl FnMut()) -> Result<CopySummary> {
    to.purge_abandoned_runs()?;
    let mut copied = CopySummary::default();
    from.each_identity(
        |Identity {
             id,
             uuid,
             is_deleted,
             fingerprint,
         }| {
            if is_deleted {
                let claim = Claim {
                    uuid: Some(uuid),
                    fingerprint,
                    ..Claim::default()
                };
                copied.tombstones += u64::from(to.import_tombstone(uuid, &claim)?);
            } else {
                match copy_run(from, to, RunRef::Id(id)) {
                    Ok(ImportResult::Run {
                        outcome: Outcome::Created,
                        ..
                    }) => copied.created += 1,
                    Ok(ImportResult::Run {
                        outcome: Outcome::Updated,
                        ..
                    }) => copied.updated += 1,
                    Ok(ImportResult::Run {
                        outcome: Outcome::Unchanged,
                        ..
                    }) => copied.unchanged += 1,
                    // The second was deleted at the source a moment ago.
                    Ok(ImportResult::Deleted) | Err(Error::Store(store::Error::Deleted(_))) => copied.passed_over += 1,
                    Err(error) => return Err(error),
                }
            }
            advance();
            Ok(())
        },
    )?;
    Ok(copied)
}

fn copy_run(from: &Store, to: &Store, run: RunRef) -> Result<ImportResult> {
    // One view gives both the claim and the events, so they agree even while the run goes on.
    let mut source = from.reader()?;
    let claim = source.claim(run)?;
    let mut events = None;
    to.import_run(&mut ImportContext::default(), &claim, || match &mut events {
        Some(events) => next_part(events).map(Batch::of),
        None => next_part(events.insert(replayed(&mut source, run)?)).map(Batch::of),
    })
}

type Replayed = EventReader<BufReader<SpooledTempFile>>;

pub(super) fn replayed(source: &mut Reader, run: RunRef) -> Result<Replayed> {
    let mut spool = BufWriter::new(SpooledTempFile::new(2 * PART_BYTES));
    source.replay(run, &mut spool)?;
    Ok(EventReader::rewound(spool)?)
}

pub(super) fn next_part(events: &mut Replayed) -> Result<Vec<NumberedEvent>> {
    Ok(events.read(PART_BYTES)?)
}
