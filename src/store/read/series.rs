//! Runs beside the others of their series.

use super::Reader;
use super::window::RunPosition;
use crate::db::FromRow;
use crate::model::objects::Run;
use crate::model::status::RunStatus;
use crate::query::filter::{Filter, Pattern};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::run::{NEWEST_FIRST, RunRow};

/// The statuses of a run that is no longer in progress.
pub const ENDED_STATUSES: [RunStatus; 4] = [
    RunStatus::Succeeded,
    RunStatus::Failed,
    RunStatus::Aborted,
    RunStatus::Incomplete,
];

impl Reader<'_> {
    /// The text of the run's series, followed by what tells it apart if another series has the same text.
    pub fn series_label(&mut self, run: &Run) -> Result<Option<String>> {
        let mut conditions = Conditions::default();
        let label = conditions.series_label(&self.visibility);
        conditions.compare("r.id", "=", run.id);
        let sql = format!("SELECT {label} FROM runs r WHERE {}", conditions.clause());
        Ok(self.db.fetch_value(&sql, &conditions.parameters)?)
    }

    /// The newest runs of a series that pass the filter.
    pub fn runs_of_series(&mut self, series_id: &str, filter: &Filter, limit: usize) -> Result<Vec<Run>> {
        self.newest_of_series(series_id, Conditions::default(), filter, limit)
    }

    /// The newest runs of a series that meet `conditions` and pass the filter.
    fn newest_of_series(
        &mut self,
        series_id: &str,
        mut conditions: Conditions,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Run>> {
        conditions.matches_any("r.series_id", &filter.series_id);
        let of_series = Filter {
            series_id: vec![Pattern::exact(series_id)],
            ..filter.clone()
        };
        conditions.filter_runs_by_hosts_and_period(&of_series, &self.visibility);
        let sql = format!(
            "SELECT {} FROM runs r WHERE {} {NEWEST_FIRST} LIMIT {limit}",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let rows: Vec<RunRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(RunRow::into_run).collect())
    }

    /// The earlier runs of this run's series that have one of the statuses, newest first.
    pub fn runs_before(&mut self, run: &Run, statuses: &[RunStatus], limit: usize) -> Result<Vec<Run>> {
        let Some(series_id) = &run.series_id else {
            return Ok(Vec::new());
        };
        let mut conditions = Conditions::default();
        RunPosition::of(run).require_older(&mut conditions, "r.ordered_at");
        let filter = Filter {
            run_status: statuses.to_vec(),
            ..Filter::default()
        };
        self.newest_of_series(series_id, conditions, &filter, limit)
    }

    /// The ids of the series that have a run which passes the filter, beginning with the one that ran last.
    pub fn recent_series(&mut self, filter: &Filter, limit: usize) -> Result<Vec<String>> {
        // All the runs of a series agree in these, so one run can rule out a series of millions.
        let of_whole_series = Filter {
            team: filter.team.clone(),
            environment: filter.environment.clone(),
            check_mode: filter.check_mode.clone(),
            series_id: filter.series_id.clone(),
            ..Filter::default()
        };
        let mut conditions = Conditions::default();
        let series_passes = conditions.subclause(|inner| inner.filter_runs(&of_whole_series, &self.visibility));
        conditions.filter_runs_by_hosts_and_period(filter, &self.visibility);

        // The query hops through an index from each series to the next.
        let next_id = "SELECT min(series_id) FROM runs WHERE series_id >";
        let sql = format!(
            "WITH RECURSIVE ids (series_id) AS ( \
                 SELECT ({next_id} '') \
                 UNION ALL SELECT ({next_id} ids.series_id) FROM ids WHERE ids.series_id IS NOT NULL), \
             passing AS MATERIALIZED (SELECT ids.series_id FROM ids CROSS JOIN runs r WHERE {} AND r.run_key = \
                 (SELECT s.run_key FROM runs s WHERE s.series_id >= ids.series_id AND s.id IS NOT NULL ORDER BY s.series_id LIMIT 1)), \
             latest AS MATERIALIZED (SELECT series_id, (SELECT r.ordered_at FROM runs r \
                 WHERE r.series_id = passing.series_id AND {} ORDER BY r.ordered_at DESC LIMIT 1) AS ordered_at FROM passing) \
             SELECT series_id FROM latest WHERE ordered_at IS NOT NULL ORDER BY ordered_at DESC, series_id LIMIT {limit}",
            series_passes.unwrap_or_default(),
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
        for series_id in self.recent_series(&Filter::default(), limit)? {
            runs.extend(self.runs_of_series(&series_id, &ended, 1)?);
        }
        Ok(runs)
    }
}
