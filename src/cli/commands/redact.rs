//! `playlog redact`: masks the stored runs by the current rules, and erases the old text from the database.

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::target::{DatabaseFlag, open_existing};
use crate::cli::terminal::{print_message, progress};
use crate::client::operator;
use crate::ingest::{RewriteSummary, rewrite};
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
        let redactor = config.redactor()?;
        let store = open_existing(self.database.location()?)?;

        let bar = progress::runs_bar(store.identity_count()?);
        let RewriteSummary { masked, busy } = rewrite(&operator(), &store, &redactor, || bar.inc(1))?;
        bar.finish_and_clear();
        print_message(format_args!(
            "Masked secrets in {} in {}.",
            plural(masked, "run"),
            store.location()
        ));

        store
            .erase_deleted_data()
            .context("old text may still lie in unused parts of the database; run this again")?;
        warn_of_remaining_copies(store.location());

        ensure!(
            busy.is_empty(),
            "runs {busy:?} are being recorded and were not masked; run this again when they end"
        );
        Ok(())
    }
}

/// Lists the places outside playlog's control that may still hold the secrets.
fn warn_of_remaining_copies(location: &Location) {
    let below_database = match location {
        Location::Sqlite(_) => "blocks that the file system has not reused",
        Location::Postgres(_) => "PostgreSQL's WAL, its replicas, and dead rows until you run VACUUM FULL",
    };
    print_message(format_args!(
        "Not reached: backups, exports, waiting journals, the logs that were imported, the names of hosts, and \
         {below_database}."
    ));
}
