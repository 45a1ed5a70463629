//! Reads ARA 1.x's playbooks as runs. `objects` has their forms and `events` what each means. A `source` supplies them:
//! `tables` from ARA's SQLite file, or the import command from a server.

pub mod events;
mod hosts;
pub mod objects;
mod playbook;
mod source;
mod tables;
mod timeline;
mod values;
mod verdict;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use tempfile::NamedTempFile;

pub use self::playbook::PlaybookRun;
pub use self::source::{AraSource, ResultsRead};
use self::tables::{AraDatabase, StoredPlaybook};
pub use self::verdict::Verdict;
use crate::db::{Maintenance, open_foreign};
use crate::import::error::Error;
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

    let mut database = AraDatabase::open(&path)?;
    for id in database.playbook_ids()? {
        let StoredPlaybook { playbook, started } = database.playbook(id)?;
        let mut run = PlaybookRun::new(&playbook);
        run.add_parts(&mut database)?;
        sink(run.finish(metadata, &started)?).map_err(Error::Sink)?;
    }
    Ok(())
}
