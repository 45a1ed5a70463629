//! Runs beside the others of their series.

use super::Reader;
use super::conditions::Conditions;
use super::window::RunPosition;
use crate::db::{Driver, FromRow};
use crate::model::objects::Run;
use crate::model::status::RunStatus;
use crate::query::filter::Filter;
use crate::store::error::Result;
use crate::store::rows::run::{NEWEST_FIRST, RunRow};

/// The statuses of a run that is no longer in progress.
pub const ENDED_STATUSES: [RunStatus; 4] = [
    RunStatus::Succeeded,
    RunStatus::Failed,
    RunStatus::Aborted,
    RunStatus::Incomplete,
];

/// The newest runs of a series that meet `conditions` and pass the filter.
pub fn newest_of_series(
    db: &mut dyn Driver,
    series: &str,
    mut conditions: Conditions,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Run>> {
    conditions.compare("r.series", "=", series);
    conditions.filter_runs(filter);
    conditions.filter_period("r.started_at", filter);
    let sql = format!(
        "SELECT {} FROM runs r WHERE {} {NEWEST_FIRST} LIMIT {limit}",
        RunRow::select_list("r"),
        conditions.clause()
    );
    let rows: Vec<RunRow> = db.fetch_all(&sql, &conditions.parameters)?;
    Ok(rows.into_iter().map(RunRow::into_run).collect())
}

impl Reader<'_> {
    /// The newest runs of a series that pass the filter.
    pub fn runs_of_series(&mut self, series: &str, filter: &Filter, limit: usize) -> Result<Vec<Run>> {
        newest_of_series(&mut *self.db, series, Conditions::default(), filter, limit)
    }

    /// The earlier runs of this run's series that have one of the statuses, newest first.
    pub fn runs_before(&mut self, run: &Run, statuses: &[RunStatus], limit: usize) -> Result<Vec<Run>> {
        let Some(series) = &run.series else {
            return Ok(Vec::new());
        };
        let mut conditions = Conditions::default();
        RunPosition::of(run).require_older(&mut conditions, "r.started_at");
        let filter = Filter {
            run_status: statuses.to_vec(),
            ..Filter::default()
        };
        newest_of_series(&mut *self.db, series, conditions, &filter, limit)
    }

    /// The series that have a run which passes the filter, beginning with the one that ran last.
    pub fn recent_series(&mut self, filter: &Filter, limit: usize) -> Result<Vec<String>> {
        let mut conditions = Conditions::default();
        conditions.filter_runs(filter);
        conditions.filter_period("r.started_at", filter);
        let sql = format!(
            "SELECT r.series FROM runs r WHERE r.series IS NOT NULL AND {} GROUP BY r.series \
             ORDER BY max(r.started_at) DESC, r.series LIMIT {limit}",
            conditions.clause()
        );
        Ok(self.db.fetch_column(&sql, &conditions.parameters)?)
    }

    /// For each of the `limit` series that ran last, its newest run that has ended.
    pub fn last_of_each_series(&mut self, limit: usize) -> Result<Vec<Run>> {
        let ended = Filter {
            run_status: ENDED_STATUSES.into(),
            ..Filter::default()
        };
        let mut runs = Vec::new();
        for series in self.recent_series(&Filter::default(), limit)? {
            runs.extend(self.runs_of_series(&series, &ended, 1)?);
        }
        Ok(runs)
    }
}
