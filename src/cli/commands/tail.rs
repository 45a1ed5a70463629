//! `playlog tail`: follows a run as it goes on.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::Method;
use clap::Args;

use super::show;
use crate::cli::Usage;
use crate::cli::filters::Filters;
use crate::cli::output::{self, bold, one_line, painted, print};
use crate::cli::target::Target;
use crate::client::{Client, Query, Unreachable};
use crate::model::objects::{Run, RunRef};
use crate::model::status::Status;
use crate::query::filter::NextRun;
use crate::query::page::Page;
use crate::report::progress::Update;
use crate::server::Problem;

const PAUSE: Duration = Duration::from_millis(500);
const MESSAGE_LINES: usize = 6;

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

#[derive(Default)]
struct Progress {
    last_event: Option<String>,
    task: u32,
}

impl Tail {
    pub fn run(self) -> Result<()> {
        if self.run.is_some() && !self.filters.0.is_empty() {
            return Err(Usage("a filter chooses the run to wait for, so it does not go with a RUN".into()).into());
        }
        let client = self.target.reader()?;
        ensure!(
            !client.is_empty(),
            "nothing records into {}; start `playlog serve`, or give --url",
            client.name
        );
        let path = self.run.map_or("/stream".into(), |run| format!("/runs/{run}/stream"));
        let (mut progress, mut has_warned) = (Progress::default(), false);
        loop {
            match self.follow(&client, &path, &mut progress) {
                Ok(true) => return Ok(()),
                Ok(false) => has_warned = false,
                Err(error) if progress.last_event.is_none() || !may_pass(&error) => return Err(error),
                Err(_) if has_warned => {}
                Err(error) => {
                    output::say(format_args!("playlog: {error:#} Trying again."));
                    has_warned = true;
                }
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Reads one connection's events, and says whether the run has ended.
    fn follow(&self, client: &Client, path: &str, progress: &mut Progress) -> Result<bool> {
        let mut query = self.filters.0.clone();
        query.extend(progress.last_event.clone().map(|id| ("last_event_id", id)));
        let (mut name, mut id, mut data) = (String::new(), None, None);
        for line in BufReader::new(client.send(Method::GET, path, &query, None)?)
            .lines()
            .map_while(Result::ok)
        {
            match line.split_once(": ") {
                Some(("event", value)) => name = value.to_owned(),
                Some(("id", value)) => id = Some(value.to_owned()),
                Some(("data", value)) => data = Some(value.to_owned()),
                None if line.is_empty()
                    && let Some(data) = data.take() =>
                {
                    self.show(client, &format!(r#"{{"event":"{name}","data":{data}}}"#), progress)?;
                    progress.last_event = id.take();
                    if name == "end" {
                        return Ok(true);
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }

    fn show(&self, client: &Client, event: &str, progress: &mut Progress) -> Result<()> {
        let heading = |task: Option<&str>| print(bold(one_line(task.unwrap_or("(no name)"))));
        // A newer daemon may have other events.
        match serde_json::from_str(event).ok() {
            Some(Update::Waiting {}) => announce_wait(client)?,
            _ if self.json => output::print_json(event)?,
            Some(Update::Run(run)) => print(format_args!(
                "{} started {}\n",
                show::title(&run),
                output::when(run.started_at)
            ))?,
            Some(Update::Task(task)) => heading(task.kind.name.as_deref()).map(|()| progress.task = task.number)?,
            Some(Update::Result(result)) => {
                // Under the free strategy, a host may be at an earlier task.
                if std::mem::replace(&mut progress.task, result.task_number) != result.task_number {
                    heading(result.task.as_deref())?;
                }
                print(format_args!("  {} {}", painted(result.status), one_line(&result.host)))?;
                let message = result.message.filter(|_| result.status != Status::Skipped);
                message
                    .iter()
                    .try_for_each(|message| print(output::indented(message, MESSAGE_LINES)))?;
            }
            Some(Update::Notice(found)) => print(one_line(&format!("{}: {}", found.notice.level, found.notice.text)))?,
            Some(Update::End(run)) => {
                print("")?;
                show::outcome(client, &run)?;
            }
            None => {}
        }
        Ok(())
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    error.is::<Unreachable>()
        || error
            .downcast_ref::<Problem>()
            .is_some_and(|problem| problem.status >= 500)
}

fn announce_wait(client: &Client) -> Result<()> {
    output::say(format_args!("Waiting for the next run in {}.", client.name));
    let query: Query = vec![("status", "running".into()), ("limit", "3".into())];
    for run in client.get::<Page<Run>>("/runs", &query)?.items {
        output::say(format_args!(
            "{} is going on: playlog tail {}",
            show::title(&run),
            run.id
        ));
    }
    Ok(())
}
