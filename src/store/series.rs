//! Runs beside the others of their series.

use super::conditions::Conditions;
use super::run_row::{COLUMNS, into_runs};
use super::runs::NEWEST_FIRST;
use super::{Reader, Result};
use crate::db::Driver;
use crate::model::objects::Run;
use crate::model::status::RunStatus;
use crate::query::filter::Filter;

pub const ENDED: [RunStatus; 4] = [
    RunStatus::Succeeded,
    RunStatus::Failed,
    RunStatus::Aborted,
    RunStatus::Incomplete,
];

/// The newest runs of a series that pass the filter, and meet what `narrow` adds.
pub(super) fn of_series(
    db: &mut dyn Driver,
    series: &str,
    filter: &Filter,
    limit: usize,
    narrow: impl FnOnce(&mut Conditions),
) -> Result<Vec<Run>> {
    let mut conditions = Conditions::default();
    conditions.compare("r.series =", Some(series));
    conditions.run(filter);
    conditions.period("r.started_at", filter);
    narrow(&mut conditions);
    let sql = format!(
        "SELECT {COLUMNS} FROM runs r WHERE {} {NEWEST_FIRST} LIMIT {limit}",
        conditions.clause()
    );
    into_runs(db.query(&sql, &conditions.parameters)?)
}

impl Reader<'_> {
    /// The runs of its series with one of these statuses that started before this one, newest first.
    pub fn runs_before(&mut self, run: &Run, statuses: &[RunStatus], limit: usize) -> Result<Vec<Run>> {
        let Some(series) = &run.series else {
            return Ok(Vec::new());
        };
        let filter = Filter {
            run_status: statuses.to_vec(),
            ..Filter::default()
        };
        of_series(&mut *self.db, series, &filter, limit, |conditions| {
            conditions.before("r.started_at, r.id", (run.started_at.millis(), run.id.0));
        })
    }

    /// The series that have a run which passes the filter, the most recently run first.
    pub fn recent_series(&mut self, filter: &Filter, limit: usize) -> Result<Vec<String>> {
        let mut conditions = Conditions::default();
        conditions.run(filter);
        conditions.period("r.started_at", filter);
        let sql = format!(
            "SELECT r.series FROM runs r WHERE r.series IS NOT NULL AND {} GROUP BY r.series \
             ORDER BY max(r.started_at) DESC, r.series LIMIT {limit}",
            conditions.clause()
        );
        Ok(self.db.column(&sql, &conditions.parameters)?)
    }

    pub fn runs_of_series(&mut self, series: &str, filter: &Filter, limit: usize) -> Result<Vec<Run>> {
        of_series(&mut *self.db, series, filter, limit, |_| {})
    }

    /// The last run that has ended, of each of the most recently run series.
    pub fn last_of_each_series(&mut self, limit: usize) -> Result<Vec<Run>> {
        let (ended, mut runs) = (
            Filter {
                run_status: ENDED.into(),
                ..Filter::default()
            },
            Vec::new(),
        );
        for series in self.recent_series(&Filter::default(), limit)? {
            runs.extend(self.runs_of_series(&series, &ended, 1)?);
        }
        Ok(runs)
    }
}
