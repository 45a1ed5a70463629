//! The data step of migration 2, which works out from the stored runs what schema 1 did not keep.

mod results;

use super::fleet::RunChanges;
use crate::db::{self, DataStep, Driver, FromRow, row, values};
use crate::store::rows::run::StoredRun;

const RUNS_PER_TRANSACTION: usize = 50;
/// A transaction takes no further run once it has read this many results.
const RESULTS_PER_TRANSACTION: u32 = 50_000;

pub const FIND_STATE_OF_FLEET: DataStep = DataStep {
    description: "finding each run's series, failures, changes and facts",
    last_position: highest_run_key,
    advance: upgrade_next_runs,
};

row! {
    struct OldRun {
        run: StoredRun,
        arguments: Option<serde_json::Value>,
    }
}

fn highest_run_key(db: &mut dyn Driver) -> db::Result<i64> {
    db.fetch_value("SELECT coalesce(max(run_key), 0) FROM runs", &[])
}

fn upgrade_next_runs(db: &mut dyn Driver, after_key: i64) -> db::Result<Option<i64>> {
    if after_key == 0 {
        note_deleted_runs(db)?;
    }
    let sql = format!(
        "SELECT {} FROM runs r WHERE r.run_key > ?1 AND r.id IS NOT NULL ORDER BY r.run_key LIMIT {RUNS_PER_TRANSACTION}",
        OldRun::select_list("r")
    );
    let mut changes = RunChanges::default();
    let mut last_key = None;
    let mut result_count = 0;
    for OldRun { mut run, arguments } in db.fetch_all(&sql, &values![after_key])? {
        if let Some(arguments) = &arguments {
            run.row.metadata.fill_from_arguments(arguments);
        }
        results::find_changes_and_facts(db, &mut run)?;
        // Writing a run fills the columns that follow from its metadata.
        run.row.update(db, run.key)?;
        changes.add(&run);
        last_key = Some(run.key.0);
        result_count += run.row.result_count();
        if result_count >= RESULTS_PER_TRANSACTION {
            break;
        }
    }
    changes.apply(db)?;
    Ok(last_key)
}

/// Schema 1 did not keep when a deleted run had been. It was before now.
fn note_deleted_runs(db: &mut dyn Driver) -> db::Result<()> {
    let sql = "INSERT INTO deleted_runs (uuid, last_at, is_by_retention) SELECT uuid, ?1, 0 FROM identities WHERE deleted = 1";
    let now = db.now()?;
    db.execute(sql, &values![now])?;
    Ok(())
}
