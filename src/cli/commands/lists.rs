//! `playlog runs`, `results` and `hosts`: the lists that are printed as tables.

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::filters::{Filters, flag_name};
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::table::{Cell, Column, cell, optional_cell, status_cell};
use crate::cli::terminal::time::{run_start, time_and_age};
use crate::cli::usage::UsageError;
use crate::client::{Client, Query};
use crate::model::objects::{ResultSummary, Run, RunHost, RunRef};
use crate::model::series::CHECK_MODE_SUFFIX;
use crate::phrasing::message::headline;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::{counts, duration, plural};
use crate::query::filter::{Hosts, HostsOfRun, List, Results, ResultsOfRun, Runs};

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog runs --status failed --since 7d\n  \
                  playlog runs --playbook site.yml --host web-01")]
pub struct RunList {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Runs>,
    #[command(flatten)]
    target: Target,
}

impl RunList {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        self.listing
            .print(&client, "/runs", &self.filters.query, RUN_COLUMNS, run_cells)
    }
}

const RUN_COLUMNS: &[Column] = &[
    Column::whole("ID"),
    Column::whole("STATUS"),
    Column::whole("STARTED"),
    Column::whole("TOOK"),
    Column::truncatable("RUN"),
    Column::whole("HOSTS"),
    Column::truncatable("RESULTS"),
    Column::whole("RECAP"),
];

fn run_cells(run: Run) -> Vec<Cell> {
    let mut title = run.metadata.title().unwrap_or("-").to_owned();
    if run.metadata.is_dry_run() {
        title.push_str(CHECK_MODE_SUFFIX);
    }
    if let Some(environment) = &run.metadata.environment {
        title = format!("{title} on {environment}");
    }
    if let Some(team) = &run.team {
        title = format!("{team}: {title}");
    }
    vec![
        cell(run.id),
        status_cell(run.status),
        cell(run_start(&run)),
        optional_cell(run.duration_ms.map(duration)),
        cell(title),
        cell(run.host_count),
        cell(no_host_note(&run).unwrap_or_else(|| counts(run.counts))),
        status_cell(run.recap_check),
    ]
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog results --status changed --since 12h\n  playlog results last --task '*nginx*'"
)]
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

impl ResultList {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = self.filters.query;

        let path = match self.run {
            Some(run) => {
                refuse_filters_outside::<ResultsOfRun>(&query)?;
                format!("{}/results", stable_run_path(&client, run)?)
            }
            None => "/results".to_owned(),
        };
        self.listing.print(&client, &path, &query, RESULT_COLUMNS, result_cells)
    }
}

const RESULT_COLUMNS: &[Column] = &[
    Column::whole("RUN"),
    Column::whole("#"),
    Column::whole("WHEN"),
    Column::whole("STATUS"),
    Column::truncatable("HOST"),
    Column::truncatable("TASK"),
    Column::whole("TOOK"),
    Column::truncatable("MESSAGE"),
];

fn result_cells(result: ResultSummary) -> Vec<Cell> {
    let happened = time_and_age(result.happened_at());
    // In a search, the text around the match is shown in place of the message.
    let message = result.snippet.or_else(|| result.message.as_deref().map(headline));
    vec![
        cell(result.run_id),
        cell(result.number),
        cell(happened),
        status_cell(result.status),
        cell(result.host),
        optional_cell(result.task),
        optional_cell(result.duration_ms.map(duration)),
        cell(message.unwrap_or_default()),
    ]
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog hosts --failing\n  playlog hosts --not-seen-since 14d\n  playlog hosts --fact 'ansible_kernel=6.1*' --group web"
)]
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

impl HostList {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let mut query = self.filters.query;

        let path = match self.run {
            Some(run) => {
                // Within one run, the failing hosts are those that failed in it.
                for parameter in query.iter_mut().filter(|(name, _)| *name == "failing") {
                    *parameter = ("status", "failed,unreachable".to_owned());
                }
                refuse_filters_outside::<HostsOfRun>(&query)?;
                format!("{}/hosts", stable_run_path(&client, run)?)
            }
            None => "/hosts".to_owned(),
        };
        self.listing.print(&client, &path, &query, HOST_COLUMNS, host_cells)
    }
}

const HOST_COLUMNS: &[Column] = &[
    Column::whole("HOST"),
    Column::whole("STATUS"),
    Column::whole("RUN"),
    Column::whole("STARTED"),
    Column::truncatable("RESULTS"),
];

fn host_cells(host: RunHost) -> Vec<Cell> {
    let mut results = counts(host.counts);
    // The latest run may be of another playbook, and must not pass for the host's health.
    if let Some(open_count @ 1..) = host.open_failure_count {
        results = format!("{}; {results}", plural(open_count, "open failure"));
    }
    vec![
        cell(host.name),
        status_cell(host.status),
        cell(host.run_id),
        cell(time_and_age(host.started_at)),
        cell(results),
    ]
}

/// Refuses any filter that `L`, a list within one run, does not take. Such a filter only chooses among runs.
fn refuse_filters_outside<L: List>(query: &Query) -> Result<()> {
    for (name, _) in query {
        if L::parameter(name).is_none() {
            bail!(UsageError::RunFilterWithRun { flag: flag_name(name) });
        }
    }
    Ok(())
}

/// Returns the run's path in the API by its id, because "last" could name another run by the second page.
fn stable_run_path(client: &Client, reference: RunRef) -> Result<String> {
    let run = client.get_run(reference)?;
    Ok(format!("/runs/{}", run.id))
}
