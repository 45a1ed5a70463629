//! The lists that grow while a run goes on: its console and its tasks.
//!
//! Such a list opens at its end. The script then asks for the rows from `continue_from` on, and keeps those above them,
//! so an update costs the same however long the list has become.

use serde::Serialize;

use crate::model::objects::{Run, Task};
use crate::model::status::RunStatus;
use crate::query::filter::{Filter, parse_position};
use crate::query::page::Paging;
use crate::server::pages::components::task_list::{TaskListRow, task_list_rows};
use crate::server::pages::query::PageQuery;
use crate::store::{self, Reader};

/// Which part of a numbered list a request asks for.
#[derive(Clone, Copy)]
pub struct WantedPart {
    /// The number in the request's cursor.
    after: Option<u32>,
    continue_from: Option<u32>,
}

/// How the script gets the rows that follow those of this page.
#[derive(Serialize)]
pub struct Growth {
    continue_from: u32,
    /// Whether there are more rows already.
    has_more: bool,
}

impl WantedPart {
    pub fn read(query: &mut PageQuery, paging: &Paging) -> store::Result<Self> {
        Ok(Self {
            after: paging.after()?,
            continue_from: query.take("continue_from", parse_position),
        })
    }

    /// The number of the row before the page's first.
    pub fn start(self, run: &Run, row_count: i64, page_size: usize) -> u32 {
        match (self.continue_from, self.after) {
            (Some(first), _) => first - 1,
            (None, Some(after)) => after,
            (None, None) if run.status == RunStatus::Running => (row_count as u32).saturating_sub(page_size as u32),
            (None, None) => 0,
        }
    }

    /// A page from the middle of a list does not grow, and neither does a run that has ended.
    pub fn growth(self, run: &Run, continue_from: u32, has_more: bool) -> Option<Growth> {
        let is_at_open_end = !has_more && run.status.lacks_end();
        (self.continue_from.is_some() || is_at_open_end).then_some(Growth {
            continue_from,
            has_more,
        })
    }
}

/// The cursor of the page that ends with the row `start`, if there are rows up to that.
pub fn earlier_cursor(start: u32, page_size: usize) -> Option<String> {
    if start == 0 {
        return None;
    }
    Paging::past(start.saturating_sub(page_size as u32), page_size).cursor
}

#[derive(Serialize)]
pub struct TaskList {
    rows: Vec<TaskListRow>,
    /// The number of tasks before these, and the play of the last of them.
    earlier_count: u32,
    earlier_play: Option<u32>,
    earlier_cursor: Option<String>,
    later_count: i64,
    next_cursor: Option<String>,
    growth: Option<Growth>,
}

impl TaskList {
    pub fn load(reader: &mut Reader, run: &Run, wanted: WantedPart, page_size: usize) -> store::Result<Self> {
        let start = wanted.start(run, run.task_count, page_size);
        let tasks = reader.tasks_of_run(run.reference(), &Filter::default(), &Paging::past(start, page_size))?;
        let end = start.saturating_add(tasks.items.len() as u32);
        let rows = task_list_rows(run, tasks.items);

        // The latest tasks may yet gain results, so the next update has up to half a page of them again.
        let earliest_repeated = end.saturating_sub(page_size as u32 / 2);
        let mut row_starts = rows.iter().filter_map(TaskListRow::first_task_number);
        let continue_from = row_starts.find(|&number| number > earliest_repeated);

        Ok(Self {
            growth: wanted.growth(
                run,
                continue_from.unwrap_or(end.saturating_add(1)),
                tasks.next.is_some(),
            ),
            rows,
            earlier_count: start,
            earlier_play: task_numbered(reader, run, start)?.map(|task| task.play_number),
            earlier_cursor: earlier_cursor(start, page_size),
            later_count: run.task_count - i64::from(end),
            next_cursor: tasks.next,
        })
    }
}

/// There is no task with the number 0.
pub fn task_numbered(reader: &mut Reader, run: &Run, number: u32) -> store::Result<Option<Task>> {
    let Some(previous) = number.checked_sub(1) else {
        return Ok(None);
    };
    let mut tasks = reader.tasks_of_run(run.reference(), &Filter::default(), &Paging::past(previous, 1))?;
    Ok(tasks.items.pop())
}
