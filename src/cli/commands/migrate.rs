//! `playlog migrate`: brings a database to this release's schema, whoever else is using it.

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::target::DatabaseFlag;
use crate::cli::terminal::print_message;
use crate::cli::terminal::progress::migration_reporter;
use crate::store::{MigrationReport, Store, WhenInUse};

#[derive(Args)]
#[command(after_help = "A daemon of an older release cannot use the database afterwards, so upgrade those first.")]
pub struct Migrate {
    #[command(flatten)]
    database: DatabaseFlag,
}

impl Migrate {
    pub fn run(self) -> Result<()> {
        let store = Store::migrating(self.database.location()?, WhenInUse::Migrate, migration_reporter());
        let location = store.location();
        let MigrationReport {
            old_version,
            new_version,
            was_resumed,
        } = store.migrate().with_context(|| format!("cannot migrate {location}"))?;

        let message = if old_version == 0 {
            format!("Created the tables in {location}, at schema {new_version}.")
        } else if old_version < new_version {
            format!("Migrated {location} from schema {old_version} to {new_version}.")
        } else if was_resumed {
            format!("Finished the interrupted migration of {location} to schema {new_version}.")
        } else {
            format!("{location} is up to date, at schema {new_version}.")
        };
        print_message(format_args!("{message}"));
        Ok(())
    }
}
