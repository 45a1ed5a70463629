//! `playlog redact`: masks stored runs by today's rules, and leaves no trace of the old text.

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::output::{run_progress, say};
use crate::cli::target::DatabaseFlag;
use crate::ingest::{Rewritten, rewrite};
use crate::phrasing::plural;
use crate::store::Location;

#[derive(Args)]
pub struct Redact {
    /// Also mask this regular expression, or its first group; may be repeated
    #[arg(long = "pattern", value_name = "REGEX")]
    patterns: Vec<String>,
    #[command(flatten)]
    database: DatabaseFlag,
}

impl Redact {
    pub fn run(self) -> Result<()> {
        let mut config = self.database.config()?;
        config.redact.patterns.extend(self.patterns);
        let (redactor, store) = (config.redactor()?, self.database.open(false)?);
        let progress = run_progress(store.reader()?.identity_count()?);
        let Rewritten { masked, busy } = rewrite(&store, &redactor, || progress.inc(1))?;
        drop(progress);
        say(format_args!(
            "Masked secrets in {} in {}.",
            plural(masked, "run"),
            store.location()
        ));
        store
            .erase_deleted_data()
            .context("old text may still lie in unused parts of the database; run this again")?;
        let leftovers = match store.location() {
            Location::Sqlite(_) => "blocks that the file system has not reused",
            Location::Postgres(_) => "PostgreSQL's WAL, its replicas, and dead rows until you run VACUUM FULL",
        };
        say(format_args!(
            "Not reached: backups, exports, waiting journals, the logs that were imported, and {leftovers}."
        ));
        ensure!(
            busy.is_empty(),
            "runs {busy:?} are being recorded and were not masked; run this again when they end"
        );
        Ok(())
    }
}
