//! `playlog host`: one host's failures, runs and changes, or its facts.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::output::{self, Rows, bold, cell, harmless, maybe, one_line, painted, print, verdict};
use crate::cli::target::Target;
use crate::client::{Client, Query};
use crate::model::event::Json;
use crate::model::id::RunId;
use crate::model::objects::{Change, ResultSummary, RunHost};
use crate::phrasing::counts;
use crate::phrasing::facts::outline;
use crate::phrasing::message::headline;
use crate::query::filter::StoryOfHost;

const DIFF_LINES: usize = 30;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog host web-01 --since 7d\n  playlog host web-01 --facts")]
pub struct Host {
    /// Its name in the inventory
    name: String,
    /// Print its latest facts instead
    #[arg(long)]
    facts: bool,
    #[command(flatten)]
    listing: Listing<10>,
    #[command(flatten)]
    filters: Filters<StoryOfHost>,
    #[command(flatten)]
    target: Target,
}

#[derive(Deserialize)]
struct Gathered {
    facts: Option<BTreeMap<String, Value>>,
    facts_run_id: Option<RunId>,
}

impl Host {
    pub fn run(self) -> Result<()> {
        let (client, path) = (
            self.target.reader()?,
            format!("/hosts/{}", utf8_percent_encode(&self.name, NON_ALPHANUMERIC)),
        );
        let object: Json = client.get(&path, &Query::new())?;
        if self.listing.json {
            return Ok(output::print_json(object.get())?);
        }
        let (host, gathered): (RunHost, Gathered) =
            (serde_json::from_str(object.get())?, serde_json::from_str(object.get())?);
        if self.facts {
            match gathered.facts {
                Some(facts) => print(harmless(&serde_json::to_string_pretty(&facts)?))?,
                None => output::say("No run has gathered its facts. A log shows them only at -vvv or more."),
            }
            return Ok(());
        }
        let (name, status, when) = (
            bold(one_line(&host.name)),
            painted(host.status),
            output::when(host.started_at),
        );
        print(format_args!("{name}: {status} in run {}, {when}", host.run_id))?;
        if let Some((facts, run)) = gathered.facts.zip(gathered.facts_run_id) {
            let known: Vec<_> = outline(&facts).into_iter().map(|(_, value)| value).collect();
            print(format_args!(
                "  {} (run {run}; see --facts)",
                one_line(&known.join(", "))
            ))?;
        }
        self.show_runs(&client, &path)?;
        self.show_failures(&client)?;
        self.show_changes(&client, &path)
    }

    fn show_runs(&self, client: &Client, path: &str) -> Result<()> {
        print(format_args!("\n{}", bold("Runs")))?;
        let rows = Rows::new(
            &["RUN", "STATUS", "STARTED", "SERIES", "RESULTS"],
            &["SERIES", "RESULTS"],
        );
        self.listing.print(
            client,
            &format!("{path}/runs"),
            &self.filters.0,
            rows,
            |host: RunHost| {
                let started = cell(output::when(host.started_at));
                vec![
                    cell(host.run_id),
                    verdict(host.status),
                    started,
                    maybe(host.series),
                    cell(counts(host.counts)),
                ]
            },
        )
    }

    fn show_failures(&self, client: &Client) -> Result<()> {
        let own = vec![("host", self.name.clone()), ("status", "failed,unreachable".into())];
        let mut entries = Vec::new();
        let listed = self
            .listing
            .fetch(client, "/results", &[own, self.filters.0.clone()].concat(), |result| {
                let ResultSummary { message, .. } = &result;
                entries.push(entry(
                    &result,
                    message.as_deref().map(|message| one_line(&headline(message))),
                ));
            })?;
        print_part("Failures", &entries).map(|()| listed.mention_more())
    }

    fn show_changes(&self, client: &Client, path: &str) -> Result<()> {
        let mut entries = Vec::new();
        let listed = self
            .listing
            .fetch(client, &format!("{path}/changes"), &self.filters.0, |change: Change| {
                let diff = change
                    .diff
                    .map(|diff| output::coloured_diff(&output::first_lines(&diff, DIFF_LINES)));
                entries.push(entry(&change.summary, diff));
            })?;
        print_part("Changes", &entries).map(|()| listed.mention_more())
    }
}

fn entry(result: &ResultSummary, more: Option<String>) -> String {
    let (when, task) = (
        output::when(result.happened_at()),
        one_line(result.task.as_deref().unwrap_or("(no name)")),
    );
    let more = more
        .map(|more| format!("\n{more}").replace('\n', "\n    "))
        .unwrap_or_default();
    format!("run {} #{}  {when}  {task}{more}", result.run_id, result.number)
}

fn print_part(heading: &str, entries: &[String]) -> Result<()> {
    Ok(print(format_args!(
        "\n{}\n{}",
        bold(heading),
        if entries.is_empty() {
            "none".into()
        } else {
            entries.join("\n")
        }
    ))?)
}
