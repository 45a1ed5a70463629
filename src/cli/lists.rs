//! `playlog runs`, `results` and `hosts`.

use anyhow::Result;
use clap::Args;
use comfy_table::Cell;
use serde::de::DeserializeOwned;

use super::Usage;
use super::client::{Client, Query};
use super::filters::Filters;
use super::output::{self, Rows, cell, maybe, verdict};
use super::target::Target;
use crate::model::event::Json;
use crate::model::filter::{Hosts, HostsOfRun, List, Results, ResultsOfRun, Runs};
use crate::model::limits::shorten;
use crate::model::objects::{ResultSummary, Run, RunHost, RunRef};
use crate::model::page::{DEFAULT_LIMIT, MAX_LIMIT, Page};

#[derive(Args)]
struct Listing {
    /// The most to list
    #[arg(long, short = 'n', default_value_t = DEFAULT_LIMIT as u64, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// List everything
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print the API's objects, one a line
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct RunList {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Runs>,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct ResultList {
    /// Only this run's, in their order: an id, a uuid or "last"
    run: Option<RunRef>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Results>,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct HostList {
    /// Only this run's: an id, a uuid or "last"
    run: Option<RunRef>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Hosts>,
    #[command(flatten)]
    target: Target,
}

impl RunList {
    pub fn run(self) -> Result<()> {
        let rows =
            Rows::new(&["ID", "STATUS", "STARTED", "TOOK", "RUN", "HOSTS", "RESULTS", "RECAP"], &["RUN", "RESULTS"]);
        self.listing.print(&self.target.reader()?, "/runs", self.filters.0, rows, |run: Run| {
            vec![
                cell(run.id),
                verdict(run.status),
                cell(output::start_of(&run)),
                maybe(run.duration_ms.map(output::duration)),
                maybe(output::title_of(&run)),
                cell(run.host_count),
                cell(output::counts(run.counts)),
                verdict(run.recap_check),
            ]
        })
    }
}

impl ResultList {
    pub fn run(self) -> Result<()> {
        let client = self.target.reader()?;
        let path = path_within::<ResultsOfRun>(&client, self.run, "/results", &self.filters.0)?;
        let rows = Rows::new(&["RUN", "#", "STATUS", "HOST", "TASK", "TOOK", "MESSAGE"], &["HOST", "TASK", "MESSAGE"]);
        self.listing.print(&client, &path, self.filters.0, rows, |result: ResultSummary| {
            vec![
                cell(result.run_id),
                cell(result.number),
                verdict(result.status),
                cell(result.host),
                maybe(result.task),
                maybe(result.duration_ms.map(output::duration)),
                cell(shorten(&result.message.unwrap_or_default(), 200)),
            ]
        })
    }
}

impl HostList {
    pub fn run(self) -> Result<()> {
        let client = self.target.reader()?;
        let path = path_within::<HostsOfRun>(&client, self.run, "/hosts", &self.filters.0)?;
        let rows = Rows::new(&["HOST", "STATUS", "RUN", "STARTED", "RESULTS"], &["RESULTS"]);
        self.listing.print(&client, &path, self.filters.0, rows, |host: RunHost| {
            let started = output::local_time(host.started_at);
            vec![
                cell(host.name),
                verdict(host.status),
                cell(host.run_id),
                cell(started),
                cell(output::counts(host.counts)),
            ]
        })
    }
}

/// The path of a list, across runs or within one.
fn path_within<L: List>(client: &Client, run: Option<RunRef>, list: &str, query: &Query) -> Result<String> {
    let Some(run) = run else { return Ok(list.to_owned()) };
    if let Some((name, _)) = query.iter().find(|(name, _)| L::parameters().all(|known| known.name != *name)) {
        return Err(
            Usage(format!("--{} chooses among runs, so it does not go with a RUN", name.replace('_', "-"))).into()
        );
    }
    // "last" could be another run by the second page.
    Ok(format!("/runs/{}{list}", client.get::<Run>(&format!("/runs/{run}"), &Query::new())?.id))
}

impl Listing {
    fn print<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: Query,
        mut rows: Rows,
        cells: fn(T) -> Vec<Cell>,
    ) -> Result<()> {
        let (wanted, mut listed, mut cursor) = (if self.all { u64::MAX } else { self.limit }, 0, None);
        while listed < wanted && (listed == 0 || cursor.is_some()) {
            let mut query = query.clone();
            query.push(("limit", (wanted - listed).min(MAX_LIMIT as u64).to_string()));
            query.extend(cursor.map(|cursor| ("cursor", cursor)));
            let page: Page<Json> = client.get(path, &query)?;
            for item in &page.items {
                match self.json {
                    true => output::print_json(item.get())?,
                    false => rows.add(cells(serde_json::from_str(item.get())?)),
                }
            }
            (listed, cursor) = (listed + page.items.len() as u64, page.next);
            if page.items.is_empty() {
                break;
            }
        }
        if listed == 0 {
            let (what, matching) =
                (path.rsplit('/').next().unwrap_or_default(), if query.is_empty() { "" } else { "matching " });
            output::say(format_args!("No {matching}{what} in {}.", client.name));
        } else if !self.json {
            rows.print()?;
        }
        if cursor.is_some() {
            output::say(format_args!("The list goes on past {listed}; use --limit or --all."));
        }
        Ok(())
    }
}
