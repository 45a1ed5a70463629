//! Applies today's masking to stored runs. A run that has something to mask is rebuilt and swapped in, as by an import.

use super::{Error, Result};
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::model::status::Outcome;
use crate::redact::Redactor;
use crate::store::{self, ImportContext, ImportResult, Store};

use super::backfill::masked;
use super::copy::{next_part, replayed};

/// A run that is being recorded changes under the rebuilding, which then starts again.
const ATTEMPTS: usize = 5;

#[derive(Default)]
pub struct RewriteSummary {
    pub masked: u64,
    /// Runs that would not hold still.
    pub busy: Vec<RunId>,
}

/// `advance` is called after each run or tombstone.
pub fn rewrite(store: &Store, redactor: &Redactor, mut advance: impl FnMut()) -> Result<RewriteSummary> {
    let mut rewritten = RewriteSummary::default();
    store.each_identity(|identity| {
        let mut attempts = (0..ATTEMPTS).map(|_| rewrite_run(store, redactor, RunRef::Id(identity.id)));
        match attempts.find(|attempt| !matches!(attempt, Ok(Some(Outcome::Unchanged)))) {
            None => rewritten.busy.push(identity.id),
            Some(Ok(outcome)) => rewritten.masked += u64::from(outcome.is_some()),
            Some(Err(Error::Store(store::Error::Deleted(_)))) => {}
            Some(Err(error)) => return Err(error),
        }
        advance();
        Ok(())
    })?;
    Ok(rewritten)
}

/// `None` if there is nothing to mask.
fn rewrite_run(store: &Store, redactor: &Redactor, run: RunRef) -> Result<Option<Outcome>> {
    let mut source = store.reader()?;
    let mut events = replayed(&mut source, run)?;
    loop {
        match next_part(&mut events)?.as_mut_slice() {
            [] => return Ok(None),
            part => {
                if redactor.events(part) {
                    break;
                }
            }
        }
    }
    let (claim, mut events) = (source.claim(run)?, replayed(&mut source, run)?);
    drop(source);
    let masked_part = || next_part(&mut events).map(|part| masked(redactor, part));
    Ok(
        match store.import_run(&mut ImportContext::rebuilding(), &claim, masked_part)? {
            ImportResult::Run { outcome, .. } => Some(outcome),
            ImportResult::Deleted => None,
        },
    )
}
