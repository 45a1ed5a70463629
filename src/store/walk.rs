//! The walk over runs, newest first, that the lists across runs share. Counters and indexes pass most over.

use std::collections::{BTreeSet, HashMap};

use super::conditions::Conditions;
use super::runs::{RunScope, Window};
use super::{Reader, Result};
use crate::model::id::RunId;
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

/// A page is often filled by the first few runs. Each later step takes four times as many, up to the second number.
const RUNS_PER_STEP: (usize, usize) = (4, 512);
/// Runs whose keys are no further apart are looked up together.
const NEARBY_RUNS: i64 = 32;
/// A filter that matches this many kinds of task soon fills a page, and is quicker tried run by run.
const MOST_KINDS: usize = 2000;

/// A run that is worth a look.
pub(super) struct Candidate {
    pub run: RunScope,
    /// In a search, the numbers of the texts that may match.
    pub texts: Option<BTreeSet<u32>>,
    /// The numbers of the tasks that the filter asks for, where those have been looked up.
    pub tasks: Option<Vec<u32>>,
}

impl From<RunScope> for Candidate {
    fn from(run: RunScope) -> Self {
        Self {
            run,
            texts: None,
            tasks: None,
        }
    }
}

/// The runs' keys in order, in groups that are worth reading as one range.
pub(super) fn nearby(runs: &[Candidate]) -> Vec<Vec<i64>> {
    let mut keys: Vec<_> = runs.iter().map(|candidate| candidate.run.key).collect();
    keys.sort_unstable();
    keys.chunk_by(|one, next| next - one <= NEARBY_RUNS)
        .map(Vec::from)
        .collect()
}

impl Reader<'_> {
    /// Visits the runs that sort before `before` and were going on in the filter's period, while `visit` says to go on.
    pub(super) fn walk(
        &mut self,
        filter: &Filter,
        mut before: Option<(i64, i64)>,
        mut visit: impl FnMut(&mut Self, &Candidate) -> Result<bool>,
    ) -> Result<()> {
        let (mut step, kinds) = (RUNS_PER_STEP.0, self.kinds(filter)?);
        if kinds.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        loop {
            let mut conditions = Conditions::default();
            conditions.compare("r.last_at >=", filter.since);
            conditions.compare("r.started_at <", filter.until);
            let rows = self.newest_runs(RunScope::COLUMNS, conditions, filter, before, step)?;
            let mut runs = rows
                .into_iter()
                .map(|row| RunScope::take(row).map(Candidate::from))
                .collect::<Result<Vec<_>>>()?;
            before = runs
                .get(step - 1)
                .map(|last| (last.run.started_at.millis(), last.run.id.0));
            if let Some(kinds) = &kinds {
                self.narrow_by_kinds(&mut runs, kinds, &filter.status)?;
            }
            self.narrow_by_search(&mut runs, &filter.searches)?;
            for candidate in runs {
                if !visit(self, &candidate)? {
                    return Ok(());
                }
            }
            if before.is_none() {
                return Ok(());
            }
            step = RUNS_PER_STEP.1.min(step * 4);
        }
    }

    /// The kinds of task that the filter asks for, if it asks for some and they are few.
    fn kinds(&mut self, filter: &Filter) -> Result<Option<Vec<i64>>> {
        let mut conditions = Conditions::default();
        conditions.kind(filter);
        let sql = format!(
            "SELECT k.id FROM task_kinds k WHERE {} LIMIT {MOST_KINDS}",
            conditions.clause()
        );
        let asks = !conditions.parameters.is_empty();
        let kinds = asks.then(|| self.db.column(&sql, &conditions.parameters)).transpose()?;
        Ok(kinds.filter(|kinds| kinds.len() < MOST_KINDS))
    }

    /// Keeps the runs that have a task of these kinds with one of these statuses, and notes those tasks.
    fn narrow_by_kinds(&mut self, runs: &mut Vec<Candidate>, kinds: &[i64], statuses: &[Status]) -> Result<()> {
        let mut tasks = HashMap::<i64, Vec<_>>::new();
        for keys in nearby(runs) {
            let mut conditions = Conditions::default();
            conditions.among("t.kind_id", kinds, self.db.dialect());
            conditions.compare("t.run_key >=", keys.first().copied());
            conditions.compare("t.run_key <=", keys.last().copied());
            conditions.counting("t", statuses);
            let sql = format!("SELECT t.run_key, t.number FROM tasks t WHERE {}", conditions.clause());
            for mut row in self.db.query(&sql, &conditions.parameters)? {
                tasks.entry(row.take()?).or_default().push(row.take()?);
            }
        }
        runs.iter_mut()
            .for_each(|candidate| candidate.tasks = tasks.remove(&candidate.run.key));
        runs.retain(|candidate| candidate.tasks.is_some());
        Ok(())
    }

    /// A page of tasks or results across runs, newest first.
    pub(super) fn across_runs<T>(
        &mut self,
        filter: &Filter,
        paging: &Paging,
        number: fn(&T) -> u32,
        mut fetch: impl FnMut(&mut Self, &Candidate, Window) -> Result<Vec<T>>,
    ) -> Result<Page<T>> {
        let cursor: Option<(i64, i64, u32)> = paging.after()?;
        let mut found = Vec::new();
        // The cursor's own run may have more.
        self.walk(
            filter,
            cursor.map(|(started_at, id, _)| (started_at, id.saturating_add(1))),
            |this, candidate| {
                let run = candidate.run;
                let beyond = cursor
                    .filter(|&(_, id, _)| RunId(id) == run.id)
                    .map(|(.., number)| number);
                let window = Window {
                    beyond,
                    is_backwards: true,
                    limit: paging.rows_to_fetch() - found.len(),
                };
                found.extend(fetch(this, candidate, window)?.into_iter().map(|part| (run, part)));
                Ok(found.len() < paging.rows_to_fetch())
            },
        )?;
        Ok(paging
            .page(found, |(run, part)| (run.started_at.millis(), run.id, number(part)))
            .map(|(_, part)| part))
    }
}
