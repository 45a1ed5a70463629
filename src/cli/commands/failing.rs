//! `playlog failing`: lists the open failures.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::open_failures::describe;
use crate::cli::terminal::{print_entries, print_message};
use crate::client::Client;
use crate::phrasing::plural;
use crate::query::filter::OpenFailures;
use crate::report::failures::OpenFailureList;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog failing\n  playlog failing --environment production --host 'web-*'")]
pub struct Failing {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<OpenFailures>,
    #[command(flatten)]
    target: Target,
}

impl Failing {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;

        let mut entries = Vec::new();
        let add_entry = |failure| entries.push(describe(&failure));
        let fetched = self.listing.fetch(&client, "/failures", query, add_entry)?;
        print_entries(&entries)?;
        fetched.conclude(&client, "open failures", query)?;
        note_untracked_runs(&client)
    }
}

fn note_untracked_runs(client: &Client) -> Result<()> {
    let list: OpenFailureList = client.get_json("/failures", &vec![("limit", "1".to_owned())])?;
    if list.untracked_run_count > 0 {
        print_message(format_args!(
            "Not followed here: {} that went wrong with neither a name nor a playbook. \
             Give a log --name when it is first imported.",
            plural(list.untracked_run_count, "run")
        ));
    }
    Ok(())
}
