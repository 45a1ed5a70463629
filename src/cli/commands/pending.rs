//! `playlog pending`: lists what dry runs would change, and no run has applied.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::changes::describe_pending;
use crate::cli::terminal::print_entries;
use crate::query::filter::PendingChanges;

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
