//! Purges the rows of hidden runs in short transactions, between which other writers can go on.

use uuid::Uuid;

use super::{run_lock, shared};
use crate::db::{Driver, FromRow, Maintenance, row, values};
use crate::store::Store;
use crate::store::error::Result;
use crate::store::rows::changes::ChangeRow;
use crate::store::rows::columns::RunKey;
use crate::store::rows::facts::GatheringRow;
use crate::store::rows::hosts::SelectionRow;
use crate::store::rows::parts::{
    BlockRow, HostRow, LabelRow, MentionRow, MessageRow, NoticeRow, PlayRow, RecordRow, ResultRow, RunFileRow, RunPart,
    TaskRow,
};
use crate::store::rows::search_index::TextId;

/// An import updates its hidden run with every batch, so one that was left for this long has lost its process.
const ABANDONED_AFTER_MS: i64 = 10 * 60 * 1000;

/// The `heard_at` of a hidden run that is being purged, or is waiting for it.
pub const BEING_PURGED: i64 = 0;

const SEARCH_ROWS_PER_STEP: u64 = 10_000;
/// A step that does not fit on the disk is made smaller by this factor, but no smaller than one row of the largest kind.
const STEP_SHRINK_FACTOR: u64 = 8;
const MAX_STEP_DIVISOR: u64 = 512;

/// A table of which a run can have too many rows to delete in one transaction.
struct LargeTable {
    name: &'static str,
    rows_per_step: u64,
}

impl LargeTable {
    const fn of<T: RunPart>(rows_per_step: u64) -> Self {
        Self {
            name: T::TABLE,
            rows_per_step,
        }
    }
}

const LARGE_TABLES: [LargeTable; 10] = [
    LargeTable::of::<MentionRow>(50_000),
    LargeTable::of::<ChangeRow>(50_000),
    LargeTable::of::<SelectionRow>(500),
    LargeTable::of::<ResultRow>(50_000),
    LargeTable::of::<MessageRow>(50_000),
    LargeTable::of::<BlockRow>(500),
    LargeTable::of::<NoticeRow>(50_000),
    LargeTable::of::<RecordRow>(50_000),
    LargeTable::of::<HostRow>(50_000),
    LargeTable::of::<PlayRow>(50_000),
];

/// The run's rows in these are deleted together, in the last step.
const LAST_TABLES: [&str; 5] = [
    GatheringRow::TABLE,
    TaskRow::TABLE,
    RunFileRow::TABLE,
    LabelRow::TABLE,
    "runs",
];

row! {
    struct HiddenRun {
        key as "run_key": RunKey,
        uuid: Uuid,
    }
}

/// On whose behalf a run is purged.
#[derive(Clone, Copy, PartialEq)]
enum Purger {
    /// The process that hid the run, which purges it to the end.
    Owner,
    /// Any process that tidies up. It stops if another holds the upkeep lock, and leaves the rest to that one.
    Upkeep,
}

#[derive(PartialEq)]
enum PurgeProgress {
    Finished,
    Unfinished,
}

/// Whether a hidden run's rows are gone, or have begun to be deleted.
pub fn is_purged(db: &mut dyn Driver, key: RunKey) -> Result<bool> {
    let heard_at: Option<i64> = db.fetch_value("SELECT heard_at FROM runs WHERE run_key = ?1", &values![key])?;
    Ok(heard_at.is_none_or(|heard_at| heard_at == BEING_PURGED))
}

impl Store {
    /// Purges a run whose deletion is committed. That stands whatever happens here, so a failure is not the caller's.
    pub(super) fn purge_deleted(&self, key: RunKey) {
        if let Err(error) = self.purge(key) {
            tracing::warn!(%error, "a deleted run's space is not free yet; upkeep or `playlog prune` will free it");
        }
    }

    /// Purges the hidden runs that killed imports and interrupted deletions left behind. Gives their number.
    pub fn purge_abandoned_runs(&self) -> Result<usize> {
        self.purge_hidden_runs(self.now()? - ABANDONED_AFTER_MS)
    }

    /// Leaves no trace of what was deleted or replaced. An import in progress is purged too, and must be run again.
    pub fn erase_deleted_data(&self) -> Result<()> {
        self.purge_hidden_runs(i64::MAX)?;
        Ok(self.database.maintain(Maintenance::EraseDeletedData)?)
    }

    /// Removes a hidden run's rows. A run that is not hidden is left alone.
    pub(super) fn purge(&self, key: RunKey) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM runs r WHERE r.run_key = ?1",
            HiddenRun::select_list("r")
        );
        let run = self.begin_reading()?.fetch_first(&sql, &values![key])?;
        if let Some(run) = run {
            self.purge_in_steps(&run, Purger::Owner)?;
        }
        Ok(())
    }

    fn purge_hidden_runs(&self, heard_before: i64) -> Result<usize> {
        let sql = format!(
            "SELECT {} FROM runs r WHERE r.id IS NULL AND r.heard_at < ?1 LIMIT 1",
            HiddenRun::select_list("r")
        );
        let mut purged_count = 0;
        loop {
            let Some(run) = self.begin_reading()?.fetch_first(&sql, &values![heard_before])? else {
                return Ok(purged_count);
            };
            if self.purge_in_steps(&run, Purger::Upkeep)? == PurgeProgress::Unfinished {
                return Ok(purged_count);
            }
            purged_count += 1;
        }
    }

    /// Deletes the run's rows, a transaction at a time. It ends unfinished only if another process takes the upkeep.
    fn purge_in_steps(&self, run: &HiddenRun, purger: Purger) -> Result<PurgeProgress> {
        let mut divisor = 1;
        loop {
            let outcome = self.write_even_if_full(&[run_lock(run.uuid)], |db| {
                if purger == Purger::Upkeep && !db.try_upkeep_lock()? {
                    return Ok(None);
                }
                Ok(Some(purge_step(db, run.key, divisor)?))
            });
            match outcome {
                Ok(None) => return Ok(PurgeProgress::Unfinished),
                Ok(Some(PurgeProgress::Unfinished)) => {}
                Ok(Some(PurgeProgress::Finished)) => break,
                Err(error) if error.is_disk_full() && divisor < MAX_STEP_DIVISOR => {
                    divisor *= STEP_SHRINK_FACTOR;
                    self.release_space()?;
                }
                Err(error) => return Err(error),
            }
        }
        self.release_space()?;
        Ok(PurgeProgress::Finished)
    }

    /// Hands the space of purged rows back to the file system.
    pub fn release_space(&self) -> Result<()> {
        self.using_reserve_if_full(|| Ok(self.database.maintain(Maintenance::ReleaseSpace)?))
    }
}

/// Deletes as many of a hidden run's rows as one short transaction can, divided by `divisor`.
fn purge_step(db: &mut dyn Driver, key: RunKey, divisor: u64) -> Result<PurgeProgress> {
    // The mark tells an import that was only stalled not to go on building the run.
    let sql = "UPDATE runs SET heard_at = ?1 WHERE run_key = ?2 AND id IS NULL";
    let is_hidden = db.execute(sql, &values![BEING_PURGED, key])? > 0;
    if !is_hidden {
        return Ok(PurgeProgress::Finished);
    }

    for table in &LARGE_TABLES {
        let limit = table.rows_per_step.div_ceil(divisor);
        if delete_first_rows(db, table.name, key, limit)? == limit {
            return Ok(PurgeProgress::Unfinished);
        }
    }
    let limit = SEARCH_ROWS_PER_STEP.div_ceil(divisor);
    if delete_some_search_rows(db, key, limit)? == limit {
        return Ok(PurgeProgress::Unfinished);
    }

    shared::delete_rows_used_only_by(db, key)?;
    for table in LAST_TABLES {
        db.execute(&format!("DELETE FROM {table} WHERE run_key = ?1"), &values![key])?;
    }
    Ok(PurgeProgress::Finished)
}

/// Deletes one step's worth of the run's rows, and gives their number. Neither database has `DELETE … LIMIT`.
fn delete_first_rows(db: &mut dyn Driver, name: &str, key: RunKey, limit: u64) -> Result<u64> {
    let sql = format!(
        "DELETE FROM {name} WHERE run_key = ?1 AND number <= (SELECT max(number) FROM \
         (SELECT number FROM {name} WHERE run_key = ?1 ORDER BY number LIMIT {limit}) oldest)"
    );
    Ok(db.execute(&sql, &values![key])?)
}

fn delete_some_search_rows(db: &mut dyn Driver, key: RunKey, limit: u64) -> Result<u64> {
    let sql = format!(
        "DELETE FROM search_index WHERE rowid IN \
         (SELECT rowid FROM search_index WHERE rowid BETWEEN ?1 AND ?2 LIMIT {limit})"
    );
    Ok(db.execute(&sql, &values![TextId::lowest_of(key), TextId::highest_of(key)])?)
}
