//! `playlog backup`: makes a consistent copy of an SQLite database that is in use.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::cli::target::{DatabaseFlag, require_existing};
use crate::cli::terminal::print_message;
use crate::store::Store;

#[derive(Args)]
pub struct Backup {
    /// The file to make. It can be used as --db as it is
    file: PathBuf,
    #[command(flatten)]
    database: DatabaseFlag,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let location = self.database.location()?;
        require_existing(&location)?;
        let store = Store::new(location);
        let path = std::path::absolute(&self.file)?;
        let folder = path.parent().unwrap_or(&path);
        ensure!(
            !path.exists(),
            "{} exists; name a new file, so that no good backup is lost to a bad one",
            path.display()
        );
        ensure!(
            folder.is_dir(),
            "there is no folder {}; make it first",
            folder.display()
        );

        write_backup(&store, folder, &path).with_context(|| format!("cannot back up to {}", path.display()))?;
        print_message(format_args!("Backed up {} to {}.", store.location(), path.display()));
        Ok(())
    }
}

/// Copies the database to a temporary file in `folder`, and names it `path` only when it is complete and on disk.
fn write_backup(store: &Store, folder: &Path, path: &Path) -> Result<()> {
    let temporary = tempfile::Builder::new().prefix(".playlog-backup").tempfile_in(folder)?;
    store.back_up(temporary.path())?;
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(path)?;
    Ok(())
}
