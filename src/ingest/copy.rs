//! Copies a history run by run. Each run arrives as an import does, so copying again doubles nothing.

use std::io::{BufReader, BufWriter, Seek};

use tempfile::SpooledTempFile;

use crate::model::event_lines::EventReader;
use crate::model::limits::MIB;
use crate::model::objects::RunRef;
use crate::model::status::Outcome;
use crate::store::{Admission, Admitted, Claim, Error, Identity, Result, Store};

#[derive(Default)]
pub struct Copied {
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    /// Runs that the target has deleted, and does not take back.
    pub passed_over: u64,
    pub tombstones: u64,
}

/// `advance` is called after each run or tombstone.
pub fn copy(from: &Store, to: &Store, mut advance: impl FnMut()) -> Result<Copied> {
    to.sweep()?;
    let (mut copied, mut after) = (Copied::default(), 0);
    loop {
        let identities = from.reader()?.identities(after)?;
        let Some(last) = identities.last() else { return Ok(copied) };
        after = last.id;
        for Identity { id, uuid, is_deleted, fingerprint } in identities {
            if is_deleted {
                copied.tombstones +=
                    u64::from(to.admit_tombstone(uuid, &Claim { uuid: Some(uuid), fingerprint, ..Claim::default() })?);
            } else {
                match copy_run(from, to, RunRef::Id(id)) {
                    Ok(Admitted::Run { outcome: Outcome::Created, .. }) => copied.created += 1,
                    Ok(Admitted::Run { outcome: Outcome::Updated, .. }) => copied.updated += 1,
                    Ok(Admitted::Run { outcome: Outcome::Unchanged, .. }) => copied.unchanged += 1,
                    // The second was deleted at the source a moment ago.
                    Ok(Admitted::Deleted) | Err(Error::NotFound(_)) => copied.passed_over += 1,
                    Err(error) => return Err(error),
                }
            }
            advance();
        }
    }
}

fn copy_run(from: &Store, to: &Store, run: RunRef) -> Result<Admitted> {
    // One view gives both the claim and the events, so they agree even while the run goes on.
    let mut source = from.reader()?;
    let claim = source.claim(run)?;
    let mut events = None;
    to.admit(&mut Admission::default(), &claim, || {
        if events.is_none() {
            let mut spool = BufWriter::new(SpooledTempFile::new(4 * MIB));
            source.replay(run, &mut spool)?;
            let mut spool = spool.into_inner().map_err(std::io::Error::from)?;
            spool.rewind()?;
            events = Some(EventReader::new(BufReader::new(spool)));
        }
        Ok(events.as_mut().map_or(Ok(Vec::new()), |events| events.read(2 * MIB))?)
    })
}
