//! `playlog changes`, `blame` and `pending`: what was changed where, and what would be.

use std::io;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::changes::{describe, describe_pending, time_of};
use crate::cli::terminal::table::{Cell, Column, cell, optional_cell};
use crate::cli::terminal::{print_caveats, print_entries};
use crate::client::{Client, Query};
use crate::model::changes::SubjectChange;
use crate::model::event::Json;
use crate::phrasing::fleet::short_commit;
use crate::query::filter::{self, PendingChanges, contains_wildcard};
use crate::query::page::Page;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog changes --kind package --since 7d\n  \
    playlog changes --environment prod --since 2026-07-01 --until 2026-09-30 --format csv > changes.csv")]
pub struct Changes {
    /// A table, or every change as CSV, with its diff
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<filter::Changes>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
}

impl Changes {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = self.filters.query;
        match self.format {
            Format::Table => self.listing.print(&client, "/changes", &query, COLUMNS, cells),
            Format::Csv => print_csv(&client, query),
        }
    }
}

fn print_csv(client: &Client, mut query: Query) -> Result<()> {
    query.push(("limit", "1".to_owned()));
    let first_page: Page<Json> = client.get_json("/changes", &query)?;

    query.push(("format", "csv".to_owned()));
    io::copy(&mut client.get_body("/changes", &query)?, &mut io::stdout().lock())?;
    print_caveats(&first_page.caveats);
    Ok(())
}

const COLUMNS: &[Column] = &[
    Column::whole("RUN"),
    Column::whole("#"),
    Column::whole("WHEN"),
    Column::truncatable("HOST"),
    Column::whole("KIND"),
    Column::truncatable("SUBJECT"),
    Column::truncatable("TASK"),
    Column::truncatable("ACTOR"),
    Column::whole("COMMIT"),
];

fn cells(change: SubjectChange) -> Vec<Cell> {
    let time = time_of(&change);
    vec![
        cell(change.run_id),
        cell(change.number),
        cell(time),
        cell(change.host),
        cell(change.kind),
        optional_cell(change.subject),
        optional_cell(change.task),
        optional_cell(change.actor),
        optional_cell(change.git_commit.as_deref().map(short_commit)),
    ]
}

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog blame web-02 /etc/app/app.conf\n  playlog blame web-02 'nginx*' --kind package"
)]
pub struct Blame {
    /// The machine's name in the inventory
    #[arg(value_name = "HOST")]
    machine: String,
    /// The path of a file, or the name of a package, service, user or group; it may have wildcards
    #[arg(value_name = "SUBJECT")]
    changed: String,
    #[command(flatten)]
    listing: Listing<20>,
    #[command(flatten)]
    filters: Filters<filter::Blame>,
    #[command(flatten)]
    target: Target,
}

impl Blame {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let has_several_hosts = contains_wildcard(&self.machine);
        let mut query = self.filters.query;
        query.push(("host", self.machine));
        query.push(("subject", self.changed));

        let mut entries = Vec::new();
        let fetched = self
            .listing
            .fetch(&client, "/changes", &query, |change: SubjectChange| {
                entries.push(describe(&change, has_several_hosts));
            })?;
        print_entries(&entries)?;
        fetched.conclude(&client, "changes", &query)
    }
}

#[derive(Args)]
#[command(
    after_help = "Hosts that have the same diff are grouped. With --json, each host's change is an object of its own.\n\n\
    Examples:\n  playlog pending\n  playlog pending --environment production --kind file"
)]
pub struct Pending {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<PendingChanges>,
    #[command(flatten)]
    target: Target,
}

impl Pending {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;
        let path = if self.listing.json {
            "/pending"
        } else {
            "/pending/groups"
        };

        let mut entries = Vec::new();
        let fetched = self
            .listing
            .fetch(&client, path, query, |group| entries.push(describe_pending(&group)))?;
        print_entries(&entries)?;
        fetched.conclude(&client, "pending changes", query)
    }
}
