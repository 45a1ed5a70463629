//! Finding, listing and renaming runs.

use super::columns::take_json;
use super::conditions::{Conditions, is_pattern};
use super::run_row::{COLUMNS, RunRow, into_runs};
use super::{Error, Reader, Result, Store, run_lock};
use crate::db::{self, values};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunDetail, RunRef};
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

pub(super) const NEWEST_FIRST: &str = "ORDER BY r.started_at DESC, r.id DESC";

#[derive(Default)]
pub enum NameEdit {
    #[default]
    Keep,
    Remove,
    Set(String),
}

pub struct RunEdit {
    pub name: NameEdit,
    /// These replace the run's labels. `None` leaves them as they are.
    pub labels: Option<Vec<String>>,
}

/// What a query about a run's parts needs to know of the run.
#[derive(Clone, Copy)]
pub(super) struct RunScope {
    pub key: i64,
    pub id: RunId,
    pub started_at: Time,
    pub is_dry: bool,
}

impl RunScope {
    pub const COLUMNS: &str = "r.run_key, r.id, r.started_at, coalesce(r.check_mode, 0)";

    pub fn take(mut row: db::Row) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            id: row.take()?,
            started_at: row.take()?,
            is_dry: row.take()?,
        })
    }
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
        Ok(Self {
            beyond: paging.after()?,
            is_backwards: false,
            limit: paging.rows_to_fetch(),
        })
    }

    /// Restricts `conditions` to the window within a run, and gives the WHERE, ORDER BY and LIMIT clauses.
    pub fn clauses(self, table: &str, run: RunScope, conditions: &mut Conditions) -> String {
        let (sign, order) = if self.is_backwards { ("<", "DESC") } else { (">", "ASC") };
        conditions.compare(&format!("{table}.run_key ="), Some(run.key));
        conditions.compare(&format!("{table}.number {sign}"), self.beyond);
        let limit = conditions.bind(self.limit as i64);
        format!(
            "WHERE {} ORDER BY {table}.number {order} LIMIT {limit}",
            conditions.clause()
        )
    }
}

impl RunRow {
    pub(super) fn scope(&self) -> RunScope {
        RunScope {
            key: self.key,
            id: self.public_id(),
            started_at: self.started_at,
            is_dry: self.metadata.check_mode == Some(true),
        }
    }
}

impl Reader<'_> {
    pub(super) fn find(&mut self, run: RunRef) -> Result<RunRow> {
        let id = match run {
            RunRef::Id(id) => Some(id),
            RunRef::Uuid(uuid) => self
                .db
                .value("SELECT id FROM identities WHERE uuid = ?1", &values![uuid])?,
            RunRef::Last => self.db.value(
                &format!("SELECT r.id FROM runs r WHERE r.id IS NOT NULL {NEWEST_FIRST} LIMIT 1"),
                &[],
            )?,
        };
        let id = id.ok_or(Error::NoSuchRun(run))?;
        match RunRow::by_id(&mut *self.db, id)? {
            Some(row) => Ok(row),
            None if self
                .db
                .value("SELECT count(*) FROM identities WHERE id = ?1", &values![id])? =>
            {
                Err(Error::Deleted(run))
            }
            None => Err(Error::NoSuchRun(run)),
        }
    }

    pub(super) fn arguments(&mut self, run_key: i64) -> Result<Option<serde_json::Value>> {
        let row = self
            .db
            .row("SELECT arguments FROM runs WHERE run_key = ?1", &values![run_key])?;
        Ok(row.map(|mut row| take_json(&mut row)).transpose()?.flatten())
    }

    pub fn run(&mut self, run: RunRef) -> Result<RunDetail> {
        let row = self.find(run)?;
        Ok(RunDetail {
            arguments: self.arguments(row.key)?,
            run: row.into_run(),
        })
    }

    pub fn runs(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<Run>> {
        let runs = if filter.searches.is_empty() {
            let mut conditions = Conditions::default();
            conditions.period("r.started_at", filter);
            into_runs(self.newest_runs(COLUMNS, conditions, filter, paging.after()?, paging.rows_to_fetch())?)?
        } else {
            self.runs_found(filter, paging)?
        };
        Ok(paging.page(runs, |run| (run.started_at.millis(), run.id)))
    }

    /// The runs whose error, or one of whose results, matches the filter's search.
    fn runs_found(&mut self, filter: &Filter, paging: &Paging) -> Result<Vec<Run>> {
        let (mut runs, first) = (
            Vec::new(),
            Window {
                beyond: None,
                is_backwards: false,
                limit: 1,
            },
        );
        let at_any_time = Filter {
            since: None,
            until: None,
            ..filter.clone()
        };
        self.walk(filter, paging.after()?, |this, candidate| {
            let run = this.find(RunRef::Id(candidate.run.id))?.into_run();
            let error = [("error", run.error.clone().unwrap_or_default())];
            let is_in_error = filter.searches.iter().any(|search| search.snippet(&error).is_some());
            if Some(run.started_at) >= filter.since
                && (is_in_error || !this.found_in(candidate, &at_any_time, first)?.is_empty())
            {
                runs.push(run);
            }
            Ok(runs.len() < paging.rows_to_fetch())
        })?;
        Ok(runs)
    }

    /// The id that the latest run to arrive was given.
    pub fn highest_id(&mut self) -> Result<RunId> {
        Ok(self.db.value("SELECT coalesce(max(id), 0) FROM identities", &[])?)
    }

    /// The first recorded run after this id that is going on, or started from `since` on. A late journal is neither.
    pub fn next_recorded(&mut self, after: RunId, since: Time, filter: &Filter) -> Result<Option<RunId>> {
        let mut conditions = Conditions::default();
        conditions.run(filter);
        conditions.compare("r.id >", Some(after));
        let since = conditions.bind(since);
        conditions.add(format!(
            "r.source = 'callback' AND (r.status = 'running' OR r.started_at >= {since})"
        ));
        Ok(self.db.value(
            &format!("SELECT min(r.id) FROM runs r WHERE {}", conditions.clause()),
            &conditions.parameters,
        )?)
    }

    pub fn running_count(&mut self) -> Result<i64> {
        Ok(self
            .db
            .value("SELECT count(*) FROM runs WHERE status = 'running'", &[])?)
    }

    pub(super) fn newest_runs(
        &mut self,
        columns: &str,
        mut conditions: Conditions,
        filter: &Filter,
        before: Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<db::Row>> {
        conditions.run(filter);
        conditions.counting("r", &filter.status);
        let of_host = |conditions: &mut Conditions| {
            conditions.names("h.name", &filter.host);
            conditions.counting("h", &filter.status);
        };
        let (tables, start) = match &filter.host[..] {
            // One host's runs lie in order in its index.
            [name] if !is_pattern(name) => {
                of_host(&mut conditions);
                conditions.compare("h.started_at <=", before.map(|(started_at, _)| started_at));
                ("run_hosts h JOIN runs r ON r.run_key = h.run_key", "h.started_at")
            }
            [] => ("runs r", "r.started_at"),
            _ => {
                let hosts = "SELECT 1 FROM run_hosts h WHERE h.run_key = r.run_key AND h.started_at = r.started_at";
                conditions.within(&format!("EXISTS ({hosts} AND {{}})"), of_host);
                ("runs r", "r.started_at")
            }
        };
        before
            .into_iter()
            .for_each(|key| conditions.before("r.started_at, r.id", key));
        let (limit, clause) = (conditions.bind(limit as i64), conditions.clause());
        let sql =
            format!("SELECT {columns} FROM {tables} WHERE {clause} ORDER BY {start} DESC, r.id DESC LIMIT {limit}");
        Ok(self.db.query(&sql, &conditions.parameters)?)
    }
}

impl Store {
    pub fn rename(&self, run: RunRef, renaming: RunEdit) -> Result<RunDetail> {
        let found = self.reader()?.find(run)?;
        self.write(&[run_lock(found.uuid)], |db| {
            let mut row = RunRow::by_id(db, found.public_id())?.ok_or(Error::NoSuchRun(run))?;
            match renaming.name {
                NameEdit::Keep => {}
                NameEdit::Remove => row.metadata.name = None,
                NameEdit::Set(name) => row.metadata.name = Some(name.trim().to_owned()),
            }
            if let Some(labels) = renaming.labels {
                row.metadata.labels.clear();
                row.metadata.add_labels(labels);
            }
            row.save(db)?;
            row.save_labels(db)
        })?;
        self.reader()?.run(RunRef::Id(found.public_id()))
    }
}
