//! `playlog blame`: shows who changed one thing on a host, and when.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::changes::describe;
use crate::cli::terminal::print_entries;
use crate::model::changes::SubjectChange;
use crate::query::filter::{self, contains_wildcard};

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
