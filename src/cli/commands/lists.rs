//! `playlog runs`, `results` and `hosts`.

use anyhow::Result;
use clap::Args;

use crate::cli::Usage;
use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::output::{self, Rows, cell, maybe, verdict};
use crate::cli::target::Target;
use crate::client::{Client, Query};
use crate::model::objects::{ResultSummary, Run, RunHost, RunRef};
use crate::model::run_metadata::DRY_SERIES;
use crate::phrasing::message::headline;
use crate::phrasing::{counts, duration};
use crate::query::filter::{Hosts, HostsOfRun, List, Results, ResultsOfRun, Runs};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog runs --status failed --since 7d\n  playlog runs --playbook site.yml --host web-01"
)]
pub struct RunList {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Runs>,
    #[command(flatten)]
    target: Target,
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

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog hosts --failing\n  playlog hosts --not-seen-since 14d")]
pub struct HostList {
    /// Only this run's: an id, a uuid or "last"
    run: Option<RunRef>,
    /// Only those that failed or were unreachable
    #[arg(long, conflicts_with = "status")]
    failing: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Hosts>,
    #[command(flatten)]
    target: Target,
}

impl RunList {
    pub fn run(self) -> Result<()> {
        let rows = Rows::new(
            &["ID", "STATUS", "STARTED", "TOOK", "RUN", "HOSTS", "RESULTS", "RECAP"],
            &["RUN", "RESULTS"],
        );
        self.listing
            .print(&self.target.reader()?, "/runs", &self.filters.0, rows, |run: Run| {
                vec![
                    cell(run.id),
                    verdict(run.status),
                    cell(output::start_of(&run)),
                    maybe(run.duration_ms.map(duration)),
                    cell(format!(
                        "{}{}",
                        run.metadata.title().unwrap_or("-"),
                        if run.metadata.check_mode == Some(true) {
                            DRY_SERIES
                        } else {
                            ""
                        }
                    )),
                    cell(run.host_count),
                    cell(counts(run.counts)),
                    verdict(run.recap_check),
                ]
            })
    }
}

impl ResultList {
    pub fn run(self) -> Result<()> {
        let client = self.target.reader()?;
        let path = path_within::<ResultsOfRun>(&client, self.run, "/results", &self.filters.0)?;
        let rows = Rows::new(
            &["RUN", "#", "WHEN", "STATUS", "HOST", "TASK", "TOOK", "MESSAGE"],
            &["HOST", "TASK", "MESSAGE"],
        );
        self.listing
            .print(&client, &path, &self.filters.0, rows, |result: ResultSummary| {
                vec![
                    cell(result.run_id),
                    cell(result.number),
                    cell(output::when(result.happened_at())),
                    verdict(result.status),
                    cell(result.host),
                    maybe(result.task),
                    maybe(result.duration_ms.map(duration)),
                    cell(
                        result
                            .snippet
                            .or(result.message.as_deref().map(headline))
                            .unwrap_or_default(),
                    ),
                ]
            })
    }
}

impl HostList {
    pub fn run(mut self) -> Result<()> {
        self.filters
            .0
            .extend(self.failing.then(|| ("status", "failed,unreachable".into())));
        let client = self.target.reader()?;
        let path = path_within::<HostsOfRun>(&client, self.run, "/hosts", &self.filters.0)?;
        let rows = Rows::new(&["HOST", "STATUS", "RUN", "STARTED", "RESULTS"], &["RESULTS"]);
        self.listing
            .print(&client, &path, &self.filters.0, rows, |host: RunHost| {
                let started = output::when(host.started_at);
                vec![
                    cell(host.name),
                    verdict(host.status),
                    cell(host.run_id),
                    cell(started),
                    cell(counts(host.counts)),
                ]
            })
    }
}

/// The path of a list, across runs or within one.
fn path_within<L: List>(client: &Client, run: Option<RunRef>, list: &str, query: &Query) -> Result<String> {
    let Some(run) = run else { return Ok(list.to_owned()) };
    if let Some((name, _)) = query
        .iter()
        .find(|(name, _)| L::parameters().all(|known| known.name != *name))
    {
        return Err(Usage(format!(
            "--{} chooses among runs, so it does not go with a RUN",
            name.replace('_', "-")
        ))
        .into());
    }
    // "last" could be another run by the second page.
    Ok(format!(
        "/runs/{}{list}",
        client.get::<Run>(&format!("/runs/{run}"), &Query::new())?.id
    ))
}
