//! The data step of migration 2, which works out from the stored runs what schema 1 did not keep.

use super::failures::RunChanges;
use crate::db::{self, DataStep, Driver, FromRow, row, values};
use crate::store::rows::run::StoredRun;

const RUNS_PER_TRANSACTION: usize = 50;

pub const FIND_SERIES_AND_FAILURES: DataStep = DataStep {
    description: "finding each run's series and failures",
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
    let sql = format!(
        "SELECT {} FROM runs r WHERE r.run_key > ?1 AND r.id IS NOT NULL ORDER BY r.run_key LIMIT {RUNS_PER_TRANSACTION}",
        OldRun::select_list("r")
    );
    let mut changes = RunChanges::default();
    let mut last_key = None;
    for OldRun { mut run, arguments } in db.fetch_all(&sql, &values![after_key])? {
        if let Some(arguments) = &arguments {
            run.row.metadata.fill_from_arguments(arguments);
        }
        // Writing a run fills the columns that follow from its metadata.
        run.row.update(db, run.key)?;
        changes.add(&run);
        last_key = Some(run.key.0);
    }
    changes.apply(db)?;
    Ok(last_key)
}
