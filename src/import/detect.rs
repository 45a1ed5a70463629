//! Decompresses and decodes an input, and tells from its first bytes whether it is a database, a journal or a log.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::error::Error;
use super::found_run::Sink;
use super::input::InputMetadata;
use super::structured::ara;
use super::{journal, log};
use crate::event_io::capped::Capped;
use crate::model::limits::MAX_IMPORT_BYTES;

/// This is enough for an export's first line, whatever the order of its keys.
const HEAD_BYTES: u64 = 256 * 1024;
const BUFFER_BYTES: usize = 128 * 1024;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Gives each run in `input` to `sink`. Returns the names of the forms of Ansible output that were seen but cannot be
/// read.
pub fn read<E>(input: impl Read, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
    let (head, input) = peek(input)?;
    let decompressed: Box<dyn Read> = if head.starts_with(GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    };

    let (head, bytes) = peek(Capped::new(decompressed, MAX_IMPORT_BYTES))?;
    if ara::is_sqlite(&head) {
        ara::read(bytes, metadata, sink)?;
        return Ok(Vec::new());
    }

    let (head, text) = peek(decode_to_utf8(bytes))?;
    let text: Box<dyn BufRead> = Box::new(BufReader::with_capacity(BUFFER_BYTES, text));
    if journal::is_journal(&head) {
        journal::read(text, sink)?;
        return Ok(Vec::new());
    }

    log::read(text, metadata, sink)
}

/// Converts UTF-16 that begins with a byte order mark, and passes any other bytes through.
fn decode_to_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Returns the first bytes of `input`, and a reader that still begins with them.
fn peek<R: Read>(mut input: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;

    let whole_input = Cursor::new(head.clone()).chain(input);
    Ok((head, whole_input))
}
