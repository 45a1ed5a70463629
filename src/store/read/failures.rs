//! Open failures: the list of them, and their number in each series.

use serde::{Deserialize, Serialize};

use super::Reader;
use super::window::RunPosition;
use crate::db::{FromRow, row};
use crate::model::access::{Team, Visibility};
use crate::model::failures::OpenFailure;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Status};
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::joins::MESSAGE_OF_RESULT;
use crate::store::rows::failure::NO_HOST;
use crate::store::rows::run::RunRow;

row! {
    struct JoinedFailure {
        failure_id: String,
        host: String,
        status: Option<Status>,
        play_name: Option<String>,
        task_name: Option<String>,
        message: Option<String>,
        result_no: Option<u32>,
        series: String,
        series_id: String,
        series_label: String,
        team: Option<Team>,
        environment: Option<String>,
        dry_run: bool,
        first_run_id: RunId,
        first_run_started_at: Time,
        run_id: RunId,
        started_at: Time,
        ordered_at: Time,
        run_count: i64,
    }
}

/// An open failure's place in the list, which has the latest run's first, and those by host.
#[derive(Serialize, Deserialize)]
struct FailurePosition {
    run: RunPosition,
    host: String,
    id: String,
}

/// A series that has open failures.
pub struct FailingSeries {
    /// The latest run that has one of them.
    pub run: Run,
    pub open_count: i64,
}

row! {
    struct FailingSeriesRow {
        run: RunRow,
        open_count: i64,
    }
}

impl Reader<'_> {
    /// The filters on runs apply to each failure's latest run. Dry runs count only if the filter mentions them.
    pub fn open_failures(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<OpenFailure>> {
        let mut conditions = Conditions::default();
        conditions.filter_open_failures(filter, &self.visibility);
        if let Some(FailurePosition { run, host, id }) = paging.after()? {
            conditions.compare("f.ordered_at", "<=", run.ordered_at_ms);
            let run = format!("({}, {})", conditions.bind(run.ordered_at_ms), conditions.bind(run.id));
            let within_run = format!("({}, {})", conditions.bind(host), conditions.bind(id));
            conditions.add(format!(
                "((f.ordered_at, f.run_id) < {run} \
                 OR ((f.ordered_at, f.run_id) = {run} AND (f.host, f.failure_id) > {within_run}))"
            ));
        }

        let series_label = conditions.series_label(&self.visibility);
        let limit = conditions.bind(paging.rows_to_fetch() as i64);
        let sql = format!(
            "SELECT f.failure_id, f.host, f.status, f.play_name, f.task_name, \
                 CASE WHEN f.host = '{NO_HOST}' THEN r.error ELSE m.text END AS message, f.result_no, \
                 r.series, f.series_id, {series_label} AS series_label, r.team, r.environment, f.dry_run, f.first_run_id, \
                 (SELECT started_at FROM runs WHERE id = f.first_run_id) AS first_run_started_at, \
                 f.run_id, r.started_at, f.ordered_at, f.run_count \
             FROM open_failures f CROSS JOIN runs r \
             LEFT JOIN results x ON x.run_key = f.run_key + 0 AND x.number = f.result_no \
             LEFT JOIN messages m ON {MESSAGE_OF_RESULT} \
             WHERE {} ORDER BY f.ordered_at DESC, f.run_id DESC, f.host, f.failure_id LIMIT {limit}",
            conditions.clause()
        );
        let rows: Vec<JoinedFailure> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let page = paging.page(rows, |row| FailurePosition {
            run: RunPosition::new(row.ordered_at, row.run_id),
            host: row.host.clone(),
            id: row.failure_id.clone(),
        });
        Ok(page.map(OpenFailure::from))
    }

    pub fn open_failure_count(&mut self, filter: &Filter) -> Result<i64> {
        let mut conditions = Conditions::default();
        conditions.filter_open_failures(filter, &self.visibility);
        let sql = format!(
            "SELECT count(*) FROM open_failures f CROSS JOIN runs r WHERE {}",
            conditions.clause()
        );
        Ok(self.db.fetch_value(&sql, &conditions.parameters)?)
    }

    /// How many runs went wrong that have no series, such as ad-hoc commands. Nothing could close their failures.
    pub fn untracked_run_count(&mut self, filter: &Filter) -> Result<i64> {
        let mut conditions = Conditions::default();
        conditions.add("r.series_id IS NULL");
        conditions.matches_any("(r.team || '')", &filter.team);
        conditions.matches_any("r.environment", &filter.environment);
        conditions.equals_any("r.status", &[RunStatus::Failed, RunStatus::Aborted]);
        self.count_runs(conditions)
    }

    /// The series of real runs that have open failures, beginning with the one that failed last.
    pub fn failing_series(&mut self, limit: usize) -> Result<Vec<FailingSeries>> {
        let mut conditions = Conditions::default();
        conditions.require_visible("team", &self.visibility);
        let sql = format!(
            "SELECT {}, s.open_count FROM ( \
                 SELECT run_key, count(*) OVER (PARTITION BY series_id) AS open_count, \
                     row_number() OVER (PARTITION BY series_id ORDER BY ordered_at DESC, run_id DESC) AS place \
                 FROM open_failures WHERE dry_run = 0 AND {}) s \
             JOIN runs r ON r.run_key = s.run_key WHERE s.place = 1 ORDER BY r.ordered_at DESC LIMIT {limit}",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let rows: Vec<FailingSeriesRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let all_series = rows.into_iter().map(|row| FailingSeries {
            run: row.run.into_run(),
            open_count: row.open_count,
        });
        Ok(all_series.collect())
    }
}

impl Conditions {
    /// Adds the filters that apply to an open failure `f` and its latest run `r`.
    pub(super) fn filter_open_failures(&mut self, filter: &Filter, visibility: &Visibility) {
        self.add("r.run_key = f.run_key");
        self.require_visible("f.team", visibility);
        self.filter_runs(filter, visibility);
        self.filter_period("f.ordered_at", filter);
        self.matches_any("f.host", &filter.host);
        self.ends_with_any("f.task_name", " : ", &filter.task);
        self.equals_any("f.status", &filter.status);
        if !filter.mentions_check_mode() {
            self.compare("f.dry_run", "=", false);
        }
    }
}

impl From<JoinedFailure> for OpenFailure {
    fn from(row: JoinedFailure) -> Self {
        Self {
            id: row.failure_id,
            host: Some(row.host).filter(|host| host != NO_HOST),
            status: row.status,
            play: row.play_name,
            task: row.task_name,
            message: row.message,
            result: row.result_no,
            series: row.series,
            series_id: row.series_id,
            series_label: row.series_label,
            team: row.team,
            environment: row.environment,
            check_mode: row.dry_run,
            first_run_id: row.first_run_id,
            first_run_started_at: row.first_run_started_at,
            last_run_id: row.run_id,
            last_run_started_at: row.started_at,
            run_count: row.run_count,
        }
    }
}
