//! Keeps the state of the fleet true to the stored runs, in the transaction that ends, changes or hides a run.
//!
//! Each table comes out the same in whatever order runs arrive or are deleted:
//!
//! - `failures` keeps what has failed, and `predictions` what dry runs would change. Both ask `evidence` whether a later
//!   run shows that to be over.
//! - `hosts` keeps who did not finish a run, and the latest run of each host in each series and inventory.

pub mod dismiss;
mod evidence;
mod failures;
mod found;
mod hosts;
mod predicted;
mod predictions;
mod results;
mod run_hosts;
mod source;

use super::lock_id;
use crate::db::{Driver, Lock, Result};
use crate::model::id::RunId;
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::store::rows::run::StoredRun;

/// The runs that a transaction has hidden, added or changed. A changed run is both removed and added.
#[derive(Default)]
pub struct RunChanges {
    removed: Vec<StoredRun>,
    added: Vec<StoredRun>,
}

/// A run that has ended, and has a series.
#[derive(Clone)]
struct EndedRun {
    stored: StoredRun,
    id: RunId,
    series_id: String,
    /// The series of the same playbook's dry runs, which is its own if it is one.
    dry_series_id: String,
    ordered_at: Time,
}

fn has_ended(run: &StoredRun) -> bool {
    run.row.status != RunStatus::Running && run.row.id.is_some()
}

impl EndedRun {
    fn of(run: &StoredRun) -> Option<Self> {
        let row = &run.row;
        if !has_ended(run) {
            return None;
        }
        Some(Self {
            id: row.visible_id(),
            series_id: row.series_id()?,
            dry_series_id: row.metadata.series_id_in_mode(row.team.as_ref(), true)?,
            ordered_at: row.ordered_at(),
            stored: run.clone(),
        })
    }
}

impl RunChanges {
    /// Notes a run as it was before it was hidden or changed.
    pub fn remove(&mut self, run: &StoredRun) {
        // An earlier batch of this transaction may have added it.
        self.added.retain(|added| added.key != run.key);
        if has_ended(run) {
            self.removed.push(run.clone());
        }
    }

    /// Notes a run as it is now stored.
    pub fn add(&mut self, run: &StoredRun) {
        if has_ended(run) {
            self.added.push(run.clone());
        }
    }

    /// Brings the tables up to date. This must be the last thing in a transaction that takes a lock.
    pub fn apply(self, db: &mut dyn Driver) -> Result<()> {
        let removed: Vec<_> = self.removed.iter().filter_map(EndedRun::of).collect();
        let added: Vec<_> = self.added.iter().filter_map(EndedRun::of).collect();

        // A real run closes what the dry ones predicted, so the two series share a lock.
        let series_ids = removed.iter().chain(&added).map(|run| run.dry_series_id.clone());
        let inventory_ids = self
            .removed
            .iter()
            .chain(&self.added)
            .filter_map(|run| run.row.inventory_id());
        let lock_of = |id: String| Lock::Series(lock_id(id.as_bytes()));
        let locks: Vec<_> = series_ids.chain(inventory_ids).map(lock_of).collect();
        if !locks.is_empty() {
            db.lock(&locks)?;
        }

        failures::update(db, &removed, &added)?;
        predictions::update(db, &removed, &added)?;
        hosts::update(db, &self.removed, &self.added)
    }
}

/// Whether the run is the only one that shows some failure to be over, or some predicted change to be settled.
pub fn would_reopen_without(db: &mut dyn Driver, run: &StoredRun) -> Result<bool> {
    let Some(run) = EndedRun::of(run) else {
        return Ok(false);
    };
    Ok(failures::would_reopen_without(db, &run)? || predictions::would_reopen_without(db, &run)?)
}
