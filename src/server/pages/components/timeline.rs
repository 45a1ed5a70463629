//! The timeline that shows when a run's longest plays and tasks ran.

use std::cmp::Reverse;

use serde::Serialize;

use super::worst_status;
use crate::model::objects::{Play, Run, Task};
use crate::model::status::Status;
use crate::model::time::Time;
use crate::server::pages::budget::SizeBudget;
use crate::store::{self, Reader};

/// The longest plays are picked from this many of the run's first plays.
const MAX_PLAYS_READ: usize = 200;
const MAX_PLAYS: usize = 8;
const MAX_TASKS: usize = 12;

#[derive(Serialize)]
pub struct Timeline {
    /// They are in the order of the plays, each play before its tasks. There are none if no task has a duration.
    pub rows: Vec<TimelineRow>,
    /// The time that the whole width stands for. It is at least 1.
    total_ms: i64,
}

#[derive(Serialize)]
pub struct TimelineRow {
    play_number: u32,
    pub name: Option<String>,
    /// The worst status of a task's results. It is `None` in a play's row.
    task_status: Option<Status>,
    /// The time from the start of the run to the start of this play or task.
    offset_ms: i64,
    duration_ms: i64,
}

impl Timeline {
    pub fn load(reader: &mut Reader, run: &Run, budget: SizeBudget) -> store::Result<Self> {
        let plays = reader.plays(run.reference(), &budget.first_page(MAX_PLAYS_READ))?;
        let slowest_tasks = reader.slowest_tasks(run.reference(), budget.scale(MAX_TASKS))?;

        let mut rows = Vec::new();
        if !slowest_tasks.is_empty() {
            rows.extend(longest_play_rows(run, plays.items));
            rows.extend(slowest_tasks.into_iter().filter_map(|task| task_row(run, task)));
            // The sort is stable, so each play stays before its tasks, and those stay in order.
            rows.sort_by_key(|row| row.play_number);
        }

        // A run that has not ended has no duration, so the last row to end may set the width.
        let mut total_ms = run.duration_ms.unwrap_or(0).max(1);
        for row in &rows {
            total_ms = total_ms.max(row.offset_ms + row.duration_ms);
        }
        Ok(Self { rows, total_ms })
    }
}

impl TimelineRow {
    pub fn is_task(&self) -> bool {
        self.task_status.is_some()
    }
}

fn longest_play_rows(run: &Run, plays: Vec<Play>) -> Vec<TimelineRow> {
    let mut rows: Vec<TimelineRow> = plays
        .into_iter()
        .filter_map(|play| play_row(run, play))
        .filter(|row| row.duration_ms != 0)
        .collect();
    rows.sort_by_key(|row| Reverse(row.duration_ms));
    rows.truncate(MAX_PLAYS);
    rows
}

/// Returns `None` if the play's times are not known.
fn play_row(run: &Run, play: Play) -> Option<TimelineRow> {
    Some(TimelineRow {
        play_number: play.number,
        name: play.name,
        task_status: None,
        offset_ms: millis_into_run(run, play.started_at?),
        duration_ms: play.duration_ms?,
    })
}

/// Returns `None` if the task's times are not known.
fn task_row(run: &Run, task: Task) -> Option<TimelineRow> {
    Some(TimelineRow {
        play_number: task.play_number,
        name: task.kind.name,
        task_status: Some(worst_status(task.counts)),
        offset_ms: millis_into_run(run, task.started_at?),
        duration_ms: task.duration_ms?,
    })
}

fn millis_into_run(run: &Run, time: Time) -> i64 {
    time.millis() - run.started_at.millis()
}
