//! What has happened in a run since a follower last looked. The follower holds its place, so any daemon can go on.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::id::RunId;
use crate::model::objects::{ResultSummary, Run, RunNotice, RunRef, Task};
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

const PARTS_PER_LOOK: usize = 500;

/// Written as an event's id.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// For the first recorded run past an id, since a time.
    Waiting(RunId, Time),
    /// In a run, past so many tasks, results and notices.
    In(RunId, [u32; 3]),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", content = "data", rename_all = "snake_case")]
pub enum Update {
    Waiting {},
    Run(Run),
    Task(Task),
    Result(ResultSummary),
    Notice(RunNotice),
    End(Run),
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Waiting(id, since) => write!(out, "{id}.{}", since.millis()),
            Self::In(run, [tasks, results, notices]) => write!(out, "{run}.{tasks}.{results}.{notices}"),
        }
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let parse = || match text.split('.').collect::<Vec<_>>()[..] {
            [id, since] => Some(Self::Waiting(
                RunId(id.parse().ok()?),
                Time::from_millis(since.parse().ok()?),
            )),
            [run, tasks, results, notices] => Some(Self::In(
                RunId(run.parse().ok()?),
                [tasks.parse().ok()?, results.parse().ok()?, notices.parse().ok()?],
            )),
            _ => None,
        };
        parse().ok_or_else(|| format!("{text:?} is not the id of an event of this stream"))
    }
}

/// The next updates, each with the position after it. A task comes before its results. `filter` picks the awaited run.
pub fn look(reader: &mut Reader, position: Position, filter: &Filter) -> Result<Vec<(Position, Update)>> {
    let (id, mut seen) = match position {
        Position::In(id, seen) => (id, seen),
        Position::Waiting(after, since) => {
            let next = reader
                .next_recorded(after, since, filter)?
                .map(|id| reader.run(RunRef::Id(id)))
                .transpose()?;
            return Ok(next
                .map(|next| (Position::In(next.run.id, [0; 3]), Update::Run(next.run)))
                .into_iter()
                .collect());
        }
    };
    let (run, all) = (reader.run(RunRef::Id(id))?.run, Filter::default());
    let [past_tasks, past_results, past_notices] = seen.map(|number| Paging::past(number, PARTS_PER_LOOK));
    let tasks = reader.tasks_of_run(run.reference(), &all, &past_tasks)?;
    let results = reader.results_of_run(run.reference(), &all, &past_results)?;
    let notices = reader.notices(run.reference(), &past_notices)?;
    let has_parts = tasks.next.is_none() && results.next.is_none();
    let (mut updates, last_task) = (Vec::new(), tasks.items.last().map_or(seen[0], |task| task.number));
    let mut tasks = tasks.items.into_iter().peekable();
    let mut is_past_results = results.next.is_none();
    for result in results.items {
        while let Some(task) = tasks.next_if(|task| task.number <= result.task_number) {
            updates.push(Update::Task(task));
        }
        if result.task_number > last_task {
            is_past_results = false;
            break;
        }
        updates.push(Update::Result(result));
    }
    updates.extend(tasks.filter(|_| is_past_results).map(Update::Task));
    updates.extend(notices.items.into_iter().filter(|_| has_parts).map(Update::Notice));
    if has_parts && notices.next.is_none() && run.status != RunStatus::Running {
        updates.push(Update::End(run));
    }
    let with_position = |update: Update| {
        match &update {
            Update::Task(task) => seen[0] = task.number,
            Update::Result(result) => seen[1] = result.number,
            Update::Notice(notice) => seen[2] = notice.number,
            _ => {}
        }
        (Position::In(id, seen), update)
    };
    Ok(updates.into_iter().map(with_position).collect())
}
