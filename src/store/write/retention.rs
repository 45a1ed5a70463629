//! Deletes the runs that the retention rules let go. `Reader::expired` finds them.

use super::{remove, run_lock};
use crate::db::{Driver, values};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::model::status::RunStatus;
use crate::store::Store;
use crate::store::error::Result;
use crate::store::rows::run::{RunRow, StoredRun};

impl Store {
    /// Deletes a run that was found to have expired. Gives false, and leaves the run, if it has since got a reason to be
    /// kept or if another process is doing the upkeep.
    pub fn expire(&self, run: &Run, rules: &Retention) -> Result<bool> {
        let deleted_key = self.write(&[run_lock(run.uuid)], |db| {
            let Some(stored) = StoredRun::by_id(db, run.id)? else {
                return Ok(None);
            };
            if must_be_kept(&stored.row, rules) || !db.try_upkeep_lock()? {
                return Ok(None);
            }
            if is_needed_to_close_failure(db, run.id)? {
                return Ok(None);
            }
            remove::mark_deleted(db, &stored)?;
            Ok(Some(stored.key))
        })?;
        let Some(key) = deleted_key else {
            return Ok(false);
        };
        self.purge(key)?;
        Ok(true)
    }
}

fn must_be_kept(run: &RunRow, rules: &Retention) -> bool {
    run.status == RunStatus::Running || run.metadata.labels.iter().any(|label| label == rules.keep_label())
}

/// Deleting the run that closed a failure could open that again. Older runs expire first, so this holds only if a rule
/// keeps the failed run longer.
fn is_needed_to_close_failure(db: &mut dyn Driver, run: RunId) -> Result<bool> {
    let sql = "SELECT count(*) FROM undismissed_failures f WHERE f.closed_by = ?1 AND f.dry_run = 0";
    Ok(db.fetch_value(sql, &values![run])?)
}
