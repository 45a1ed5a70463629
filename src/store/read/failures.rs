//! Open failures: the list of them, their number in each series, and since when a run's failure had been open.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::Reader;
use super::window::RunPosition;
use crate::db::{FromRow, row, values};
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

row! {
    struct EarlierFailure {
        ordered_at: Time,
        run_id: RunId,
    }
}

impl Reader<'_> {
    /// The filters on runs apply to each failure's latest run. Dry runs count only if the filter mentions them.
    pub fn open_failures(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<OpenFailure>> {
        let mut conditions = open_failure_conditions(filter, &self.visibility);
        if let Some(FailurePosition { run, host, id }) = paging.after()? {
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
             LEFT JOIN results x ON x.run_key = f.run_key AND x.number = f.result_no \
             LEFT JOIN messages m ON m.run_key = f.run_key AND m.number = x.message_no \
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
        let conditions = open_failure_conditions(filter, &self.visibility);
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

    /// The earlier runs in which one of the hosts failed at this task, with nothing since to close it, oldest first.
    pub fn runs_failing_before(
        &mut self,
        run: &Run,
        play: Option<&str>,
        task: Option<&str>,
        hosts: &HashSet<String>,
    ) -> Result<Vec<RunId>> {
        let Some(series_id) = &run.series_id else {
            return Ok(Vec::new());
        };
        let sql = "SELECT f.ordered_at, f.run_id FROM undismissed_failures f \
            WHERE f.series_id = ?1 AND (f.ordered_at, f.run_id) < (?2, ?3) \
            AND f.closed_at >= ?2 AND (f.closed_at > ?2 OR f.closed_by > ?3) \
            AND coalesce(f.play_name, '') = ?4 AND coalesce(f.task_name, '') = ?5 AND f.host IN";
        let parameters = values![
            series_id.as_str(),
            run.ordered_at,
            run.id,
            play.unwrap_or_default(),
            task.unwrap_or_default()
        ];
        let rows: Vec<EarlierFailure> = self.db.fetch_all_in(sql, &parameters, hosts.iter().cloned())?;
        let in_order: BTreeSet<_> = rows.iter().map(|row| (row.ordered_at, row.run_id)).collect();
        Ok(in_order.into_iter().map(|(_, id)| id).collect())
    }
}

/// The conditions on an open failure `f` and its latest run `r`.
fn open_failure_conditions(filter: &Filter, visibility: &Visibility) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.add("r.run_key = f.run_key");
    conditions.require_visible("f.team", visibility);
    conditions.filter_runs(filter, visibility);
    conditions.filter_period("f.ordered_at", filter);
    conditions.matches_any("f.host", &filter.host);
    conditions.ends_with_any("f.task_name", " : ", &filter.task);
    conditions.equals_any("f.status", &filter.status);
    if !filter.mentions_check_mode() {
        conditions.compare("f.dry_run", "=", false);
    }
    conditions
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
