//! `playlog backup`: a consistent copy of an SQLite database that is in use.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::output::say;
use crate::cli::target::DatabaseFlag;

#[derive(Args)]
pub struct Backup {
    /// The file to make. It can be used as --db as it is
    file: PathBuf,
    #[command(flatten)]
    database: DatabaseFlag,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let (store, path) = (self.database.open(false)?, std::path::absolute(&self.file)?);
        ensure!(
            !path.exists(),
            "{} exists; name a new file, so that no good backup is lost to a bad one",
            path.display()
        );
        let folder = path.parent().unwrap_or(&path);
        ensure!(
            folder.is_dir(),
            "there is no folder {}; make it first",
            folder.display()
        );
        // The name appears only when the copy is whole and on disk.
        let copy = || {
            let partial = tempfile::Builder::new().prefix(".playlog-backup").tempfile_in(folder)?;
            store.back_up(partial.path())?;
            partial.as_file().sync_all()?;
            anyhow::Ok(partial.persist_noclobber(&path)?)
        };
        copy().with_context(|| format!("cannot back up to {}", path.display()))?;
        say(format_args!("Backed up {} to {}.", store.location(), path.display()));
        Ok(())
    }
}
