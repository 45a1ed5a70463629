//! Finds what an import would do with a run, without changing the store.
//!
//! The run is built in a scratch database, so that what a dry run reports comes from the same code as a real import.

use std::io;

use tempfile::TempDir;

use super::error::Result;
use crate::model::access::{Authority, Visibility};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::status::Outcome;
use crate::store::{Batch, Claim, ImportContext, ImportPreview, ImportResult, Location, Store};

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
        match store.preview(context, claim)? {
            ImportPreview::SkipDeleted => Ok(ImportResult::Deleted),
            ImportPreview::Keep(id) => Ok(imported(stored_run(store, id)?, Outcome::Unchanged)),
            ImportPreview::Create => {
                let Some(mut run) = self.build_run(context, next_batch)? else {
                    return Ok(ImportResult::Deleted);
                };
                // The id and uuid from the scratch database mean nothing in the real one.
                run.id = RunId::NONE;
                run.uuid = claim.uuid.unwrap_or_default();
                Ok(imported(run, Outcome::Created))
            }
            ImportPreview::Update(id) => {
                let stored = stored_run(store, id)?;
                let Some(mut run) = self.build_run(context, next_batch)? else {
                    return Ok(ImportResult::Deleted);
                };
                run.id = stored.id;
                run.uuid = stored.uuid;
                Ok(imported(run, Outcome::Updated))
            }
        }
    }

    /// Stores the run in the scratch database to learn its status and counts, and deletes it there again.
    fn build_run(&self, context: &ImportContext, next_batch: impl FnMut() -> Result<Batch>) -> Result<Option<Run>> {
        let mut scratch_context = context.with_same_naming();
        let result = self
            .scratch
            .import_run(&mut scratch_context, &Claim::default(), next_batch)?;
        let ImportResult::Run { run, .. } = result else {
            return Ok(None);
        };

        let authority = Authority {
            who: scratch_context.who,
            visibility: Visibility::Everything,
        };
        self.scratch.delete(&authority, RunRef::Id(run.id))?;
        Ok(Some(*run))
    }
}

/// The id comes from a preview, which has kept to the runs that the sender may see.
fn stored_run(store: &Store, id: RunId) -> Result<Run> {
    Ok(store.reader(Visibility::Everything)?.run(RunRef::Id(id))?.run)
}

fn imported(run: Run, outcome: Outcome) -> ImportResult {
    ImportResult::Run {
        run: Box::new(run),
        outcome,
        same_text_as: None,
    }
}
