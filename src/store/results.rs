//! Results. A list reads rows only; the single form also opens one block.

use super::batch::Block;
use super::conditions::Conditions;
use super::runs::{RunScope, Window};
use super::shared::{KIND_COLUMNS, take_kind};
use super::{Error, Reader, Result};
use crate::db::{self, Row, values};
use crate::model::event::TaskKind;
use crate::model::filter::Filter;
use crate::model::objects::{Detail, ResultDetail, ResultSummary, RunRef};
use crate::model::page::{Page, Paging};
use crate::model::time::duration_ms;

/// A result with what only the store needs of it.
pub(super) struct StoredResult {
    pub summary: ResultSummary,
    pub is_unreachable: bool,
    pub has_facts: bool,
    /// A block and a slot in it.
    pub detail: Option<(u32, u32)>,
}

impl Reader<'_> {
    pub fn results_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        let run = self.find(run)?.scope();
        let results = self.results_in(run, filter, Window::forwards(paging)?)?;
        Ok(paging.page(results, |result| result.summary.number).map(|result| result.summary))
    }

    pub fn results(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        let page = self.across_runs(filter, paging, |result: &StoredResult| result.summary.number, Self::results_in)?;
        Ok(page.map(|result| result.summary))
    }

    pub fn result(&mut self, run: RunRef, number: u32) -> Result<ResultDetail> {
        let run = self.find(run)?.scope();
        let window = Window { beyond: number.checked_sub(1), is_backwards: false, limit: 1 };
        let found =
            self.results_in(run, &Filter::default(), window)?.pop().filter(|found| found.summary.number == number);
        let found = found.ok_or_else(|| Error::NotFound(format!("run {} has no result {number}", run.id)))?;
        let mut detail = match found.detail {
            Some((block, slot)) => self.block(run.key, block)?.detail(slot)?,
            None => Detail::default(),
        };
        if detail.diff.is_none() {
            detail.diff = detail.items.iter().filter_map(|item| item.diff.clone()).reduce(|all, next| all + &next);
        }
        Ok(ResultDetail { summary: found.summary, detail })
    }

    pub(super) fn block(&mut self, run_key: i64, number: u32) -> Result<Block> {
        let data: Vec<u8> =
            self.db.value("SELECT data FROM blocks WHERE run_key = ?1 AND number = ?2", &values![run_key, number])?;
        Ok(Block::unpack(&data)?)
    }

    pub(super) fn results_in(&mut self, run: RunScope, filter: &Filter, window: Window) -> Result<Vec<StoredResult>> {
        let mut conditions = Conditions::default();
        let key = conditions.bind(run.key);
        conditions.one_of("x.status", &filter.status);
        if !filter.status.is_empty() && filter.status.iter().all(|status| status.is_trouble()) {
            // The partial index serves only a query that repeats its condition.
            conditions.add("x.status >= 3");
        }
        let hosts = format!("x.host_no IN (SELECT h.number FROM run_hosts h WHERE h.run_key = {key} AND {{}})");
        conditions.within(&hosts, |inner| inner.names("h.name", &filter.host));
        let tasks = format!("FROM tasks t JOIN task_kinds k ON k.id = t.kind_id WHERE t.run_key = {key} AND {{}}");
        let tasks = format!(
            "x.number >= (SELECT min(t.first_result) {tasks}) AND x.number <= (SELECT max(t.last_result) {tasks}) \
             AND x.task_no IN (SELECT t.number {tasks})"
        );
        conditions.within(&tasks, |inner| inner.kind(filter));
        conditions.period_in_run("x.started_at, x.ended_at", run.started_at, filter);
        // The page is chosen first, so that only its rows are joined.
        let sql = format!(
            "SELECT x.number, p.name, p.number, t.number, {KIND_COLUMNS}, h.name, x.delegated_to, x.status, x.changed, \
                 m.text, x.item_count, x.retry_count, x.started_at, x.ended_at, x.unreachable, x.facts, x.block_no, x.slot \
             FROM (SELECT * FROM results x {clauses}) x \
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
        Ok(rows.into_iter().map(|row| take_result(row, run.id)).collect::<db::Result<_>>()?)
    }
}

fn take_result(mut row: Row, run_id: i64) -> db::Result<StoredResult> {
    let (number, play, play_number, task_number) = (row.take()?, row.take()?, row.take()?, row.take()?);
    let TaskKind { name, action, role, tags, path, line, handler } = take_kind(&mut row)?;
    let mut summary = ResultSummary {
        run_id,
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
        started_at: row.take()?,
        ended_at: row.take()?,
        duration_ms: None,
    };
    summary.duration_ms = duration_ms(summary.started_at, summary.ended_at);
    let (is_unreachable, has_facts) = (row.take()?, row.take()?);
    let detail = row.take::<Option<u32>>()?.zip(row.take()?);
    Ok(StoredResult { summary, is_unreachable, has_facts, detail })
}
