//! Hands a run's events to the store one part at a time, so that a run of any length fits in memory.

use std::io::{BufReader, BufWriter};

use tempfile::SpooledTempFile;

use super::error::Result;
use crate::event_io::{EventReader, NumberedEvent};
use crate::model::limits::MAX_PART_BYTES;
use crate::model::objects::RunRef;
use crate::redact::Redactor;
use crate::store::{Batch, Reader};

/// The events of a longer run go to a temporary file.
const MAX_REPLAY_BYTES_IN_MEMORY: usize = 2 * MAX_PART_BYTES;

/// A stored run, turned back into events. It holds no transaction, so it outlives the reader that it came from.
pub struct ReplayedRun {
    events: EventReader<BufReader<SpooledTempFile>>,
}

impl ReplayedRun {
    pub fn read(reader: &mut Reader, run: RunRef) -> Result<Self> {
        let mut spool = BufWriter::new(SpooledTempFile::new(MAX_REPLAY_BYTES_IN_MEMORY));
        reader.replay(run, &mut spool)?;
        let events = EventReader::rewound(spool)?;
        Ok(Self { events })
    }

    /// The next part of the run's events. It is empty once they have all been read.
    pub fn next_part(&mut self) -> Result<Vec<NumberedEvent>> {
        Ok(self.events.read(MAX_PART_BYTES)?)
    }
}

/// Masks the secrets in a part that is new to the history, cuts its long names, and prepares it for the store.
pub fn masked_batch(redactor: &Redactor, mut part: Vec<NumberedEvent>) -> Batch {
    redactor.mask_and_cut(&mut part);
    Batch::of(part)
}
