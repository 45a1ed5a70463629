//! Looks through an input for the runs that an older parser read from it, before the input is imported.

use std::fs::File;
use std::io::{self, Read, Seek};

use super::error::Error;
use crate::import::{self, InputMetadata, OldRun, find_old_runs};
use crate::model::limits::MAX_IMPORT_BYTES;
use crate::store::{Candidates, OutdatedRun, Store};

pub struct OutdatedSearch {
    pub runs: Vec<OutdatedRun>,
    /// A copy of the input, which is ready to be read again.
    pub input: File,
}

pub fn find_outdated_runs(
    store: &Store,
    candidates: &Candidates,
    input: impl Read,
    metadata: &InputMetadata,
) -> Result<OutdatedSearch, import::Error<Error>> {
    let mut copy = tempfile::tempfile()?;
    // One byte past the limit is enough for the import to refuse it.
    io::copy(&mut input.take(MAX_IMPORT_BYTES + 1), &mut copy)?;
    copy.rewind()?;

    let found = find_old_runs(&mut copy, metadata, &mut |place_keys| {
        let mut runs = Vec::new();
        for identity in store.outdated_runs_at(candidates, place_keys)? {
            let id = identity.id;
            runs.extend(identity.fingerprint.map(|fingerprint| OldRun { id, fingerprint }));
        }
        Ok(runs)
    });
    let found = found.map_err(import::Error::Sink)?;

    copy.rewind()?;
    Ok(OutdatedSearch {
        runs: found
            .into_iter()
            .map(|run| OutdatedRun::new(run.id, run.lines, run.opening))
            .collect(),
        input: copy,
    })
}
