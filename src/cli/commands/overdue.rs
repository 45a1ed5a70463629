//! `playlog overdue`: lists the hosts that have not completed a series lately.

use anyhow::Result;
use clap::{ArgGroup, Args};

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::print_message;
use crate::cli::terminal::table::{Cell, Column, cell, optional_cell};
use crate::cli::terminal::time::time_and_age;
use crate::model::fleet::OverdueHost;
use crate::query::filter;

#[derive(Args)]
#[command(
    group(ArgGroup::new("which").args(["series", "series_id", "playbook"]).required(true).multiple(true)),
    after_help = "The hosts are those of the series and of its inventory.\n\n\
        Example:\n  playlog overdue --playbook patch.yml --within 30d --group web"
)]
pub struct Overdue {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<filter::Overdue>,
    #[command(flatten)]
    target: Target,
}

impl Overdue {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;
        let fetched = self
            .listing
            .print_table(&client, "/overdue", query, OVERDUE_COLUMNS, overdue_cells)?;
        // A filter that matches no series or no host gives a caveat, so this is good news.
        if fetched.count == 0 && fetched.caveats.is_empty() {
            print_message("No host is overdue.");
            return Ok(());
        }
        fetched.conclude(&client, "overdue hosts", query)
    }
}

const OVERDUE_COLUMNS: &[Column] = &[
    Column::truncatable("HOST"),
    Column::whole("LAST COMPLETED"),
    Column::whole("SINCE THEN"),
    Column::truncatable("SERIES"),
];

fn overdue_cells(host: OverdueHost) -> Vec<Cell> {
    let completed = match (host.completed_run_id, host.completed_run_started_at) {
        (Some(id), Some(started_at)) => format!("run {id}, {}", time_and_age(started_at)),
        _ => "never".to_owned(),
    };
    let outcome = host.outcome.map_or("in doubt", |outcome| outcome.in_words());
    vec![
        cell(host.name),
        cell(completed),
        optional_cell(host.unfinished_run_id.map(|id| format!("{outcome} in run {id}"))),
        cell(host.series.series_label),
    ]
}
