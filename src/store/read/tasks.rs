//! Lists of plays and of tasks.

use super::Reader;
use super::candidates::Candidate;
use super::filters::has_period;
use super::walk::NumberedPart;
use super::window::{RunScope, Window};
use crate::db::{FromRow, row, values};
use crate::model::objects::{Play, RunRef, Task};
use crate::model::recap::Counts;
use crate::model::status::{Status, Vocabulary};
use crate::model::time::{Time, duration_ms};
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::joins::PLAY_OF_TASK;
use crate::store::rows::columns::count_column;
use crate::store::rows::parts::{PlayRow, TaskRow};
use crate::store::rows::shared::KindRow;

row! {
    /// A play's own row has no counters and no end. These are taken from its tasks.
    struct PlayWithTotals {
        row: PlayRow,
        ended_at: Option<Time>,
        task_count: i64,
        counts: Counts,
    }
}

impl PlayWithTotals {
    fn into_play(self, run: RunScope) -> Play {
        Play {
            run_id: run.id,
            number: self.row.number,
            name: self.row.name,
            host_pattern: self.row.host_pattern,
            batch: self.row.batch,
            started_at: self.row.started_at,
            duration_ms: duration_ms(self.row.started_at, self.ended_at),
            task_count: self.task_count,
            counts: self.counts,
        }
    }
}

row! {
    struct JoinedTask {
        row: TaskRow,
        kind: KindRow,
        play_name: Option<String>,
    }
}

impl JoinedTask {
    fn into_task(self, run: RunScope) -> Task {
        Task {
            run_id: run.id,
            number: self.row.number,
            play: self.play_name,
            play_number: self.row.play,
            kind: self.kind.into_kind(),
            check_mode: self.row.check_mode,
            started_at: self.row.started_at,
            ended_at: self.row.ended_at,
            duration_ms: duration_ms(self.row.started_at, self.row.ended_at),
            counts: self.row.counts,
            retried_count: self.row.retried_count.into(),
        }
    }
}

impl NumberedPart for Task {
    fn number(&self) -> u32 {
        self.number
    }
}

impl Reader<'_> {
    pub fn plays(&mut self, run: RunRef, paging: &Paging) -> Result<Page<Play>> {
        let run = self.find_scope(run)?;
        let window = Window::of_page(paging)?;
        let mut conditions = Conditions::default();
        let key = conditions.bind(run.key);
        // The cast is for PostgreSQL, where the sum of integers is a decimal. A play without tasks has no totals.
        let sql = format!(
            "WITH totals AS (SELECT play_no, max(ended_at) AS ended_at, count(*) AS task_count, {sums} \
                 FROM tasks WHERE run_key = {key} GROUP BY play_no) \
             SELECT {play}, totals.ended_at, coalesce(totals.task_count, 0) AS task_count, {counts} \
             FROM plays p LEFT JOIN totals ON totals.play_no = p.number {clauses}",
            sums = for_each_counter(|column| format!("CAST(sum({column}) AS BIGINT) AS {column}")),
            play = PlayRow::select_list("p"),
            counts = for_each_counter(|column| format!("coalesce(totals.{column}, 0) AS {column}")),
            clauses = window.clauses("p", run, &mut conditions),
        );
        let rows: Vec<PlayWithTotals> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let page = paging.page(rows, |play| play.row.number);
        Ok(page.map(|play| play.into_play(run)))
    }

    /// A run's tasks, in the order in which they started.
    pub fn tasks_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<Task>> {
        let run = self.find_scope(run)?;
        let tasks = self.tasks_in(&run.into(), filter, Window::of_page(paging)?)?;
        Ok(paging.page(tasks, NumberedPart::number))
    }

    /// Tasks across runs, newest first.
    pub fn tasks(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<Task>> {
        let filter = filter.clone().with_check_mode_of_tasks();
        self.page_across_runs(&filter, paging, |reader, candidate, window| {
            reader.tasks_in(candidate, &filter, window)
        })
    }

    /// The tasks of a run that took longest, in the order in which they started.
    pub fn slowest_tasks(&mut self, run: RunRef, limit: usize) -> Result<Vec<Task>> {
        let run = self.find_scope(run)?;
        let sql = "SELECT number FROM tasks WHERE run_key = ?1 AND ended_at > started_at \
                   ORDER BY ended_at - started_at DESC, number LIMIT ?2";
        let task_numbers: Vec<u32> = self.db.fetch_column(sql, &values![run.key, limit as i64])?;
        if task_numbers.is_empty() {
            return Ok(Vec::new());
        }
        self.tasks_in(
            &run.into(),
            &Filter {
                task_numbers,
                ..Filter::default()
            },
            Window::ALL,
        )
    }

    pub(super) fn tasks_in(&mut self, candidate: &Candidate, filter: &Filter, window: Window) -> Result<Vec<Task>> {
        let run = candidate.run;
        let mut conditions = Conditions::default();
        conditions.filter_tasks(filter, candidate, self.db.dialect());
        conditions.has_result_with_status("t", &filter.status);
        if has_period(filter) {
            // A task that has no time of its own counts as of its run's start.
            let run_start = conditions.bind(run.started_at);
            conditions.filter_period(&format!("coalesce(t.started_at, {run_start})"), filter);
        }
        let sql = format!(
            "SELECT {task}, {kind}, p.name AS play_name \
             FROM tasks t LEFT JOIN task_kinds k ON k.id = t.kind_id \
             LEFT JOIN plays p ON {PLAY_OF_TASK} {clauses}",
            task = TaskRow::select_list("t"),
            kind = KindRow::select_list("k"),
            clauses = window.clauses("t", run, &mut conditions),
        );
        let rows: Vec<JoinedTask> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(|row| row.into_task(run)).collect())
    }
}

/// Makes an SQL expression from the name of each status's counter column, and joins them by commas.
fn for_each_counter(expression: impl Fn(&str) -> String) -> String {
    let expressions: Vec<_> = Status::ALL
        .iter()
        .map(|&status| expression(count_column(status)))
        .collect();
    expressions.join(", ")
}
