//! Deletes the runs that the retention rules let go. `ExpiredRuns` finds them.

use super::{fleet, remove, run_lock};
use crate::model::access::Who;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::model::status::RunStatus;
use crate::store::Store;
use crate::store::error::Result;
use crate::store::rows::run::{RunRow, StoredRun};

impl Store {
    /// Deletes a run that was found to have expired. Gives false, and leaves the run, if it has since got a reason to be
    /// kept or if another process is doing the upkeep.
    pub fn expire(&self, who: &Who, run: &Run, rules: &Retention) -> Result<bool> {
        let deleted_key = self.write_even_if_full(&[run_lock(run.uuid)], |db| {
            let Some(stored) = StoredRun::by_id(db, run.id)? else {
                return Ok(None);
            };
            if must_be_kept(&stored.row, rules) || !db.try_upkeep_lock()? {
                return Ok(None);
            }
            // Older runs expire first, so this holds only if a rule keeps a failed run longer than the one that closed it.
            if fleet::would_reopen_without(db, &stored)? {
                return Ok(None);
            }
            remove::mark_deleted(db, who, &stored, remove::DeletionReason::Retention)?;
            Ok(Some(stored.key))
        })?;
        let Some(key) = deleted_key else {
            return Ok(false);
        };
        self.purge_deleted(key);
        Ok(true)
    }
}

fn must_be_kept(run: &RunRow, rules: &Retention) -> bool {
    run.status == RunStatus::Running || run.metadata.labels.iter().any(|label| label == rules.keep_label())
}
