//! Applies the current masking rules to the runs that are already stored.
//!
//! A run that has something to mask is built again and swapped in, just as an import replaces a run.

use super::error::{Error, Result};
use super::parts::ReplayedRun;
use crate::model::access::{Visibility, Who};
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::model::status::Outcome;
use crate::redact::Redactor;
use crate::store::{self, Batch, ImportContext, ImportResult, Store};

/// A run that is still being recorded may grow while it is rebuilt, and the work must then start again.
const MAX_ATTEMPTS: usize = 5;

#[derive(Default)]
pub struct RewriteSummary {
    /// How many runs had secrets masked.
    pub masked: u64,
    /// The runs that grew during every attempt, and so were not masked.
    pub busy: Vec<RunId>,
}

enum RewriteOutcome {
    Masked,
    /// The run has no unmasked secrets, or has been deleted.
    NothingToMask,
    /// The run grew while it was rebuilt, so the rebuilt version was thrown away.
    Busy,
}

/// Masks every stored run. `on_progress` is called after each run, and after the tombstone of each deleted one.
pub fn rewrite(who: &Who, store: &Store, redactor: &Redactor, mut on_progress: impl FnMut()) -> Result<RewriteSummary> {
    let mut summary = RewriteSummary::default();
    store.each_identity(|identity| -> Result<()> {
        match rewrite_with_retries(who, store, redactor, RunRef::Id(identity.id))? {
            RewriteOutcome::Masked => summary.masked += 1,
            RewriteOutcome::NothingToMask => {}
            RewriteOutcome::Busy => summary.busy.push(identity.id),
        }
        on_progress();
        Ok(())
    })?;

    // The patterns are left out, since they may spell the secrets.
    let outcome = serde_json::json!({"masked_runs": summary.masked});
    store.mask_audit_trail(who, outcome, |text| redactor.mask_text(text).into_owned())?;
    Ok(summary)
}

fn rewrite_with_retries(who: &Who, store: &Store, redactor: &Redactor, run: RunRef) -> Result<RewriteOutcome> {
    for _ in 0..MAX_ATTEMPTS {
        match rewrite_run(who, store, redactor, run) {
            Ok(RewriteOutcome::Busy) => continue,
            Err(Error::Store(store::Error::Deleted(_))) => return Ok(RewriteOutcome::NothingToMask),
            other => return other,
        }
    }
    Ok(RewriteOutcome::Busy)
}

fn rewrite_run(who: &Who, store: &Store, redactor: &Redactor, run: RunRef) -> Result<RewriteOutcome> {
    let mut reader = store.reader(Visibility::Everything)?;
    if !has_unmasked_secrets(ReplayedRun::read(&mut reader, run)?, redactor)? {
        return Ok(RewriteOutcome::NothingToMask);
    }

    let claim = reader.claim(run)?;
    let mut context = ImportContext::rebuilding(who.clone(), &reader.run(run)?.run);
    let mut replayed = ReplayedRun::read(&mut reader, run)?;
    // The reader's transaction must not stay open while the run is written.
    drop(reader);

    let next_batch = || -> Result<_> {
        let mut part = replayed.next_part()?;
        redactor.mask_events(&mut part);
        Ok(Batch::of(part))
    };
    let imported = store.import_run(&mut context, &claim, next_batch)?;
    let ImportResult::Run { outcome, .. } = imported else {
        return Ok(RewriteOutcome::NothingToMask);
    };
    match outcome {
        Outcome::Created | Outcome::Updated => Ok(RewriteOutcome::Masked),
        // The store keeps its own version if that has gained events since the claim was read.
        Outcome::Unchanged => Ok(RewriteOutcome::Busy),
    }
}

fn has_unmasked_secrets(mut run: ReplayedRun, redactor: &Redactor) -> Result<bool> {
    loop {
        let mut part = run.next_part()?;
        if part.is_empty() {
            return Ok(false);
        }
        let has_masked = redactor.mask_events(&mut part);
        if has_masked {
            return Ok(true);
        }
    }
}
