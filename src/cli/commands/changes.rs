//! `playlog changes`: lists what was changed where, as a table or as CSV.

use std::io;

use anyhow::Result;
use clap::{Args, ValueEnum};

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::print_caveats;
use crate::cli::terminal::table::{Cell, Column, cell, optional_cell};
use crate::cli::terminal::time::marked_time;
use crate::client::{Client, Query};
use crate::model::changes::SubjectChange;
use crate::model::event::Json;
use crate::phrasing::fleet::short_commit;
use crate::query::filter;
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
    let time = marked_time(change.at, change.time_source);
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
