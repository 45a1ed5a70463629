//! Reads the playbooks of an ARA 1.x SQLite database as runs.

mod playbook;
mod tables;
mod timeline;
mod values;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;

use self::playbook::read_playbook;
use self::tables::AraDatabase;
use crate::db::{Maintenance, open_foreign};
use crate::import::draft::RunIdentity;
use crate::import::error::{AraError, Error};
use crate::import::found_run::Sink;
use crate::import::input::InputMetadata;

pub fn is_sqlite(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}

/// Makes a consistent copy of a database that may be in use. Copying its file would miss the rows that are in its WAL.
pub fn snapshot(path: &Path) -> io::Result<NamedTempFile> {
    let copy = NamedTempFile::new()?;
    let mut database = open_foreign(path).map_err(io::Error::other)?;
    database
        .maintain(Maintenance::BackUp(copy.path()))
        .map_err(io::Error::other)?;
    Ok(copy)
}

/// Gives each playbook to `sink`. An SQLite database that is not ARA's has no runs.
pub fn read<E>(mut input: impl Read, metadata: &InputMetadata, sink: Sink<E>) -> Result<(), Error<E>> {
    // SQLite needs a file, and may put others beside it.
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ara.sqlite");
    io::copy(&mut input, &mut File::create(&path)?)?;

    let mut database = AraDatabase::open(&path).map_err(AraError::Database)?;
    for id in database.playbook_ids().map_err(AraError::Database)? {
        let playbook = database.playbook(id).map_err(AraError::Database)?;
        let draft = read_playbook(&mut database, &playbook)?;
        let identity = RunIdentity {
            position: id as u64,
            opening: &playbook.path,
            first_timestamp: Some(&playbook.started),
        };
        let run = draft.finish(metadata, identity)?;
        sink(run).map_err(Error::Sink)?;
    }
    Ok(())
}
