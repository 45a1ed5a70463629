//! What has happened in a run since a client last asked, as the updates of an event stream.
//!
//! The client holds its [`StreamPosition`] and the daemon holds nothing, so any daemon can continue the stream.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::id::RunId;
use crate::model::objects::{ResultSummary, Run, RunNotice, RunRef, Task};
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{self, Reader};

/// One call reads at most this many tasks, and as many results and notices.
const PAGE_SIZE: usize = 500;

/// How far a client has got. Its text is the id of a server-sent event.
#[derive(Clone, Copy, PartialEq)]
pub enum StreamPosition {
    /// The client waits for the first run to be recorded past the id `after` and the time `since`.
    /// The text is the id and the time in milliseconds, as in `41.1714555800000`.
    Waiting { after: RunId, since: Time },
    /// The client follows a run. The text is the run's id and the three counts, as in `42.7.120.0`.
    InRun { run: RunId, sent: SentCounts },
    /// The client has been sent the run's end. The text is as in `42.end`.
    Ended { run: RunId },
}

/// How many of a run's parts a client has been sent. Parts are numbered from 1, so a count is also the last number.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct SentCounts {
    tasks: u32,
    results: u32,
    notices: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not the id of an event of this stream")]
pub struct InvalidPosition {
    text: String,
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

pub struct PositionedUpdate {
    /// Where a client that has received the update goes on from.
    pub position: StreamPosition,
    pub update: Update,
}

impl StreamPosition {
    pub fn start_of(run: RunId) -> Self {
        let sent = SentCounts::default();
        Self::InRun { run, sent }
    }

    /// The run that the client follows, unless it still waits for one.
    pub fn run_id(self) -> Option<RunId> {
        match self {
            Self::Waiting { .. } => None,
            Self::InRun { run, .. } | Self::Ended { run } => Some(run),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let fields: Vec<&str> = text.split('.').collect();
        match fields.as_slice() {
            [run, "end"] => Some(Self::Ended {
                run: RunId(run.parse().ok()?),
            }),
            [after, since] => Some(Self::Waiting {
                after: RunId(after.parse().ok()?),
                since: Time::from_millis(since.parse().ok()?),
            }),
            [run, tasks, results, notices] => Some(Self::InRun {
                run: RunId(run.parse().ok()?),
                sent: SentCounts {
                    tasks: tasks.parse().ok()?,
                    results: results.parse().ok()?,
                    notices: notices.parse().ok()?,
                },
            }),
            _ => None,
        }
    }
}

impl fmt::Display for StreamPosition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Waiting { after, since } => write!(out, "{after}.{}", since.millis()),
            Self::InRun { run, sent } => write!(out, "{run}.{}.{}.{}", sent.tasks, sent.results, sent.notices),
            Self::Ended { run } => write!(out, "{run}.end"),
        }
    }
}

impl FromStr for StreamPosition {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        Self::parse(text).ok_or_else(|| InvalidPosition { text: text.to_owned() })
    }
}

impl SentCounts {
    fn advance_past(&mut self, update: &Update) {
        match update {
            Update::Task(task) => self.tasks = task.number,
            Update::Result(result) => self.results = result.number,
            Update::Notice(notice) => self.notices = notice.number,
            Update::Waiting {} | Update::Run(_) | Update::End(_) => {}
        }
    }
}

/// The updates that follow `position`, or none if nothing has happened. `filter` picks the run to wait for.
pub fn next_updates(
    reader: &mut Reader,
    position: StreamPosition,
    filter: &Filter,
) -> store::Result<Vec<PositionedUpdate>> {
    match position {
        StreamPosition::Waiting { after, since } => {
            let Some(run_id) = reader.next_recorded(after, since, filter)? else {
                return Ok(Vec::new());
            };
            let run = reader.run(RunRef::Id(run_id))?.run;
            Ok(vec![PositionedUpdate {
                position: StreamPosition::start_of(run.id),
                update: Update::Run(run),
            }])
        }
        StreamPosition::InRun { run, sent } => {
            let updates = unsent_updates(reader, run, sent)?;
            Ok(with_positions(updates, run, sent))
        }
        StreamPosition::Ended { .. } => Ok(Vec::new()),
    }
}

/// The next tasks and results. The notices follow once those have run out, and the run's end comes last of all.
fn unsent_updates(reader: &mut Reader, run_id: RunId, sent: SentCounts) -> store::Result<Vec<Update>> {
    let run = reader.run(RunRef::Id(run_id))?.run;
    let unfiltered = Filter::default();
    let tasks = reader.tasks_of_run(run.reference(), &unfiltered, &Paging::past(sent.tasks, PAGE_SIZE))?;
    let results = reader.results_of_run(run.reference(), &unfiltered, &Paging::past(sent.results, PAGE_SIZE))?;
    let notices = reader.notices(run.reference(), &Paging::past(sent.notices, PAGE_SIZE))?;

    let has_more_tasks_or_results = tasks.next.is_some() || results.next.is_some();
    let mut updates = interleave(tasks.items, results, sent.tasks);
    if has_more_tasks_or_results {
        return Ok(updates);
    }

    updates.extend(notices.items.into_iter().map(Update::Notice));
    if notices.next.is_none() && run.status != RunStatus::Running {
        updates.push(Update::End(run));
    }
    Ok(updates)
}

/// Merges a page of tasks with a page of results, so that each task comes just before its first result.
/// Whatever would have to follow something on a later page is left for the next call.
fn interleave(tasks: Vec<Task>, results: Page<ResultSummary>, last_sent_task: u32) -> Vec<Update> {
    let last_known_task = tasks.last().map_or(last_sent_task, |task| task.number);
    let mut tasks = tasks.into_iter().peekable();
    let mut updates = Vec::new();

    for result in results.items {
        while let Some(task) = tasks.next_if(|task| task.number <= result.task_number) {
            updates.push(Update::Task(task));
        }
        if result.task_number > last_known_task {
            return updates;
        }
        updates.push(Update::Result(result));
    }

    if results.next.is_none() {
        updates.extend(tasks.map(Update::Task));
    }
    updates
}

fn with_positions(updates: Vec<Update>, run: RunId, mut sent: SentCounts) -> Vec<PositionedUpdate> {
    let mut positioned = Vec::with_capacity(updates.len());
    for update in updates {
        sent.advance_past(&update);
        let position = match update {
            Update::End(_) => StreamPosition::Ended { run },
            _ => StreamPosition::InRun { run, sent },
        };
        positioned.push(PositionedUpdate { position, update });
    }
    positioned
}
