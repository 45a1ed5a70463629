//! `playlog host`: shows one host's runs, failures and changes, or its facts.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use clap::Args;
use serde::Deserialize;
use serde_json::Value;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::style::{bold, coloured_status};
use crate::cli::terminal::table::{Cell, Column, cell, optional_cell, status_cell};
use crate::cli::terminal::text::{escape_controls, indent_lines, one_line};
use crate::cli::terminal::time::time_and_age;
use crate::cli::terminal::{changes, open_failures, print, print_json, print_message};
use crate::client::{Client, ClientError, Query};
use crate::model::event::Json;
use crate::model::fleet::FactChange;
use crate::model::id::RunId;
use crate::model::objects::{ResultSummary, RunHost};
use crate::phrasing::fleet::short_value;
use crate::phrasing::message::headline;
use crate::phrasing::{UNNAMED_TASK, counts, facts};
use crate::query::filter::{HistoryOfHost, contains_wildcard};
use crate::query::page::Page;
use crate::query::path::path_segment;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog host web-01 --since 7d\n  playlog host web-01 --facts\n  playlog host web-01 --fact-history"
)]
pub struct Host {
    /// Its name in the inventory
    name: String,
    /// Print its latest facts instead
    #[arg(long)]
    facts: bool,
    /// List how its facts have changed instead
    #[arg(long, conflicts_with = "facts")]
    fact_history: bool,
    #[command(flatten)]
    listing: Listing<10>,
    #[command(flatten)]
    filters: Filters<HistoryOfHost>,
    #[command(flatten)]
    target: Target,
}

/// The fields of the API's host object that hold its facts and groups.
#[derive(Deserialize)]
struct LatestFacts {
    facts: Option<BTreeMap<String, Value>>,
    facts_run_id: Option<RunId>,
    groups: Option<Vec<String>>,
}

impl Host {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        if self.fact_history {
            return self.print_fact_history(&client);
        }
        let object = client.get_json::<Json>(&self.api_path(), &Query::new());
        let is_unknown = matches!(object, Err(ClientError::NotFound { .. }));
        if is_unknown && !self.listing.json && !self.facts && self.has_changes(&client)? {
            print(format_args!("{} is known only as a delegate.", one_line(&self.name)))?;
            return self.print_changes(&client);
        }
        let object = object?;
        if self.listing.json {
            print_json(object.get())?;
            return Ok(());
        }

        let host: RunHost = serde_json::from_str(object.get())?;
        let latest_facts: LatestFacts = serde_json::from_str(object.get())?;
        if self.facts {
            return print_all_facts(&latest_facts);
        }

        print_latest_status(&host)?;
        print_main_facts(&latest_facts)?;
        if let Some(groups) = &latest_facts.groups {
            print(format_args!("  groups: {}", one_line(&groups.join(", "))))?;
        }
        self.print_open_failures(&client)?;
        self.print_runs(&client)?;
        self.print_failures(&client)?;
        self.print_changes(&client)
    }

    fn has_changes(&self, client: &Client) -> Result<bool> {
        let mut query = self.host_filter();
        query.push(("limit", "1".to_owned()));
        let changes: Page<Json> = client.get_json("/changes", &query)?;
        Ok(!changes.items.is_empty())
    }

    fn api_path(&self) -> String {
        format!("/hosts/{}", path_segment(&self.name))
    }

    fn print_runs(&self, client: &Client) -> Result<()> {
        print(format_args!("\n{}", bold("Runs")))?;
        let path = format!("{}/runs", self.api_path());
        self.listing
            .print(client, &path, &self.filters.query, RUN_COLUMNS, run_cells)
    }

    /// The filter that selects this host in a list of all hosts' things.
    fn host_filter(&self) -> Query {
        let mut query = vec![("host", self.name.clone())];
        if contains_wildcard(&self.name) {
            query.push(("exact", "true".to_owned()));
        }
        query
    }

    /// No filter applies to these, so that none can make the host look healthy.
    fn print_open_failures(&self, client: &Client) -> Result<()> {
        let mut entries = Vec::new();
        let add_entry = |failure| entries.push(open_failures::describe(&failure));
        let fetched = self
            .listing
            .fetch(client, "/failures", &self.host_filter(), add_entry)?;
        if !entries.is_empty() {
            print_section("Still failing", &entries)?;
        }
        fetched.note_what_is_missing();
        Ok(())
    }

    fn print_failures(&self, client: &Client) -> Result<()> {
        let mut query = self.host_filter();
        query.push(("status", "failed,unreachable".to_owned()));
        query.extend_from_slice(&self.filters.query);

        let mut entries = Vec::new();
        let add_entry = |result| entries.push(failure_entry(&result));
        let fetched = self.listing.fetch(client, "/results", &query, add_entry)?;

        print_section("Failures", &entries)?;
        fetched.note_what_is_missing();
        Ok(())
    }

    fn print_fact_history(&self, client: &Client) -> Result<()> {
        let path = format!("{}/facts/history", self.api_path());
        let query = &self.filters.query;
        let fetched = self
            .listing
            .print_table(client, &path, query, FACT_CHANGE_COLUMNS, fact_change_cells)?;
        fetched.conclude(client, "changes of facts", query)
    }

    fn print_changes(&self, client: &Client) -> Result<()> {
        let mut query = self.host_filter();
        query.extend_from_slice(&self.filters.query);

        let mut entries = Vec::new();
        let add_entry = |change| entries.push(changes::describe(&change, false));
        let fetched = self.listing.fetch(client, "/changes", &query, add_entry)?;

        print_section("Changes", &entries)?;
        fetched.note_what_is_missing();
        Ok(())
    }
}

fn print_all_facts(latest: &LatestFacts) -> Result<()> {
    let Some(facts) = &latest.facts else {
        print_message("No run has gathered its facts. A log shows them only at -vvv or more.");
        return Ok(());
    };
    let json = serde_json::to_string_pretty(facts)?;
    print(escape_controls(&json))?;
    Ok(())
}

fn print_latest_status(host: &RunHost) -> io::Result<()> {
    let name = bold(one_line(&host.name));
    let status = coloured_status(host.status);
    let started = time_and_age(host.started_at);
    let kind = if host.check_mode == Some(true) {
        "dry run"
    } else {
        "run"
    };
    print(format_args!("{name}: {status} in {kind} {}, {started}", host.run_id))
}

/// Prints one line with the host's system, size and address, if any run has gathered its facts.
fn print_main_facts(latest: &LatestFacts) -> io::Result<()> {
    let (Some(facts), Some(run_id)) = (&latest.facts, latest.facts_run_id) else {
        return Ok(());
    };
    let values: Vec<String> = facts::summary(facts).into_iter().map(|row| row.value).collect();
    let summary = one_line(&values.join(", "));
    print(format_args!("  {summary} (run {run_id}; see --facts)"))
}

const RUN_COLUMNS: &[Column] = &[
    Column::whole("RUN"),
    Column::whole("STATUS"),
    Column::whole("STARTED"),
    Column::truncatable("SERIES"),
    Column::truncatable("RESULTS"),
];

fn run_cells(host: RunHost) -> Vec<Cell> {
    vec![
        cell(host.run_id),
        status_cell(host.status),
        cell(time_and_age(host.started_at)),
        optional_cell(host.series_label.or(host.series)),
        cell(counts(host.counts)),
    ]
}

/// Describes a failure, with the main line of its message below.
fn failure_entry(result: &ResultSummary) -> String {
    let heading = entry_heading(result);
    let Some(message) = &result.message else {
        return heading;
    };
    let main_line = one_line(&headline(message));
    format!("{heading}\n{}", indent_lines(&main_line))
}

const FACT_CHANGE_COLUMNS: &[Column] = &[
    Column::whole("RUN"),
    Column::whole("STARTED"),
    Column::truncatable("FACT"),
    Column::truncatable("BEFORE"),
    Column::truncatable("AFTER"),
];

fn fact_change_cells(change: FactChange) -> Vec<Cell> {
    let value_cell = |value: &Value| optional_cell((!value.is_null()).then(|| short_value(value)));
    vec![
        cell(change.run_id),
        cell(time_and_age(change.at)),
        cell(&change.key),
        value_cell(&change.before),
        value_cell(&change.after),
    ]
}

fn entry_heading(result: &ResultSummary) -> String {
    let happened = time_and_age(result.happened_at());
    let task = one_line(result.task.as_deref().unwrap_or(UNNAMED_TASK));
    let mark = if result.run_check_mode == Some(true) {
        " (dry run)"
    } else {
        ""
    };
    format!("run {} #{}  {happened}  {task}{mark}", result.run_id, result.number)
}

fn print_section(heading: &str, entries: &[String]) -> io::Result<()> {
    print(format_args!("\n{}", bold(heading)))?;
    if entries.is_empty() {
        return print("none");
    }
    print(entries.join("\n"))
}
