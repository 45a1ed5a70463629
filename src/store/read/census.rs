//! Counts the runs that pass a filter, by their kind or by their day.

use super::Reader;
use super::filters::IS_DRY_RUN;
use crate::db::row;
use crate::model::status::RunStatus;
use crate::model::time::MILLIS_PER_DAY;
use crate::query::filter::Filter;
use crate::store::conditions::Conditions;
use crate::store::error::Result;

row! {
    /// Each run is counted once, in the first field that fits it.
    #[derive(Default)]
    pub struct RunCensus {
        pub running as "n_running": i64,
        pub without_series as "n_without_series": i64,
        pub dry as "n_dry": i64,
        pub real as "n_real": i64,
    }
}

row! {
    /// The runs of one day that ended alike.
    pub struct RunsOfDay {
        /// The number of days from the start of 1970, in UTC.
        pub day: i64,
        pub status: RunStatus,
        pub has_tasks: bool,
        pub run_count: i64,
    }
}

impl Reader<'_> {
    /// Counts no more than the newest `max_runs`.
    pub fn runs_by_day(&mut self, filter: &Filter, max_runs: i64) -> Result<Vec<RunsOfDay>> {
        let mut conditions = Conditions::default();
        conditions.filter_runs_by_hosts_and_period(filter, &self.visibility);
        let sql = format!(
            "SELECT day, status, has_tasks, count(*) AS run_count FROM ( \
                 SELECT r.ordered_at / {MILLIS_PER_DAY} AS day, r.status, \
                     CAST(CASE WHEN r.task_count > 0 THEN 1 ELSE 0 END AS BIGINT) AS has_tasks \
                 FROM runs r WHERE {} ORDER BY r.ordered_at DESC LIMIT {max_runs}) newest \
             GROUP BY day, status, has_tasks ORDER BY day",
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    pub fn run_census(&mut self, filter: &Filter) -> Result<RunCensus> {
        let mut conditions = Conditions::default();
        let running = conditions.bind(RunStatus::Running);
        conditions.filter_runs_by_hosts_and_period(filter, &self.visibility);

        let has_ended = format!("r.status <> {running}");
        let has_ended_in_series = format!("{has_ended} AND r.series_id IS NOT NULL");
        let sql = format!(
            "SELECT count(*) FILTER (WHERE r.status = {running}) AS n_running, \
                 count(*) FILTER (WHERE {has_ended} AND r.series_id IS NULL) AS n_without_series, \
                 count(*) FILTER (WHERE {has_ended_in_series} AND {IS_DRY_RUN} = 1) AS n_dry, \
                 count(*) FILTER (WHERE {has_ended_in_series} AND {IS_DRY_RUN} = 0) AS n_real \
             FROM runs r WHERE {}",
            conditions.clause()
        );
        let census = self.db.fetch_first(&sql, &conditions.parameters)?;
        Ok(census.unwrap_or_default())
    }
}
