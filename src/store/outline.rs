//! The bare shape of a run, for reports that read much of many runs.

use super::conditions::Conditions;
use super::runs::Window;
use super::{Reader, Result};
use crate::db::{self, Row, Value, values};
use crate::model::filter::Filter;
use crate::model::objects::{RunHost, RunRef, Task};
use crate::model::status::Status;

/// A run's tasks and hosts, each at the index one below its number.
pub struct Outline {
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
        Ok(Outline { tasks: self.tasks_in(run, &all, window)?, hosts })
    }

    /// The hosts that match one of the patterns, or all, each with its index in an outline.
    pub fn host_names(&mut self, run: RunRef, patterns: &[String]) -> Result<Vec<(usize, String)>> {
        let mut conditions = Conditions::default();
        conditions.compare("run_key =", Some(self.find(run)?.key));
        conditions.names("name", patterns);
        let sql = format!("SELECT number, name FROM run_hosts WHERE {} ORDER BY number", conditions.clause());
        let name = |mut row: Row| Ok((row.take::<u32>()? as usize - 1, row.take()?));
        self.db.query(&sql, &conditions.parameters)?.into_iter().map(name).collect()
    }

    /// The results of the tasks with these numbers, which ascend, in order.
    pub fn marks(&mut self, run: RunRef, tasks: &[u32]) -> Result<Vec<Mark>> {
        let (key, mut marks) = (self.find(run)?.key, Vec::new());
        for near in tasks.chunk_by(|one, next| next - one <= 2).flat_map(|near| near.chunks(256)) {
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

fn take_mark(mut row: Row) -> db::Result<Mark> {
    let (number, task, host): (_, u32, u32) = (row.take()?, row.take()?, row.take()?);
    let (task, host) = (task as usize - 1, host as usize - 1);
    Ok(Mark { number, task, host, status: row.take()?, is_unreachable: row.take()?, retry_count: row.take()? })
}
