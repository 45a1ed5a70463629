//! Reads runs out of whatever a user has. Every source yields the same events, one [`FoundRun`] at a time.

mod ara;
mod draft;
mod hooks;
mod journal;
mod json_callback;
mod payload;
mod runner;
mod spool;
mod text;

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use jiff::tz::TimeZone;

pub use ara::{is_sqlite, snapshot};
pub use draft::{FoundRun, Unread};
pub use runner::{is_artifact_folder, write_artifact_lines};

use crate::event_io::ReadError;
use crate::event_io::capped::Capped;
use crate::model::limits::IMPORT_BYTES;
use crate::model::status::TimeSource;
use crate::model::time::Time;

/// Enough for an export's first line, whatever the order of its keys.
const HEAD_BYTES: u64 = 256 * 1024;
const BUFFER_BYTES: usize = 128 * 1024;

/// What is known about an input apart from its content.
pub struct InputMetadata {
    /// The machine and path that it was read from.
    pub origin: Option<String>,
    pub modified_at: Option<Time>,
    pub started_at: Option<Time>,
    pub zone: TimeZone,
}

impl InputMetadata {
    /// The start of a run whose text has no times.
    fn fallback_start(&self) -> (Time, TimeSource) {
        match (self.started_at, self.modified_at) {
            (Some(time), _) => (time, TimeSource::User),
            (None, Some(time)) => (time, TimeSource::File),
            (None, None) => (Time::now(), TimeSource::Import),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error<E> {
    #[error("cannot read it to the end: {0}")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Sink(E),
}

impl<E> From<ReadError> for Error<E> {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Io(error) => Self::Read(error),
            other => Self::Invalid(other.to_string()),
        }
    }
}

/// Takes each run as it is found.
type Sink<'a, E> = &'a mut dyn FnMut(FoundRun) -> Result<(), E>;

/// Detects the format, and gives the names of any forms of Ansible output that were seen but cannot be read.
pub fn read<E>(input: impl Read, setting: &InputMetadata, sink: Sink<E>) -> Result<Vec<&'static str>, Error<E>> {
    let (head, input) = peek(input)?;
    let input: Box<dyn Read> = if head.starts_with(b"\x1f\x8b") {
        Box::new(MultiGzDecoder::new(input))
    } else {
        Box::new(input)
    };
    let (head, input) = peek(Capped::new(input, IMPORT_BYTES))?;
    if is_sqlite(&head) {
        return ara::read(input, setting, sink).map(|()| Vec::new());
    }
    let (head, input) = peek(
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input),
    )?;
    let input: Box<dyn BufRead> = Box::new(BufReader::with_capacity(BUFFER_BYTES, input));
    if journal::is_journal(&head) {
        return journal::read(input, sink).map(|()| Vec::new());
    }
    text::read(input, setting, sink)
}

/// The first bytes of `input`, and a reader that still has them.
fn peek<R: Read>(mut input: R) -> io::Result<(Vec<u8>, impl Read + use<R>)> {
    let mut head = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Cursor::new(head).chain(input)))
}

#[deprecated(note = "use InputMetadata")]
pub type Setting = InputMetadata;

#[deprecated(note = "use write_artifact_lines")]
pub fn artifact_lines(folder: &std::path::Path, out: impl io::Write) -> io::Result<()> {
    write_artifact_lines(folder, out)
}
