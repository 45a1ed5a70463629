//! The one query for a run's results. It reads rows only, and opens no block.

use super::Reader;
use super::candidates::Candidate;
use super::filters::{has_period, index_hint_for_changes, task_check_mode};
use super::window::{RunScope, Window};
use crate::db::{Dialect, FromRow, row};
use crate::model::objects::ResultSummary;
use crate::model::status::Status;
use crate::model::time::duration_ms;
use crate::query::filter::Filter;
use crate::store::conditions::{Conditions, is_selected_by};
use crate::store::error::Result;
use crate::store::joins::{HOST_OF_RESULT, MESSAGE_OF_RESULT, PLAY_OF_TASK, TASK_OF_RESULT};
use crate::store::rows::parts::ResultRow;
use crate::store::rows::search_index::MAX_TEXT_DISTANCE;
use crate::store::rows::shared::KindRow;

/// The statuses that the partial index `results_of_note` leaves out, in the order of its definition.
const UNINDEXED_STATUSES: [Status; 2] = [Status::Ok, Status::Skipped];

/// A result's summary, with what only the store needs to know of it.
pub struct StoredResult {
    pub summary: ResultSummary,
    pub is_unreachable: bool,
    pub has_facts: bool,
    pub has_diff: bool,
    /// The number of its text in the search index.
    pub text_number: u32,
    pub detail_number: Option<u32>,
}

row! {
    struct JoinedResult {
        row: ResultRow,
        kind: KindRow,
        play_name: Option<String>,
        play_number: u32,
        task_check_mode: Option<bool>,
        host_name: String,
        message_text: Option<String>,
    }
}

impl Reader<'_> {
    /// The run's results in the window that pass the filter. In a search they are those that have all the terms, which
    /// `matching_results` checks further.
    pub(super) fn result_rows(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        window: Window,
    ) -> Result<Vec<StoredResult>> {
        let run = candidate.run;
        let dialect = self.db.dialect();
        let mut conditions = Conditions::default();

        filter_by_texts(&mut conditions, candidate, dialect);
        let index_hint = filter_by_status(&mut conditions, &filter.status, dialect);
        let is_wanted_dry_run = run.check_mode == Some(true) && filter.mentions_check_mode();
        if filter.only_real_changes && !is_wanted_dry_run {
            leave_out_check_mode_changes(&mut conditions, run, filter);
        }
        if !filter.result_numbers.is_empty() {
            conditions.is_among("x.number", &filter.result_numbers, dialect);
        }
        if filter.changed_hosts.is_some() {
            let key = conditions.bind(run.key);
            let is_matching = conditions.subclause(|inner| inner.filter_changes(filter));
            let index_hint = index_hint_for_changes(filter, dialect);
            conditions.add(format!(
                "x.number IN (SELECT c.result_no FROM changes c {index_hint} WHERE c.run_key = {key} AND {})",
                is_matching.as_deref().unwrap_or("TRUE")
            ));
        }
        conditions.filter_delegates(&filter.delegated_to);
        filter_by_host(&mut conditions, filter, run);
        filter_by_task(&mut conditions, candidate, filter, dialect);
        if has_period(filter) {
            // A result that has no time of its own counts as of its run's start.
            let run_start = conditions.bind(run.started_at);
            conditions.filter_period(&format!("{run_start} + coalesce(x.start_ms, x.end_ms, 0)"), filter);
        }

        // The subquery chooses the page first, so that only its rows are joined.
        let sql = format!(
            "SELECT {result}, {kind}, p.name AS play_name, p.number AS play_number, h.name AS host_name, \
                 t.check_mode AS task_check_mode, m.text AS message_text \
             FROM (SELECT * FROM results x {index_hint} {clauses}) x \
             LEFT JOIN tasks t ON {TASK_OF_RESULT} \
             LEFT JOIN task_kinds k ON k.id = t.kind_id \
             LEFT JOIN plays p ON {PLAY_OF_TASK} \
             LEFT JOIN run_hosts h ON {HOST_OF_RESULT} \
             LEFT JOIN messages m ON {MESSAGE_OF_RESULT} \
             ORDER BY x.number {order}",
            result = ResultRow::select_list("x"),
            kind = KindRow::select_list("k"),
            clauses = window.clauses("x", run, &mut conditions),
            order = window.direction.sql(),
        );
        let rows: Vec<JoinedResult> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(|joined| joined.into_stored_result(run)).collect())
    }
}

/// In a search, keeps the results whose texts the index has found.
fn filter_by_texts(conditions: &mut Conditions, candidate: &Candidate, dialect: &Dialect) {
    let Some(texts) = &candidate.texts else {
        return;
    };
    // The range lets the query read only a part of the run.
    if let (Some(&first), Some(&last)) = (texts.first(), texts.last()) {
        conditions.compare("x.number", ">=", first);
        conditions.compare("x.number", "<", last.saturating_add(MAX_TEXT_DISTANCE));
    }
    conditions.is_listed("x.number - x.text_back", texts, dialect);
}

/// Keeps the results that have one of the statuses. Gives the hint for the index that serves that, if one does.
pub(super) fn filter_by_status(conditions: &mut Conditions, statuses: &[Status], dialect: &Dialect) -> String {
    conditions.equals_any("x.status", statuses);
    if statuses.is_empty() || statuses.iter().any(|status| UNINDEXED_STATUSES.contains(status)) {
        return String::new();
    }
    // A partial index serves only a query that repeats the index's condition, with no parameter in it.
    for status in UNINDEXED_STATUSES {
        conditions.add(format!("x.status <> {}", status.code()));
    }
    (dialect.index_hint)("results_of_note")
}

fn leave_out_check_mode_changes(conditions: &mut Conditions, run: RunScope, filter: &Filter) {
    let key = conditions.bind(run.key);
    let check_mode = task_check_mode(run);
    let mut alternatives = vec![format!(
        "(SELECT {check_mode} FROM tasks t WHERE t.run_key = {key} AND t.number = x.task_no) = 0"
    )];
    if filter.changed_hosts.is_none() {
        alternatives.insert(0, format!("x.status <> {}", conditions.bind(Status::Changed)));
    }
    conditions.any_of(alternatives);
}

fn filter_by_host(conditions: &mut Conditions, filter: &Filter, run: RunScope) {
    if let Some(is_matching) = conditions.subclause(|inner| inner.matches_any("h.name", &filter.host)) {
        let key = conditions.bind(run.key);
        let hosts = format!("SELECT h.number FROM run_hosts h WHERE h.run_key = {key} AND {is_matching}");
        conditions.add(is_selected_by("x.host_no", &hosts));
    }
}

fn filter_by_task(conditions: &mut Conditions, candidate: &Candidate, filter: &Filter, dialect: &Dialect) {
    let Some(is_matching) = conditions.subclause(|inner| inner.filter_tasks(filter, candidate, dialect)) else {
        return;
    };
    let key = conditions.bind(candidate.run.key);
    let from_tasks =
        format!("FROM tasks t JOIN task_kinds k ON k.id = t.kind_id WHERE t.run_key = {key} AND {is_matching}");
    // The range lets the query read only a part of the run.
    conditions.add(format!("x.number >= (SELECT min(t.first_result) {from_tasks})"));
    conditions.add(format!("x.number <= (SELECT max(t.last_result) {from_tasks})"));
    conditions.add(is_selected_by("x.task_no", &format!("SELECT t.number {from_tasks}")));
}

impl JoinedResult {
    fn into_stored_result(self, run: RunScope) -> StoredResult {
        let row = self.row;
        let kind = self.kind.into_kind();
        let started_at = row.start_ms.map(|ms| run.started_at.plus(ms));
        let ended_at = row.end_ms.map(|ms| run.started_at.plus(ms));
        StoredResult {
            is_unreachable: row.is_unreachable,
            has_facts: row.has_facts,
            has_diff: row.has_diff,
            text_number: row.text_number(),
            detail_number: row.detail,
            summary: ResultSummary {
                run_id: run.id,
                run_started_at: run.started_at,
                run_check_mode: run.check_mode,
                number: row.number,
                play: self.play_name,
                play_number: self.play_number,
                task: kind.name,
                task_number: row.task,
                role: kind.role,
                action: kind.action,
                tags: kind.tags,
                path: kind.path,
                line: kind.line,
                handler: kind.handler,
                host: self.host_name,
                delegated_to: row.delegated_to,
                status: row.status,
                changed: row.changed,
                check_mode: self.task_check_mode.or(run.check_mode),
                message: self.message_text,
                item_count: row.item_count.into(),
                retry_count: row.retry_count.into(),
                started_at,
                ended_at,
                duration_ms: duration_ms(started_at, ended_at),
                snippet: None,
                snippet_field: None,
            },
        }
    }
}
