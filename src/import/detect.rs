//! Begins an import: tells a zip archive from a single file, and limits the size of either.

use std::io::Read;

use super::archive::read_zip;
use super::content::{self, decompress, peek};
use super::error::Error;
use super::found_run::Sink;
use super::input::InputMetadata;
use super::packing::Packing;
use crate::event_io::capped::Capped;
use crate::model::limits::MAX_IMPORT_BYTES;

/// Gives each run in `input` to `sink`. Returns the names of the forms of Ansible output that were seen but cannot be
/// read.
pub fn read<E>(input: impl Read, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
    let (head, bytes) = peek(Capped::new(decompress(input)?, MAX_IMPORT_BYTES))?;
    if Packing::of(&head) == Some(Packing::Zip) {
        read_zip(bytes, metadata, sink)
    } else {
        content::read(bytes, metadata, sink)
    }
}
