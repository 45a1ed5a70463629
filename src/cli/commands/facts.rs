//! `playlog facts`: counts hosts by the value of a fact.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::table::{Cell, Column, cell};
use crate::model::fleet::FactCount;
use crate::phrasing::fleet::short_value;
use crate::phrasing::some_of;
use crate::query::filter::FactCounts;
use crate::query::path::path_segment;

const MAX_NAMED_HOSTS: usize = 5;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog facts ansible_distribution_version\n  \
    playlog facts ansible_default_ipv4.gateway --group web\n\n\
    `playlog hosts --fact` lists the hosts that have a value, and `playlog host NAME --fact-history` shows what changed.")]
pub struct Facts {
    /// A fact's name, with dots before the keys of a nested one
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: String,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<FactCounts>,
    #[command(flatten)]
    target: Target,
}

impl Facts {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;
        let path = format!("/facts/{}", path_segment(&self.key));
        let fetched = self.listing.print_table(&client, &path, query, COLUMNS, cells)?;
        fetched.conclude(&client, "values", query)
    }
}

const COLUMNS: &[Column] = &[
    Column::whole("HOSTS"),
    Column::truncatable("VALUE"),
    Column::truncatable("WHICH"),
];

fn cells(count: FactCount) -> Vec<Cell> {
    vec![
        cell(count.host_count),
        cell(short_value(&count.value)),
        cell(some_of(&count.hosts, count.host_count, MAX_NAMED_HOSTS)),
    ]
}
