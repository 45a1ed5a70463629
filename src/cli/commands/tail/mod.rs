//! `playlog tail`: follows a run as it goes on, and reconnects if the daemon restarts.

mod event_stream;

use std::io;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use axum::http::StatusCode;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::target::Target;
use crate::cli::terminal::run_summary::{print_outcome, run_title};
use crate::cli::terminal::style::{bold, coloured_status};
use crate::cli::terminal::text::{indented_excerpt, one_line};
use crate::cli::terminal::time::time_and_age;
use crate::cli::terminal::{print, print_json, print_message};
use crate::cli::usage::UsageError;
use crate::client::{Client, ClientError, Query};
use crate::model::objects::{ResultSummary, Run, RunRef};
use crate::model::status::Status;
use crate::phrasing::UNNAMED_TASK;
use crate::query::filter::NextRun;
use crate::query::page::Page;
use crate::report::progress::Update;

use event_stream::{EventStream, ServerEvent};

const RECONNECT_DELAY: Duration = Duration::from_millis(500);
const MAX_MESSAGE_LINES: usize = 6;
const MAX_RUNNING_RUNS_SUGGESTED: usize = 3;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog tail last           Follow the latest run from its start\n  \
                        playlog tail --label prod   Wait for the next run with that label"
)]
pub struct Tail {
    /// An id, a uuid or "last" [default: wait for the next run]
    run: Option<RunRef>,
    /// Print each event as {"event": NAME, "data": the API's object}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters<NextRun>,
    #[command(flatten)]
    target: Target,
}

impl Tail {
    pub fn run(self) -> Result<()> {
        if self.run.is_some() && !self.filters.query.is_empty() {
            bail!(UsageError::TailFilterWithRun);
        }
        let client = self.target.connect_to_read()?;
        ensure!(
            !client.is_database_missing(),
            "nothing records into {}; start `playlog serve`, or give --url",
            client.name
        );

        let path = match self.run {
            Some(run) => format!("/runs/{run}/stream"),
            None => "/stream".to_owned(),
        };
        let mut follower = Follower {
            client,
            path,
            filters: self.filters.query,
            prints_json: self.json,
            last_event_id: None,
            last_task_number: 0,
        };
        follower.follow_to_end()
    }
}

/// Prints a run's events, and keeps its place in them from one connection to the next.
struct Follower {
    client: Client,
    path: String,
    filters: Query,
    prints_json: bool,
    last_event_id: Option<String>,
    /// The task whose name was printed last, or 0 before the first.
    last_task_number: u32,
}

/// Why a connection has no more events.
enum StreamEnd {
    RunEnded,
    Disconnected,
}

impl Follower {
    /// Connects again and again until the run has ended. An outage is reported once, however long it lasts.
    fn follow_to_end(&mut self) -> Result<()> {
        let mut has_reported_outage = false;
        loop {
            match self.follow_one_connection() {
                Ok(StreamEnd::RunEnded) => return Ok(()),
                Ok(StreamEnd::Disconnected) => has_reported_outage = false,
                Err(error) => {
                    // A daemon that has never sent an event is more likely a wrong address than a restart.
                    let has_received_event = self.last_event_id.is_some();
                    if !has_received_event || !is_transient(&error) {
                        return Err(error);
                    }
                    if !has_reported_outage {
                        print_message(format_args!("playlog: {error:#} Trying again."));
                        has_reported_outage = true;
                    }
                }
            }
            std::thread::sleep(RECONNECT_DELAY);
        }
    }

    fn follow_one_connection(&mut self) -> Result<StreamEnd> {
        let mut query = self.filters.clone();
        if let Some(id) = &self.last_event_id {
            query.push(("last_event_id", id.clone()));
        }

        let body = self.client.get_body(&self.path, &query)?;
        for event in EventStream::new(body) {
            self.print_event(&event)?;
            self.last_event_id = event.id;
            if event.name == "end" {
                return Ok(StreamEnd::RunEnded);
            }
        }
        Ok(StreamEnd::Disconnected)
    }

    fn print_event(&mut self, event: &ServerEvent) -> Result<()> {
        let json = event.to_json();
        // A newer daemon may send events that this version cannot parse. Only `--json` prints those.
        let update: Option<Update> = serde_json::from_str(&json).ok();

        let is_waiting = matches!(update, Some(Update::Waiting {}));
        if self.prints_json && !is_waiting {
            print_json(&json)?;
        } else if let Some(update) = update {
            self.print_update(update)?;
        }
        Ok(())
    }

    fn print_update(&mut self, update: Update) -> Result<()> {
        match update {
            Update::Waiting {} => announce_waiting(&self.client)?,
            Update::Run(run) => print(format_args!(
                "{} started {}\n",
                run_title(&run),
                time_and_age(run.started_at)
            ))?,
            Update::Task(task) => self.print_task_name(task.number, task.kind.name.as_deref())?,
            Update::Result(result) => self.print_result(&result)?,
            Update::Notice(numbered) => {
                let notice = numbered.notice;
                print(one_line(&format!("{}: {}", notice.level, notice.text)))?;
            }
            Update::End(run) => {
                print("")?;
                print_outcome(&self.client, &run)?;
            }
        }
        Ok(())
    }

    fn print_task_name(&mut self, number: u32, name: Option<&str>) -> io::Result<()> {
        self.last_task_number = number;
        print(bold(one_line(name.unwrap_or(UNNAMED_TASK))))
    }

    fn print_result(&mut self, result: &ResultSummary) -> io::Result<()> {
        // Under the free strategy a host may be at an earlier task, whose name is then printed again.
        if result.task_number != self.last_task_number {
            self.print_task_name(result.task_number, result.task.as_deref())?;
        }

        print(format_args!(
            "  {} {}",
            coloured_status(result.status),
            one_line(&result.host)
        ))?;
        if result.status != Status::Skipped
            && let Some(message) = &result.message
        {
            print(indented_excerpt(message, MAX_MESSAGE_LINES))?;
        }
        Ok(())
    }
}

/// Checks whether the daemon was unreachable or had an error of its own, so that trying again may succeed.
fn is_transient(error: &anyhow::Error) -> bool {
    let Some(error) = error.downcast_ref::<ClientError>() else {
        return false;
    };
    match error.problem() {
        Some(problem) => problem.status >= StatusCode::INTERNAL_SERVER_ERROR.as_u16(),
        None => error.is_unreachable(),
    }
}

/// Says that `tail` is waiting for a new run, and names the runs in progress, which the user may have meant.
fn announce_waiting(client: &Client) -> Result<()> {
    print_message(format_args!("Waiting for the next run in {}.", client.name));

    let query = vec![
        ("status", "running".to_owned()),
        ("limit", MAX_RUNNING_RUNS_SUGGESTED.to_string()),
    ];
    let running: Page<Run> = client.get_json("/runs", &query)?;
    for run in running.items {
        print_message(format_args!("{} is going on: playlog tail {}", run_title(&run), run.id));
    }
    Ok(())
}
