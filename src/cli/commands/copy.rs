//! `playlog copy`: adds one database's runs to another, and can be repeated.

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::Usage;
use crate::cli::output::{run_progress, say};
use crate::cli::target::{locate, open};
use crate::ingest::{Copied, copy};
use crate::phrasing::plural;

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
        let (from, to) = (locate("--from", &self.from)?, locate("--to", &self.to)?);
        if self.from == self.to {
            return Err(Usage("--from and --to are the same database".into()).into());
        }
        let (from, to) = (open(from, false)?, open(to, true)?);
        let progress = run_progress(from.reader()?.identity_count()?);
        let copied = copy(&from, &to, || progress.inc(1));
        drop(progress);
        let Copied {
            created,
            updated,
            unchanged,
            passed_over,
            tombstones,
        } = copied.context("the copy stopped; run the same command again to go on")?;
        say(format_args!(
            "Copied to {}: {} created, {updated} updated, {unchanged} unchanged.",
            to.location(),
            plural(created, "run")
        ));
        if passed_over + tombstones > 0 {
            say(format_args!(
                "{} stay deleted.",
                plural(passed_over + tombstones, "deleted run")
            ));
        }
        Ok(())
    }
}
