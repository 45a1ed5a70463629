//! Plays and tasks.

use super::columns::{count_columns, take_counts};
use super::conditions::Conditions;
use super::runs::{RunScope, Window};
use super::shared::{KIND_COLUMNS, take_kind};
use super::walk::Candidate;
use super::{Reader, Result};
use crate::db::{self, Row, values};
use crate::model::objects::{Play, RunRef, Task};
use crate::model::time::{Time, duration_ms};
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

impl Reader<'_> {
    pub fn plays(&mut self, run: RunRef, paging: &Paging) -> Result<Page<Play>> {
        let run = self.find(run)?.scope();
        Ok(paging.page(self.plays_in(run, Window::forwards(paging)?)?, |play| play.number))
    }

    pub(super) fn plays_in(&mut self, run: RunScope, window: Window) -> Result<Vec<Play>> {
        let mut conditions = Conditions::default();
        let key = conditions.bind(run.key);
        let sums = count_columns("CAST(sum(", ") AS BIGINT)");
        let sql = format!(
            "WITH s (play_no, ended_at, task_count, {names}) AS \
                 (SELECT play_no, max(ended_at), count(*), {sums} FROM tasks WHERE run_key = {key} GROUP BY play_no) \
             SELECT p.number, p.name, p.host_pattern, p.batch, p.started_at, s.ended_at, coalesce(s.task_count, 0), {totals} \
             FROM plays p LEFT JOIN s ON s.play_no = p.number {clauses}",
            names = count_columns("", ""),
            totals = count_columns("coalesce(s.", ", 0)"),
            clauses = window.clauses("p", run, &mut conditions),
        );
        let play = |mut row: Row| {
            let (number, name, host_pattern, batch) = (row.take()?, row.take()?, row.take()?, row.take()?);
            let started_at = row.take()?;
            Ok(Play {
                run_id: run.id,
                number,
                name,
                host_pattern,
                batch,
                started_at,
                duration_ms: duration_ms(started_at, row.take()?),
                task_count: row.take()?,
                counts: take_counts(&mut row)?,
            })
        };
        Ok(self
            .db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(play)
            .collect::<db::Result<_>>()?)
    }

    pub fn tasks_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<Task>> {
        let run = self.find(run)?.scope();
        Ok(
            paging.page(self.tasks_in(&run.into(), filter, Window::forwards(paging)?)?, |task| {
                task.number
            }),
        )
    }

    /// The tasks that took longest, in run order.
    pub fn slowest_tasks(&mut self, run: RunRef, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT number FROM tasks WHERE run_key = ?1 AND ended_at > started_at \
                   ORDER BY ended_at - started_at DESC, number LIMIT ?2";
        let run = self.find(run)?.scope();
        let task_numbers: Vec<_> = self.db.column(sql, &values![run.key, limit as i64])?;
        let window = Window {
            beyond: None,
            is_backwards: false,
            limit: task_numbers.len(),
        };
        self.tasks_in(
            &run.into(),
            &Filter {
                task_numbers,
                ..Filter::default()
            },
            window,
        )
    }

    pub fn tasks(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<Task>> {
        self.across_runs(
            filter,
            paging,
            |task| task.number,
            |this, run, window| this.tasks_in(run, filter, window),
        )
    }

    pub(super) fn tasks_in(&mut self, candidate: &Candidate, filter: &Filter, window: Window) -> Result<Vec<Task>> {
        let (run, mut conditions) = (candidate.run, Conditions::default());
        conditions.task(candidate.tasks.as_deref(), filter, self.db.dialect());
        conditions.counting("t", &filter.status);
        conditions.period_in_run("coalesce(t.started_at, {start})", run.started_at, filter);
        let sql = format!(
            "SELECT t.number, p.name, p.number, {KIND_COLUMNS}, t.check_mode, t.started_at, t.ended_at, {counts}, t.n_retried \
             FROM tasks t LEFT JOIN task_kinds k ON k.id = t.kind_id \
             LEFT JOIN plays p ON p.run_key = t.run_key AND p.number = t.play_no {clauses}",
            counts = count_columns("t.", ""),
            clauses = window.clauses("t", run, &mut conditions),
        );
        let task = |mut row: Row| {
            let (number, play, play_number) = (row.take()?, row.take()?, row.take()?);
            let (kind, check_mode) = (take_kind(&mut row)?, row.take()?);
            let (started_at, ended_at): (Option<Time>, Option<Time>) = (row.take()?, row.take()?);
            let (duration_ms, counts) = (duration_ms(started_at, ended_at), take_counts(&mut row)?);
            Ok(Task {
                run_id: run.id,
                number,
                play,
                play_number,
                kind,
                check_mode,
                started_at,
                ended_at,
                duration_ms,
                counts,
                retried_count: row.take()?,
            })
        };
        Ok(self
            .db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(task)
            .collect::<db::Result<_>>()?)
    }
}
