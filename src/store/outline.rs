//! The bare shape of a run, for reports that read much of many runs.

use std::rc::Rc;

use super::columns::{count_columns, damaged, take_counts};
use super::conditions::Conditions;
use super::runs::Window;
use super::shared::{KIND_COLUMNS, take_kind};
use super::{Reader, Result};
use crate::db::{self, Row, Value, values};
use crate::model::event::TaskKind;
use crate::model::id::RunId;
use crate::model::objects::{RunHost, RunRef};
use crate::model::recap::Counts;
use crate::model::status::Status;
use crate::model::time::duration_ms;
use crate::query::filter::Filter;

/// A run's tasks and hosts, each at the index one below its number.
pub struct Outline {
    pub tasks: Vec<TaskOutline>,
    pub hosts: Vec<RunHost>,
}

/// A task whose texts are shared with its twins in other runs.
pub struct TaskOutline {
    pub run_id: RunId,
    pub number: u32,
    pub play: Option<Rc<str>>,
    pub play_number: u32,
    pub kind: Rc<TaskKind>,
    pub duration_ms: Option<i64>,
    pub retried_count: u32,
    pub counts: Counts,
}

/// A result without its texts.
#[derive(Clone, Copy)]
pub struct ResultOutline {
    pub number: u32,
    /// Indices into the outline.
    pub task: usize,
    pub host: usize,
    pub status: Status,
    pub is_unreachable: bool,
    pub retry_count: u32,
}

impl Reader<'_> {
    pub fn outline(&mut self, run: RunRef) -> Result<Outline> {
        let (run, all) = (self.find(run)?.scope(), Filter::default());
        let window = Window {
            beyond: None,
            is_backwards: false,
            limit: u32::MAX as usize,
        };
        let hosts = self
            .hosts_in(run, &all, window)?
            .into_iter()
            .map(|(_, host)| host)
            .collect();
        let key = values![run.key];
        let plays = self
            .db
            .column::<Option<String>>("SELECT name FROM plays WHERE run_key = ?1 ORDER BY number", &key)?;
        let plays: Vec<Option<Rc<str>>> = plays.into_iter().map(|name| name.map(Rc::from)).collect();
        let sql = format!(
            "SELECT number, play_no, kind_id, started_at, ended_at, n_retried, {} FROM tasks WHERE run_key = ?1 ORDER BY number",
            count_columns("", "")
        );
        let rows = self.db.query(&sql, &key)?;
        let task = |mut row: Row| {
            let (number, play_number, kind_id): (_, u32, _) = (row.take()?, row.take()?, row.take()?);
            Ok(TaskOutline {
                run_id: run.id,
                number,
                play: plays[play_number as usize - 1].clone(),
                play_number,
                kind: self.kind(run.key, kind_id)?,
                duration_ms: duration_ms(row.take()?, row.take()?),
                retried_count: row.take()?,
                counts: take_counts(&mut row)?,
            })
        };
        Ok(Outline {
            tasks: rows.into_iter().map(task).collect::<Result<_>>()?,
            hosts,
        })
    }

    /// The first that is missing brings all of its run's.
    fn kind(&mut self, run_key: i64, id: i64) -> Result<Rc<TaskKind>> {
        if !self.known_kinds.contains_key(&id) {
            let sql = format!(
                "SELECT k.id, {KIND_COLUMNS} FROM task_kinds k WHERE k.id IN (SELECT kind_id FROM tasks WHERE run_key = ?1)"
            );
            for mut row in self.db.query(&sql, &values![run_key])? {
                self.known_kinds.insert(row.take()?, take_kind(&mut row)?.into());
            }
        }
        Ok(self
            .known_kinds
            .get(&id)
            .ok_or_else(|| damaged("a task's kind"))?
            .clone())
    }

    /// The hosts that match one of the patterns, or all, each with its index in an outline.
    pub fn host_names(&mut self, run: RunRef, patterns: &[String]) -> Result<Vec<(usize, String)>> {
        let mut conditions = Conditions::default();
        conditions.compare("run_key =", Some(self.find(run)?.key));
        conditions.names("name", patterns);
        let sql = format!(
            "SELECT number, name FROM run_hosts WHERE {} ORDER BY number",
            conditions.clause()
        );
        let name = |mut row: Row| Ok((row.take::<u32>()? as usize - 1, row.take()?));
        self.db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(name)
            .collect()
    }

    /// The results of the tasks with these numbers, which ascend, in order.
    pub fn result_outlines(&mut self, run: RunRef, tasks: &[u32]) -> Result<Vec<ResultOutline>> {
        let (key, mut marks) = (self.find(run)?.key, Vec::new());
        for near in tasks
            .chunk_by(|one, next| next - one <= 2)
            .flat_map(|near| near.chunks(256))
        {
            let near: Vec<Value> = near.iter().map(|&number| number.into()).collect();
            let range = "FROM tasks t WHERE t.run_key = ?1 AND t.number BETWEEN ?2 AND ?3";
            let sql = format!(
                "SELECT number, task_no, host_no, status, unreachable, retry_count FROM results WHERE run_key = ?1 \
                 AND number BETWEEN (SELECT min(t.first_result) {range}) AND (SELECT max(t.last_result) {range}) \
                 AND task_no IN"
            );
            let bounds = values![key, near[0].clone(), near[near.len() - 1].clone()];
            for row in self.db.query_in(&sql, &bounds, &near)? {
                marks.push(take_mark(row)?);
            }
        }
        marks.sort_by_key(|mark| mark.number);
        Ok(marks)
    }
}

fn take_mark(mut row: Row) -> db::Result<ResultOutline> {
    let (number, task, host): (_, u32, u32) = (row.take()?, row.take()?, row.take()?);
    let (task, host) = (task as usize - 1, host as usize - 1);
    Ok(ResultOutline {
        number,
        task,
        host,
        status: row.take()?,
        is_unreachable: row.take()?,
        retry_count: row.take()?,
    })
}
