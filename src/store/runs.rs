//! Finding, listing and renaming runs, and the walk over runs that the lists across runs share.

use super::columns::take_json;
use super::conditions::Conditions;
use super::run_row::{COLUMNS, RunRow, into_runs};
use super::{Error, Reader, Result, Store, run_lock};
use crate::db::{self, values};
use crate::model::filter::Filter;
use crate::model::objects::{Run, RunDetail, RunRef};
use crate::model::page::{Page, Paging};
use crate::model::time::Time;

const NEWEST_FIRST: &str = "ORDER BY r.started_at DESC, r.id DESC";
/// Candidate runs fetched at a time while filling a page from their parts.
const RUNS_PER_STEP: usize = 50;

/// `None` leaves a field as it is.
pub struct Renaming {
    pub name: Option<Option<String>>,
    pub labels: Option<Vec<String>>,
}

/// What a query about a run's parts needs to know of the run.
#[derive(Clone, Copy)]
pub(super) struct RunScope {
    pub key: i64,
    pub id: i64,
    pub started_at: Time,
}

/// Which of a run's numbered parts to fetch.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub beyond: Option<u32>,
    pub is_backwards: bool,
    pub limit: usize,
}

impl Window {
    pub fn forwards(paging: &Paging) -> Result<Self> {
        Ok(Self { beyond: paging.after()?, is_backwards: false, limit: paging.rows_to_fetch() })
    }

    /// Restricts `conditions` to the window within a run, and gives the WHERE, ORDER BY and LIMIT clauses.
    pub fn clauses(self, table: &str, run: RunScope, conditions: &mut Conditions) -> String {
        let (sign, order) = if self.is_backwards { ("<", "DESC") } else { (">", "ASC") };
        conditions.compare(&format!("{table}.run_key ="), Some(run.key));
        conditions.compare(&format!("{table}.number {sign}"), self.beyond);
        let limit = conditions.bind(self.limit as i64);
        format!("WHERE {} ORDER BY {table}.number {order} LIMIT {limit}", conditions.clause())
    }
}

impl RunRow {
    pub(super) fn scope(&self) -> RunScope {
        RunScope { key: self.key, id: self.public_id(), started_at: self.started_at }
    }
}

impl Reader<'_> {
    pub(super) fn find(&mut self, run: RunRef) -> Result<RunRow> {
        let id = match run {
            RunRef::Id(id) => Some(id),
            RunRef::Uuid(uuid) => self.db.value("SELECT id FROM identities WHERE uuid = ?1", &values![uuid])?,
            RunRef::Last => {
                self.db.value(&format!("SELECT r.id FROM runs r WHERE r.id IS NOT NULL {NEWEST_FIRST} LIMIT 1"), &[])?
            }
        };
        let id = id.ok_or(Error::NoSuchRun(run))?;
        match RunRow::by_id(&mut *self.db, id)? {
            Some(row) => Ok(row),
            None if self.db.value("SELECT count(*) FROM identities WHERE id = ?1", &values![id])? => {
                Err(Error::NotFound(Error::Deleted(run).to_string()))
            }
            None => Err(Error::NoSuchRun(run)),
        }
    }

    pub(super) fn arguments(&mut self, run_key: i64) -> Result<Option<serde_json::Value>> {
        let row = self.db.row("SELECT arguments FROM runs WHERE run_key = ?1", &values![run_key])?;
        Ok(row.map(|mut row| take_json(&mut row)).transpose()?.flatten())
    }

    pub fn run(&mut self, run: RunRef) -> Result<RunDetail> {
        let row = self.find(run)?;
        Ok(RunDetail { arguments: self.arguments(row.key)?, run: row.into_run() })
    }

    pub fn runs(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<Run>> {
        let mut conditions = Conditions::default();
        conditions.period("r.started_at", filter);
        let rows = self.newest_runs(COLUMNS, conditions, filter, paging.after()?, paging.rows_to_fetch())?;

        Ok(paging.page(into_runs(rows)?, |run| (run.started_at.millis(), run.id)))
    }

    pub fn running_count(&mut self) -> Result<i64> {
        Ok(self.db.value("SELECT count(*) FROM runs WHERE status = 'running'", &[])?)
    }

    /// The last run that has ended, of each of the most recently run series.
    pub fn last_of_each_series(&mut self, limit: usize) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM (SELECT series FROM runs WHERE series IS NOT NULL AND id IS NOT NULL GROUP BY series \
                 ORDER BY max(started_at) DESC LIMIT ?1) s \
             JOIN runs r ON r.id = (SELECT r.id FROM runs r \
                 WHERE r.series = s.series AND r.id IS NOT NULL AND r.status <> 'running' {NEWEST_FIRST} LIMIT 1)"
        );
        into_runs(self.db.query(&sql, &values![limit as i64])?)
    }

    fn newest_runs(
        &mut self,
        columns: &str,
        mut conditions: Conditions,
        filter: &Filter,
        before: Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<db::Row>> {
        conditions.run(filter);
        conditions.run_with_parts(filter);
        if let Some((started_at, id)) = before {
            let (started_at, id) = (conditions.bind(started_at), conditions.bind(id));
            conditions.add(format!("(r.started_at, r.id) < ({started_at}, {id})"));
        }
        let limit = conditions.bind(limit as i64);
        let sql = format!("SELECT {columns} FROM runs r WHERE {} {NEWEST_FIRST} LIMIT {limit}", conditions.clause());
        Ok(self.db.query(&sql, &conditions.parameters)?)
    }

    /// A page of tasks or results across runs, newest first. The counters on runs say which are worth a look.
    pub(super) fn across_runs<T>(
        &mut self,
        filter: &Filter,
        paging: &Paging,
        number: fn(&T) -> u32,
        fetch: impl Fn(&mut Self, RunScope, &Filter, Window) -> Result<Vec<T>>,
    ) -> Result<Page<T>> {
        let cursor: Option<(i64, i64, u32)> = paging.after()?;
        // The cursor's own run may have more.
        let mut before = cursor.map(|(started_at, id, _)| (started_at, id.saturating_add(1)));
        let mut found = Vec::new();
        'runs: loop {
            let mut conditions = Conditions::default();
            conditions.compare("r.last_at >=", filter.since);
            conditions.compare("r.started_at <", filter.until);
            let rows = self.newest_runs("r.run_key, r.id, r.started_at", conditions, filter, before, RUNS_PER_STEP)?;
            let is_last_step = rows.len() < RUNS_PER_STEP;
            for mut row in rows {
                let run = RunScope { key: row.take()?, id: row.take()?, started_at: row.take()? };
                let beyond = cursor.filter(|&(_, id, _)| id == run.id).map(|(.., number)| number);
                let window = Window { beyond, is_backwards: true, limit: paging.rows_to_fetch() - found.len() };
                found.extend(fetch(self, run, filter, window)?.into_iter().map(|part| (run, part)));
                if found.len() == paging.rows_to_fetch() {
                    break 'runs;
                }
                before = Some((run.started_at.millis(), run.id));
            }
            if is_last_step {
                break;
            }
        }
        Ok(paging.page(found, |(run, part)| (run.started_at.millis(), run.id, number(part))).map(|(_, part)| part))
    }
}

impl Store {
    pub fn rename(&self, run: RunRef, renaming: Renaming) -> Result<RunDetail> {
        let found = self.reader()?.find(run)?;
        self.write(&[run_lock(found.uuid)], |db| {
            let mut row = RunRow::by_id(db, found.public_id())?.ok_or(Error::NoSuchRun(run))?;
            if let Some(name) = renaming.name {
                row.facts.name = name.map(|name| name.trim().to_owned());
            }
            if let Some(labels) = renaming.labels {
                row.facts.labels.clear();
                row.facts.add_labels(labels);
            }
            row.save(db)?;
            row.save_labels(db)
        })?;
        self.reader()?.run(RunRef::Id(found.public_id()))
    }
}
