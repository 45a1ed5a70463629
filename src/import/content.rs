//! Decompresses and decodes one file, and tells from its first bytes whether it is a database, a journal or a log.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::error::Error;
use super::found_run::Sink;
use super::input::InputMetadata;
use super::packing::{Packing, is_gzip};
use super::structured::ara;
use super::{journal, log};

/// This is enough for an export's first line, whatever the order of its keys.
const HEAD_BYTES: u64 = 256 * 1024;
const BUFFER_BYTES: usize = 128 * 1024;

/// Opens gzip, and passes any other bytes through.
pub fn decompress<'a>(input: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let (head, input) = peek(input)?;
    if is_gzip(&head) {
        return Ok(Box::new(MultiGzDecoder::new(input)));
    }
    Ok(Box::new(input))
}

/// Gives each run in a decompressed file to `sink`. Returns the forms of Ansible output that cannot be read.
pub fn read<E>(input: impl Read, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
    let (head, bytes) = peek(input)?;
    if let Some(packing) = Packing::of(&head) {
        return Err(Error::Unopened(packing));
    }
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
pub fn decode_to_utf8(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Returns the first bytes of `input`, and a reader that still begins with them.
pub fn peek<R: Read>(mut input: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;

    let whole_input = Cursor::new(head.clone()).chain(input);
    Ok((head, whole_input))
}
