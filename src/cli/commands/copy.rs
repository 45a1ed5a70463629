//! `playlog copy`: adds one database's runs to another. It is safe to repeat, and then copies only what is new.

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::cli::target::{open_existing, open_or_create, parse_location};
use crate::cli::terminal::{print_message, progress};
use crate::cli::usage::UsageError;
use crate::client::operator;
use crate::ingest::{CopySummary, copy};
use crate::phrasing::plural;
use crate::store::Location;

#[derive(Args)]
pub struct Copy {
    /// The database to read: an SQLite file or a postgres:// URL
    #[arg(long, value_name = "DB")]
    from: String,
    /// The database to add its runs to
    #[arg(long, value_name = "DB")]
    to: String,
}

impl Copy {
    pub fn run(self) -> Result<()> {
        let source_location = parse_location("--from", &self.from)?;
        let destination_location = parse_location("--to", &self.to)?;
        if self.from == self.to {
            bail!(UsageError::CopyToItself);
        }
        let source = open_existing(source_location)?;
        let destination = open_or_create(destination_location)?;

        let bar = progress::runs_bar(source.identity_count()?);
        let copied = copy(&operator(), &source, &destination, || bar.inc(1))
            .context("the copy stopped; run the same command again to go on")?;
        bar.finish_and_clear();

        print_totals(&copied, destination.location());
        if !source.tokens()?.is_empty() && destination.tokens()?.is_empty() {
            print_message(
                "Tokens are not copied. Make them again with `playlog token create` before you serve the copy, \
                 or anyone who can reach its daemon will see and change every run.",
            );
        }
        Ok(())
    }
}

fn print_totals(copied: &CopySummary, destination: &Location) {
    print_message(format_args!(
        "Copied to {destination}: {} created, {} updated, {} unchanged.",
        plural(copied.created, "run"),
        copied.updated,
        copied.unchanged
    ));

    // A run that was deleted from either database is deleted in the destination.
    let deleted = copied.skipped + copied.tombstones;
    if deleted > 0 {
        print_message(format_args!("{} stay deleted.", plural(deleted, "deleted run")));
    }
}
