//! Finds what an import would do with a run, without changing the store.
//!
//! The run is built in a scratch database, so that what a dry run reports comes from the same code as a real import.

use std::io;

use tempfile::TempDir;

use super::error::Result;
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::status::Outcome;
use crate::store::{Batch, Claim, ImportContext, ImportResult, Location, Store};

pub struct DryRun {
    scratch: Store,
    /// This is declared last, so that the folder is deleted only after the database in it is closed.
    _folder: TempDir,
}

impl DryRun {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let scratch = Store::new(Location::Sqlite(folder.path().join("scratch.db")));
        Ok(Self {
            scratch,
            _folder: folder,
        })
    }

    /// Returns what [`Store::import_run`] would return for `store`, which is only read.
    pub fn import_run(
        &self,
        store: &Store,
        context: &mut ImportContext,
        claim: &Claim,
        next_batch: impl FnMut() -> Result<Batch>,
    ) -> Result<ImportResult> {
        let Some((outcome, stored_id)) = store.preview_import(context, claim)? else {
            return Ok(ImportResult::Deleted);
        };
        let stored = match stored_id {
            Some(id) => Some(store.reader()?.run(RunRef::Id(id))?.run),
            None => None,
        };

        let run = if outcome == Outcome::Unchanged {
            stored
        } else {
            let built = self.build_run(context, next_batch)?;
            built.map(|built| with_real_identity(built, stored.as_ref(), claim))
        };
        let Some(run) = run else {
            return Ok(ImportResult::Deleted);
        };
        Ok(ImportResult::Run {
            run: Box::new(run),
            outcome,
            twin: None,
        })
    }

    /// Stores the run in the scratch database to learn its status and counts, and deletes it there again.
    fn build_run(&self, context: &ImportContext, next_batch: impl FnMut() -> Result<Batch>) -> Result<Option<Run>> {
        let force = false;
        let mut scratch_context = ImportContext::new(context.name.clone(), context.labels.clone(), force);
        let imported = self
            .scratch
            .import_run(&mut scratch_context, &Claim::default(), next_batch)?;
        let ImportResult::Run { run, .. } = imported else {
            return Ok(None);
        };

        self.scratch.delete(RunRef::Id(run.id))?;
        Ok(Some(*run))
    }
}

/// Replaces the id and uuid from the scratch database with those of the stored run. A new run has no id yet.
fn with_real_identity(mut run: Run, stored: Option<&Run>, claim: &Claim) -> Run {
    if let Some(stored) = stored {
        run.id = stored.id;
        run.uuid = stored.uuid;
    } else {
        run.id = RunId::NONE;
        run.uuid = claim.uuid.unwrap_or_default();
    }
    run
}
