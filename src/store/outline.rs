//! The bare shape of a run, for reports that read much of many runs.

use super::runs::Window;
use super::{Reader, Result};
use crate::db::{self, Row, Value, values};
use crate::model::filter::Filter;
use crate::model::objects::{RunHost, RunRef, Task};
use crate::model::status::Status;

/// A run's tasks and hosts, each at the index one below its number.
pub struct Outline {
    key: i64,
    pub tasks: Vec<Task>,
    pub hosts: Vec<RunHost>,
}

/// A result without its texts.
#[derive(Clone, Copy)]
pub struct Mark {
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
        let window = Window { beyond: None, is_backwards: false, limit: u32::MAX as usize };
        let hosts = self.hosts_in(run, &all, window)?.into_iter().map(|(_, host)| host).collect();
        Ok(Outline { key: run.key, tasks: self.tasks_in(run, &all, window)?, hosts })
    }

    /// The results of the tasks that `is_wanted` picks, in order.
    pub fn marks(&mut self, outline: &Outline, is_wanted: impl Fn(&Task) -> bool) -> Result<Vec<Mark>> {
        let tasks: Vec<Value> =
            outline.tasks.iter().filter(|task| is_wanted(task)).map(|task| task.number.into()).collect();
        let mut marks = Vec::new();
        for near in tasks.chunks(256) {
            let range = "FROM tasks t WHERE t.run_key = ?1 AND t.number BETWEEN ?2 AND ?3";
            let sql = format!(
                "SELECT number, task_no, host_no, status, unreachable, retry_count FROM results WHERE run_key = ?1 \
                 AND number BETWEEN (SELECT min(t.first_result) {range}) AND (SELECT max(t.last_result) {range}) \
                 AND task_no IN"
            );
            let bounds = values![outline.key, near[0].clone(), near[near.len() - 1].clone()];
            for row in self.db.query_in(&sql, &bounds, near)? {
                marks.push(take_mark(row)?);
            }
        }
        marks.sort_by_key(|mark| mark.number);
        Ok(marks)
    }
}

fn take_mark(mut row: Row) -> db::Result<Mark> {
    let (number, task, host): (_, u32, u32) = (row.take()?, row.take()?, row.take()?);
    let (task, host) = (task as usize - 1, host as usize - 1);
    Ok(Mark { number, task, host, status: row.take()?, is_unreachable: row.take()?, retry_count: row.take()? })
}
