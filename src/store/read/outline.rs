//! A run's tasks, hosts and results without their texts, for the reports that read much of many runs.

use std::rc::Rc;

use super::Reader;
use super::window::Window;
use crate::db::{self, FromRow, row, values};
use crate::model::event::TaskKind;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::model::recap::Counts;
use crate::model::status::Status;
use crate::model::time::duration_ms;
use crate::query::filter::Pattern;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::{KindId, RunKey};
use crate::store::rows::parts::{PlayRow, TaskRow};
use crate::store::rows::shared::KindRow;

/// The results of tasks whose numbers are no further apart than this are read as one range.
const MAX_TASK_GAP: u32 = 2;
const MAX_TASKS_PER_QUERY: usize = 256;

/// All of a run's tasks and hosts, in the order of their numbers.
pub struct Outline {
    pub tasks: Vec<TaskOutline>,
    pub hosts: Vec<HostOutline>,
}

pub struct HostOutline {
    pub name: Rc<str>,
    pub status: Status,
    /// A log that hides results may have none for a host, so a host counts as reached unless the run shows otherwise.
    pub was_reached: bool,
}

/// A task. Its kind is shared in memory with the same task in other runs.
pub struct TaskOutline {
    pub run_id: RunId,
    pub number: u32,
    pub play: Option<Rc<str>>,
    pub play_number: u32,
    pub kind: Rc<TaskKind>,
    /// The task's own check mode, or else its run's.
    pub is_in_check_mode: bool,
    pub duration_ms: Option<i64>,
    pub retried_count: u32,
    pub counts: Counts,
}

impl TaskOutline {
    /// Whether it ran on at least one host, and was not just skipped or kept from it.
    pub fn has_run(&self) -> bool {
        self.counts.total() > self.counts.skipped + self.counts.unreachable
    }
}

/// A result without its texts.
#[derive(Clone, Copy)]
pub struct ResultOutline {
    pub number: u32,
    /// These two are indices into the lists of the run's [`Outline`].
    pub task_index: usize,
    pub host_index: usize,
    pub status: Status,
    pub is_unreachable: bool,
    pub retry_count: u32,
}

pub struct HostName {
    /// Its index among the hosts of the run's [`Outline`].
    pub index: usize,
    pub name: String,
}

row! {
    /// The few columns of a result that an outline needs. A report may read a great many of these.
    struct ShortResultRow {
        number: u32,
        task_no: u32,
        host_no: u32,
        status: Status,
        unreachable: bool,
        retry_count: u32,
    }
}

impl From<ShortResultRow> for ResultOutline {
    fn from(row: ShortResultRow) -> Self {
        Self {
            number: row.number,
            task_index: index_of(row.task_no),
            host_index: index_of(row.host_no),
            status: row.status,
            is_unreachable: row.unreachable,
            retry_count: row.retry_count,
        }
    }
}

row! {
    struct ShortHostRow {
        name: String,
        status: Status,
        was_reached: bool,
    }
}

row! {
    struct NumberedName {
        number: u32,
        name: String,
    }
}

/// A run's parts are numbered from 1 without gaps.
fn index_of(number: u32) -> usize {
    number as usize - 1
}

impl Reader<'_> {
    pub fn outline(&mut self, run: RunRef) -> Result<Outline> {
        let run = self.find_scope(run)?;
        let plays: Vec<PlayRow> = self.parts_in(run, Window::ALL)?;
        let play_names: Vec<Option<Rc<str>>> = plays.into_iter().map(|play| play.name.map(Rc::from)).collect();

        let rows: Vec<TaskRow> = self.parts_in(run, Window::ALL)?;
        let mut tasks = Vec::with_capacity(rows.len());
        for row in rows {
            tasks.push(TaskOutline {
                run_id: run.id,
                number: row.number,
                play: play_names[index_of(row.play)].clone(),
                play_number: row.play,
                kind: self.task_kind(run.key, row.kind_id)?,
                is_in_check_mode: row.check_mode.or(run.check_mode) == Some(true),
                duration_ms: duration_ms(row.started_at, row.ended_at),
                retried_count: row.retried_count,
                counts: row.counts,
            });
        }

        Ok(Outline {
            tasks,
            hosts: self.host_outlines(run.key)?,
        })
    }

    fn host_outlines(&mut self, key: RunKey) -> Result<Vec<HostOutline>> {
        let sql = "SELECT name, status, \
                n_unreachable = 0 OR n_ok + n_changed + n_failed + n_ignored + n_rescued > 0 AS was_reached \
            FROM run_hosts WHERE run_key = ?1 ORDER BY number";
        let mut hosts = Vec::new();
        self.db.for_each(sql, &values![key], |row: ShortHostRow| {
            hosts.push(HostOutline {
                name: row.name.into(),
                status: row.status,
                was_reached: row.was_reached,
            });
        })?;
        // A report keeps the hosts of many runs.
        hosts.shrink_to_fit();
        Ok(hosts)
    }

    /// On a cache miss, this loads all of the run's task kinds in one query.
    fn task_kind(&mut self, run_key: RunKey, id: KindId) -> Result<Rc<TaskKind>> {
        if !self.kind_cache.contains_key(&id) {
            let sql = format!(
                "SELECT {} FROM task_kinds k WHERE k.id IN (SELECT kind_id FROM tasks WHERE run_key = ?1)",
                KindRow::select_list("k")
            );
            self.db.for_each(&sql, &values![run_key], |row: KindRow| {
                self.kind_cache
                    .entry(row.id)
                    .or_insert_with(|| Rc::new(row.into_kind()));
            })?;
        }
        let kind = self
            .kind_cache
            .get(&id)
            .ok_or_else(|| db::Error::damaged("a task's kind"))?;
        Ok(Rc::clone(kind))
    }

    /// The run's hosts that match one of the patterns, or all if there is no pattern.
    pub fn hosts_matching(&mut self, run: RunRef, patterns: &[Pattern]) -> Result<Vec<HostName>> {
        let mut conditions = Conditions::default();
        conditions.compare("run_key", "=", self.find_run(run)?.key);
        conditions.matches_any("name", patterns);
        let sql = format!(
            "SELECT number, name FROM run_hosts WHERE {} ORDER BY number",
            conditions.clause()
        );
        let rows: Vec<NumberedName> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let names = rows.into_iter().map(|row| HostName {
            index: index_of(row.number),
            name: row.name,
        });
        Ok(names.collect())
    }

    /// The results of some of a run's tasks, in the order in which they happened. `task_numbers` must be sorted.
    pub fn result_outlines(&mut self, run: RunRef, task_numbers: &[u32]) -> Result<Vec<ResultOutline>> {
        let key = self.find_run(run)?.key;
        let mut results = Vec::new();
        for nearby_tasks in task_numbers.chunk_by(|task, next| next - task <= MAX_TASK_GAP) {
            for tasks in nearby_tasks.chunks(MAX_TASKS_PER_QUERY) {
                let rows = self.results_of_nearby_tasks(key, tasks)?;
                results.extend(rows.into_iter().map(ResultOutline::from));
            }
        }
        results.sort_by_key(|result| result.number);
        Ok(results)
    }

    /// Reads the one range of results that these tasks span. `tasks` is sorted, and not empty.
    fn results_of_nearby_tasks(&mut self, key: RunKey, tasks: &[u32]) -> Result<Vec<ShortResultRow>> {
        let mut conditions = Conditions::default();
        let key = conditions.bind(key);
        let first = conditions.bind(tasks[0]);
        let last = conditions.bind(tasks[tasks.len() - 1]);
        let from_tasks = format!("FROM tasks t WHERE t.run_key = {key} AND t.number BETWEEN {first} AND {last}");
        conditions.is_listed("x.task_no", tasks, self.db.dialect());
        let sql = format!(
            "SELECT {} FROM results x WHERE x.run_key = {key} \
             AND x.number BETWEEN (SELECT min(t.first_result) {from_tasks}) AND (SELECT max(t.last_result) {from_tasks}) \
             AND {}",
            ShortResultRow::select_list("x"),
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }
}
