//! Results. A list reads rows only; the single form also opens one block.

use super::blocks::OpenBlocks;
use super::conditions::Conditions;
use super::runs::{RunScope, Window};
use super::search::SHARING_SPAN;
use super::shared::{KIND_COLUMNS, take_kind};
use super::walk::Candidate;
use super::{Error, Reader, Result};
use crate::db::{self, Row};
use crate::model::event::TaskKind;
use crate::model::limits::shorten;
use crate::model::objects::{Change, Detail, ResultDetail, ResultSummary, RunRef};
use crate::model::status::Status;
use crate::model::time::duration_ms;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

const RESULTS_PER_STEP: usize = 1000;
const LISTED_DIFF_BYTES: usize = 16 * 1024;

/// A result with what only the store needs of it.
pub(super) struct StoredResult {
    pub summary: ResultSummary,
    pub is_unreachable: bool,
    pub has_facts: bool,
    /// The number of its text in the search index.
    pub text: u32,
    pub detail: Option<u32>,
    pub has_diff: bool,
}

/// Opens the detail of the result that is being visited.
pub type DetailLoader<'a> = &'a mut dyn FnMut() -> Result<Detail>;

impl Reader<'_> {
    pub fn results_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        let (mut runs, window) = (vec![self.find(run)?.scope().into()], Window::forwards(paging)?);
        self.narrow_by_search(&mut runs, &filter.searches)?;
        let results = runs
            .first()
            .map(|run| self.found_in(run, filter, window))
            .transpose()?
            .unwrap_or_default();
        Ok(paging
            .page(results, |result| result.summary.number)
            .map(|result| result.summary))
    }

    pub fn results(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        self.results_across_runs(filter, paging, |summary| summary.number, |result, _| Ok(result.summary))
    }

    /// A host's changes, newest first.
    pub fn changes(&mut self, host: &str, filter: &Filter, paging: &Paging) -> Result<Page<Change>> {
        self.require_host(host)?;
        let filter = Filter {
            host: vec![host.to_owned()],
            status: vec![Status::Changed],
            ..filter.clone()
        };
        self.results_across_runs(
            &filter,
            paging,
            |change: &Change| change.summary.number,
            |result, open| {
                let diff = result
                    .has_diff
                    .then(open)
                    .transpose()?
                    .and_then(|detail| detail.whole_diff());
                Ok(Change {
                    summary: result.summary,
                    diff: diff.map(|diff| shorten(&diff, LISTED_DIFF_BYTES)),
                })
            },
        )
    }

    fn results_across_runs<T>(
        &mut self,
        filter: &Filter,
        paging: &Paging,
        number: fn(&T) -> u32,
        convert: impl Fn(StoredResult, DetailLoader) -> Result<T>,
    ) -> Result<Page<T>> {
        let is_real = filter.status.contains(&Status::Changed) && !filter.asks_about_dry_runs();
        let filter = &Filter {
            only_real_changes: is_real,
            ..filter.clone()
        };
        self.across_runs(filter, paging, number, |this, run, window| {
            let results = this.found_in(run, filter, window)?;
            let mut blocks = OpenBlocks::of(run.run.key);
            let converted = |result @ StoredResult { detail, .. }| convert(result, &mut || blocks.detail(this, detail));
            results.into_iter().map(converted).collect()
        })
    }

    /// Visits a run's results that pass the filter, in order and in bounded memory.
    pub fn each_result(
        &mut self,
        run: RunRef,
        filter: &Filter,
        mut visit: impl FnMut(ResultSummary, DetailLoader) -> Result<()>,
    ) -> Result<()> {
        let run = self.find(run)?.scope();
        let mut blocks = OpenBlocks::of(run.key);
        let mut window = Window {
            beyond: None,
            is_backwards: false,
            limit: RESULTS_PER_STEP,
        };
        loop {
            let results = self.results_in(&run.into(), filter, window)?;
            window.beyond = results.get(RESULTS_PER_STEP - 1).map(|last| last.summary.number);
            for result in results {
                visit(result.summary, &mut || blocks.detail(self, result.detail))?;
            }
            if window.beyond.is_none() {
                return Ok(());
            }
        }
    }

    pub fn result(&mut self, run: RunRef, number: u32) -> Result<ResultDetail> {
        let run = self.find(run)?.scope();
        let window = Window {
            beyond: number.checked_sub(1),
            is_backwards: false,
            limit: 1,
        };
        let found = self.results_in(&run.into(), &Filter::default(), window)?.pop();
        let found = found.filter(|found| found.summary.number == number);
        let found = found.ok_or(Error::NoSuchResult { run: run.id, number })?;
        let mut detail = OpenBlocks::of(run.key).detail(self, found.detail)?;
        detail.diff = detail.whole_diff();
        Ok(ResultDetail {
            summary: found.summary,
            detail,
        })
    }

    /// In a search, these are the results that may match.
    pub(super) fn results_in(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        window: Window,
    ) -> Result<Vec<StoredResult>> {
        let (run, dialect) = (candidate.run, self.db.dialect());
        let mut conditions = Conditions::default();
        let key = conditions.bind(run.key);
        if let Some(texts) = &candidate.texts {
            conditions.compare("x.number >=", texts.first().copied());
            conditions.compare("x.number <", texts.last().map(|last| last.saturating_add(SHARING_SPAN)));
            conditions.among("x.number - x.text_back", texts, dialect);
        }
        conditions.one_of("x.status", &filter.status);
        let mut index = String::new();
        if !filter.status.is_empty()
            && filter
                .status
                .iter()
                .all(|status| !matches!(status, Status::Ok | Status::Skipped))
        {
            index = (dialect.index_hint)("results_of_note");
            // The partial index serves only a query that repeats its condition.
            conditions.add("x.status <> 0 AND x.status <> 2");
        }
        if filter.only_real_changes {
            let is_dry = conditions.bind(run.is_dry);
            conditions.add(format!(
                "(x.status <> 1 OR (SELECT coalesce(t.check_mode, {is_dry}) FROM tasks t \
                 WHERE t.run_key = {key} AND t.number = x.task_no) = 0)"
            ));
        }
        let hosts = format!("x.host_no IN (SELECT h.number FROM run_hosts h WHERE h.run_key = {key} AND {{}})");
        conditions.within(&hosts, |inner| inner.names("h.name", &filter.host));
        let tasks = format!("FROM tasks t JOIN task_kinds k ON k.id = t.kind_id WHERE t.run_key = {key} AND {{}}");
        let tasks = format!(
            "x.number >= (SELECT min(t.first_result) {tasks}) AND x.number <= (SELECT max(t.last_result) {tasks}) \
             AND x.task_no IN (SELECT t.number {tasks})"
        );
        conditions.within(&tasks, |inner| inner.task(candidate.tasks.as_deref(), filter, dialect));
        conditions.period_in_run("{start} + coalesce(x.start_ms, x.end_ms, 0)", run.started_at, filter);
        // The page is chosen first, so that only its rows are joined.
        let sql = format!(
            "SELECT x.number, p.name, p.number, t.number, {KIND_COLUMNS}, h.name, x.delegated_to, x.status, x.changed, \
                 m.text, x.item_count, x.retry_count, x.start_ms, x.end_ms, x.unreachable, x.facts, \
                 x.number - x.text_back, x.detail_no, x.has_diff \
             FROM (SELECT * FROM results x {index} {clauses}) x \
             LEFT JOIN tasks t ON t.run_key = {key} AND t.number = x.task_no \
             LEFT JOIN task_kinds k ON k.id = t.kind_id \
             LEFT JOIN plays p ON p.run_key = {key} AND p.number = t.play_no \
             LEFT JOIN run_hosts h ON h.run_key = {key} AND h.number = x.host_no \
             LEFT JOIN messages m ON m.run_key = {key} AND m.number = x.message_no \
             ORDER BY x.number {order}",
            clauses = window.clauses("x", run, &mut conditions),
            order = if window.is_backwards { "DESC" } else { "ASC" },
        );
        let rows = self.db.query(&sql, &conditions.parameters)?;
        Ok(rows
            .into_iter()
            .map(|row| take_result(row, run))
            .collect::<db::Result<_>>()?)
    }
}

fn take_result(mut row: Row, run: RunScope) -> db::Result<StoredResult> {
    let (number, play, play_number, task_number) = (row.take()?, row.take()?, row.take()?, row.take()?);
    let TaskKind {
        name,
        action,
        role,
        tags,
        path,
        line,
        handler,
    } = take_kind(&mut row)?;
    let take_time = |row: &mut Row| row.take::<Option<i64>>().map(|ms| ms.map(|ms| run.started_at.plus(ms)));
    let mut summary = ResultSummary {
        run_id: run.id,
        run_started_at: run.started_at,
        number,
        play,
        play_number,
        task: name,
        task_number,
        role,
        action,
        tags,
        path,
        line,
        handler,
        host: row.take()?,
        delegated_to: row.take()?,
        status: row.take()?,
        changed: row.take()?,
        message: row.take()?,
        item_count: row.take()?,
        retry_count: row.take()?,
        started_at: take_time(&mut row)?,
        ended_at: take_time(&mut row)?,
        duration_ms: None,
        snippet: None,
        snippet_field: None,
    };
    summary.duration_ms = duration_ms(summary.started_at, summary.ended_at);
    let (is_unreachable, has_facts, text) = (row.take()?, row.take()?, row.take()?);
    Ok(StoredResult {
        summary,
        is_unreachable,
        has_facts,
        text,
        detail: row.take()?,
        has_diff: row.take()?,
    })
}
