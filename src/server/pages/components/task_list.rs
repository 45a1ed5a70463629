//! The list of a run's tasks by play, in which consecutive tasks that every host skipped are folded into one row.

use serde::Serialize;

use super::worst_status;
use crate::model::objects::{Run, Task};
use crate::model::status::Status;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TaskListRow {
    Play {
        number: u32,
        name: Option<String>,
    },
    Task {
        task: Box<Task>,
        /// The worst status of its results, or the run's status if the run has not got past it.
        status: String,
    },
    SkippedTasks {
        tasks: Vec<Task>,
    },
}

impl TaskListRow {
    pub fn first_task_number(&self) -> Option<u32> {
        match self {
            Self::Play { .. } => None,
            Self::Task { task, .. } => Some(task.number),
            Self::SkippedTasks { tasks } => tasks.first().map(|task| task.number),
        }
    }
}

/// `tasks` are in the order in which they ran.
pub fn task_list_rows(run: &Run, tasks: Vec<Task>) -> Vec<TaskListRow> {
    let mut rows = Vec::new();
    let mut current_play = None;
    for task in tasks {
        if current_play != Some(task.play_number) {
            current_play = Some(task.play_number);
            rows.push(TaskListRow::Play {
                number: task.play_number,
                name: task.play.clone(),
            });
        }
        add_task(&mut rows, run, task);
    }
    rows
}

fn add_task(rows: &mut Vec<TaskListRow>, run: &Run, task: Task) {
    let worst = worst_status(task.counts);

    if worst == Status::Skipped && is_last_of_unfinished_run(&task, run) {
        // The hosts that did not skip the task may just not have reported, so it is not shown as skipped.
        rows.push(task_row(task, run.status.to_string()));
    } else if worst == Status::Skipped && task.counts.skipped > 0 {
        add_skipped_task(rows, task);
    } else {
        rows.push(task_row(task, worst.to_string()));
    }
}

fn is_last_of_unfinished_run(task: &Task, run: &Run) -> bool {
    let is_last = i64::from(task.number) == run.task_count;
    is_last && run.status.lacks_end()
}

fn task_row(task: Task, status: String) -> TaskListRow {
    TaskListRow::Task {
        task: Box::new(task),
        status,
    }
}

/// Adds the task to the last row if that holds skipped tasks, and otherwise starts such a row.
fn add_skipped_task(rows: &mut Vec<TaskListRow>, task: Task) {
    match rows.last_mut() {
        Some(TaskListRow::SkippedTasks { tasks }) => tasks.push(task),
        _ => rows.push(TaskListRow::SkippedTasks { tasks: vec![task] }),
    }
}
