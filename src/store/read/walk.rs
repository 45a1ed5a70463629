//! Goes through the runs, from the newest or the oldest, for the lists that span runs. A run is skipped if its counters
//! or an index show that it has no match, so results need no index for each filter.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::Reader;
use super::candidates::Candidate;
use super::hosts::HOSTS_WITH_RUNS;
use super::window::{Direction, RunPosition, RunScope, Window};
use crate::db::FromRow;
use crate::model::id::RunId;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::Result;

/// The first few runs often fill a page, so the walk begins with few, and takes more at each step.
const RUNS_IN_FIRST_STEP: usize = 4;
const STEP_GROWTH: usize = 4;
/// If the step of this size has not filled the page, the matches may be few enough to look them all up.
const STEP_BEFORE_LOOKUP: usize = 64;
const MAX_RUNS_PER_STEP: usize = 512;

/// A task or result, which has a number in its run.
pub trait NumberedPart {
    fn number(&self) -> u32;
}

/// The place of a task or result in a list across runs. In a cursor it is an array of three numbers.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(i64, RunId, u32)", into = "(i64, RunId, u32)")]
struct PartPosition {
    run: RunPosition,
    number: u32,
}

impl From<(i64, RunId, u32)> for PartPosition {
    fn from((ordered_at_ms, id, number): (i64, RunId, u32)) -> Self {
        Self {
            run: RunPosition { ordered_at_ms, id },
            number,
        }
    }
}

impl From<PartPosition> for (i64, RunId, u32) {
    fn from(position: PartPosition) -> Self {
        (position.run.ordered_at_ms, position.run.id, position.number)
    }
}

struct FoundPart<T> {
    position: PartPosition,
    part: T,
}

impl Reader<'_> {
    /// A page of tasks or results across runs, in the filter's order. `fetch` gives those of one run that pass the filter.
    pub(super) fn page_across_runs<T: NumberedPart>(
        &mut self,
        filter: &Filter,
        paging: &Paging,
        mut fetch: impl FnMut(&mut Self, &Candidate, Window) -> Result<Vec<T>>,
    ) -> Result<Page<T>> {
        let cursor: Option<PartPosition> = paging.after()?;
        // The run in which the last page ended may have more, so the walk begins just ahead of it.
        let direction = Direction::of(filter);
        let start = cursor.map(|cursor| cursor.run.just_before(direction));

        let mut found = Vec::new();
        self.walk(filter, start, |reader, candidate| {
            let after = match cursor {
                Some(cursor) if cursor.run.id == candidate.run.id => Some(cursor.number),
                _ => None,
            };
            let limit = paging.rows_to_fetch() - found.len();
            let window = Window {
                after,
                direction,
                limit,
            };
            for part in fetch(reader, candidate, window)? {
                let position = PartPosition {
                    run: candidate.run.position(),
                    number: part.number(),
                };
                found.push(FoundPart { position, part });
            }
            Ok(stop_when_full(&found, paging))
        })?;
        let page = paging.page(found, |found| found.position);
        Ok(page.map(|found| found.part))
    }

    /// Visits the runs that may pass the filter and were going on in its period, in the filter's order, until `visit` breaks.
    pub(super) fn walk(
        &mut self,
        filter: &Filter,
        mut beyond: Option<RunPosition>,
        mut visit: impl FnMut(&mut Self, &Candidate) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let kinds = self.matching_kinds(filter)?;
        if kinds.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }

        let mut step_size = RUNS_IN_FIRST_STEP;
        let mut conditions = overlapping_period(filter);
        loop {
            let runs: Vec<RunScope> = self.runs_in_order(conditions.clone(), filter, beyond, step_size)?;
            let is_last_step = runs.len() < step_size;
            beyond = runs.last().map(|run| run.position());

            let mut candidates = runs.into_iter().map(Candidate::from).collect();
            if let Some(kinds) = &kinds {
                self.narrow_by_kinds(&mut candidates, kinds, &filter.status)?;
            }
            self.narrow_by_search(&mut candidates, &filter.searches)?;
            for candidate in &candidates {
                if visit(self, candidate)?.is_break() {
                    return Ok(());
                }
            }

            if is_last_step {
                return Ok(());
            }
            if step_size == STEP_BEFORE_LOOKUP
                && let Some(keys) = self.few_matching_runs(&filter.searches, kinds.as_deref())?
            {
                conditions.is_among("r.run_key", keys.iter().map(|key| key.0), self.db.dialect());
            }
            step_size = MAX_RUNS_PER_STEP.min(step_size * STEP_GROWTH);
        }
    }

    /// Reads the first runs, in the filter's order, that meet `conditions` and pass the filters on runs, hosts and result statuses.
    pub(super) fn runs_in_order<T: FromRow>(
        &mut self,
        mut conditions: Conditions,
        filter: &Filter,
        beyond: Option<RunPosition>,
        limit: usize,
    ) -> Result<Vec<T>> {
        let direction = Direction::of(filter);
        conditions.filter_runs(filter, &self.visibility);
        conditions.has_result_with_status("r", &filter.status);
        if let Some(position) = beyond {
            position.require_beyond(&mut conditions, "r.ordered_at", direction);
        }
        if filter.changed_hosts.is_some() {
            require_matching_change(&mut conditions, filter);
        }

        let mut tables = "runs r";
        let mut time_column = "r.ordered_at";
        if Pattern::only_name(&filter.host).is_some() {
            // One host's runs lie in order in the index of hosts by name, so the query is led by that index.
            tables = HOSTS_WITH_RUNS;
            time_column = "h.started_at";
            conditions.require_visible("h.team", &self.visibility);
            filter_hosts(&mut conditions, filter);
            if let Some(position) = beyond {
                let at_or_beyond = format!("{}=", direction.operator());
                conditions.compare(time_column, &at_or_beyond, position.ordered_at_ms);
            }
        } else {
            require_matching_host(&mut conditions, filter);
            self.add_lead(&mut conditions, filter)?;
        }

        let limit = conditions.bind(limit as i64);
        let order = direction.sql();
        let sql = format!(
            "SELECT {} FROM {tables} WHERE {} ORDER BY {time_column} {order}, r.id {order} LIMIT {limit}",
            T::select_list("r"),
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }
}

pub fn stop_when_full<T>(found: &[T], paging: &Paging) -> ControlFlow<()> {
    if found.len() < paging.rows_to_fetch() {
        ControlFlow::Continue(())
    } else {
        ControlFlow::Break(())
    }
}

/// Selects the runs that overlap the filter's period.
pub(super) fn overlapping_period(filter: &Filter) -> Conditions {
    let mut conditions = Conditions::default();
    conditions.filter_overlap(filter);
    conditions
}

fn require_matching_change(conditions: &mut Conditions, filter: &Filter) {
    conditions.add("r.change_count > 0");
    let Some(is_matching) = conditions.subclause(|inner| inner.filter_changes(filter)) else {
        return;
    };
    if filter.one_changed_host().is_some() {
        // The index of changes by host gives the few runs to look at.
        conditions.add(format!(
            "r.run_key IN (SELECT c.run_key FROM changes c WHERE {is_matching})"
        ));
    } else {
        conditions.add(format!(
            "EXISTS (SELECT 1 FROM changes c WHERE c.run_key = r.run_key AND {is_matching})"
        ));
    }
}

fn require_matching_host(conditions: &mut Conditions, filter: &Filter) {
    if !filter.host.is_empty()
        && let Some(is_matching) = conditions.subclause(|inner| filter_hosts(inner, filter))
    {
        conditions.has_host(&is_matching);
    }
}

fn filter_hosts(conditions: &mut Conditions, filter: &Filter) {
    conditions.matches_any("h.name", &filter.host);
    conditions.has_result_with_status("h", &filter.status);
}
