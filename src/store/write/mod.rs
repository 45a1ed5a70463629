//! Everything that changes the history.
//!
//! Events have one way in. `batch` prepares them outside any transaction, and `append` adds them to a run. `live` does
//! that for a callback's batches, and `import` for whole runs. Whatever ends, changes or hides a run also updates
//! the `fleet` tables, in the same transaction.

mod append;
pub mod batch;
pub mod edit;
mod fleet;
pub mod identity;
pub mod import;
pub mod import_plan;
pub mod live;
pub mod locked_run;
mod merge_blocks;
mod purge;
mod remove;
mod retention;
mod shared;
pub mod upgrade;

use uuid::Uuid;

use super::error::Result;
use super::rows::parts::{LabelRow, insert_parts};
use super::rows::run::StoredRun;
use crate::db::{Driver, Lock, values};

/// Whoever changes a run holds this lock.
fn run_lock(uuid: Uuid) -> Lock {
    Lock::Run(lock_id(uuid.as_bytes()))
}

/// If two things get the same id, one merely waits for the other.
fn lock_id(bytes: &[u8]) -> i32 {
    xxhash_rust::xxh3::xxh3_64(bytes) as i32
}

/// Copies the labels in a run's metadata to the table that the `label` filter reads.
fn save_labels(db: &mut dyn Driver, run: &StoredRun) -> Result<()> {
    db.execute("DELETE FROM run_labels WHERE run_key = ?1", &values![run.key])?;
    let rows = run
        .row
        .metadata
        .labels
        .iter()
        .map(|label| LabelRow { label: label.clone() });
    Ok(insert_parts(db, run.key, rows)?)
}

/// Copies a run's team and its place in time to the rows of its hosts.
fn copy_to_hosts(db: &mut dyn Driver, run: &StoredRun) -> Result<()> {
    let sql = "UPDATE run_hosts SET team = ?1, started_at = ?2 WHERE run_key = ?3";
    db.execute(sql, &values![run.row.team.clone(), run.row.ordered_at(), run.key])?;
    Ok(())
}
