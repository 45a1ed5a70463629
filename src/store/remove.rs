//! Deleting. A run is hidden at once, and its rows are then purged in short transactions beside other writers.

use uuid::Uuid;

use super::run_row::RunRow;
use super::{Error, Result, Store, run_lock, search, shared};
use crate::db::{Chore, Driver, values};
use crate::model::objects::RunRef;

/// An import touches its hidden run with every part, so one left this long has lost its process.
const ABANDONED_AFTER_MS: i64 = 10 * 60 * 1000;

/// The tables that can be large, with the rows deleted in one transaction.
const LARGE_TABLES: [(&str, i64); 7] = [
    ("results", 50_000),
    ("messages", 50_000),
    ("blocks", 500),
    ("notices", 50_000),
    ("records", 50_000),
    ("run_hosts", 50_000),
    ("plays", 50_000),
];
const SMALL_TABLES: [&str; 4] = ["tasks", "run_files", "run_labels", "runs"];

pub(super) fn hide(db: &mut dyn Driver, run_key: i64) -> Result<()> {
    db.execute(
        "UPDATE runs SET id = NULL, heard_at = 0, status = 'incomplete' WHERE run_key = ?1",
        &values![run_key],
    )?;
    Ok(())
}

/// Leaves a tombstone, so that neither a journal nor a nightly import brings the run back.
pub(super) fn bury(db: &mut dyn Driver, run: &RunRow) -> Result<()> {
    db.execute("UPDATE identities SET deleted = 1 WHERE id = ?1", &values![run.id])?;
    db.execute("DELETE FROM outbox WHERE run_id = ?1", &values![run.id])?;
    hide(db, run.key)
}

impl Store {
    pub fn delete(&self, run: RunRef) -> Result<()> {
        let found = self.reader()?.find(run)?;
        let key = self.write(&[run_lock(found.uuid)], |db| {
            let row = RunRow::by_id(db, found.public_id())?.ok_or(Error::Deleted(run))?;
            bury(db, &row).map(|()| row.key)
        })?;
        self.purge(key)
    }

    /// Purges what killed imports and interrupted deletions left behind. Gives the number of runs.
    pub fn purge_abandoned_runs(&self) -> Result<usize> {
        self.sweep_before(self.now()? - ABANDONED_AFTER_MS)
    }

    /// Leaves no trace of what was deleted or replaced. An import in progress is swept too, and must be run again.
    pub fn erase_deleted_data(&self) -> Result<()> {
        self.sweep_before(i64::MAX)?;
        Ok(self.database.do_chore(Chore::Scrub)?)
    }

    fn sweep_before(&self, cutoff: i64) -> Result<usize> {
        const ABANDONED: &str = "SELECT run_key, uuid FROM runs WHERE id IS NULL AND heard_at < ?1 LIMIT 1";
        let cutoff = values![cutoff];
        let mut swept = 0;
        loop {
            let Some(mut row) = self.reader()?.db.row(ABANDONED, &cutoff)? else {
                return Ok(swept);
            };
            let (key, uuid): (i64, Uuid) = (row.take()?, row.take()?);
            // The turn is held for one step at a time; whoever finds it taken leaves the rest to its holder.
            if !self.purge_while(key, uuid, |db| Ok(db.take_upkeep_turn()?))? {
                return Ok(swept);
            }
            swept += 1;
        }
    }

    /// Removes a hidden run's rows. A run that is not hidden is left alone.
    pub(super) fn purge(&self, key: i64) -> Result<()> {
        let uuid = self
            .reader()?
            .db
            .value::<Option<Uuid>>("SELECT uuid FROM runs WHERE run_key = ?1", &values![key])?;
        uuid.map_or(Ok(()), |uuid| self.purge_while(key, uuid, |_| Ok(true)).map(drop))
    }

    /// False if `may_go_on` stopped it.
    fn purge_while(&self, key: i64, uuid: Uuid, may_go_on: fn(&mut dyn Driver) -> Result<bool>) -> Result<bool> {
        loop {
            let step = |db: &mut dyn Driver| may_go_on(db)?.then(|| purge_step(db, key)).transpose();
            match self.write(&[run_lock(uuid)], step)? {
                Some(Step::More) => {}
                Some(Step::Done) => return Ok(self.database.do_chore(Chore::ReleaseSpace).map(|()| true)?),
                None => return Ok(false),
            }
        }
    }
}

enum Step {
    More,
    Done,
}

fn purge_step(db: &mut dyn Driver, key: i64) -> Result<Step> {
    if db.execute(
        "UPDATE runs SET heard_at = 0 WHERE run_key = ?1 AND id IS NULL",
        &values![key],
    )? == 0
    {
        return Ok(Step::Done);
    }
    for (table, step) in LARGE_TABLES {
        let sql = format!(
            "DELETE FROM {table} WHERE run_key = ?1 AND number <= (SELECT max(number) FROM \
             (SELECT number FROM {table} WHERE run_key = ?1 ORDER BY number LIMIT {step}) oldest)"
        );
        if db.execute(&sql, &values![key])? == step as u64 {
            return Ok(Step::More);
        }
    }
    if !search::remove_some(db, key)? {
        return Ok(Step::More);
    }
    shared::release(db, key)?;
    for table in SMALL_TABLES {
        db.execute(&format!("DELETE FROM {table} WHERE run_key = ?1"), &values![key])?;
    }
    Ok(Step::Done)
}
