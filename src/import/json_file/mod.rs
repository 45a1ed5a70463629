//! JSON of any size, kept in a temporary file and read one value at a time.
//!
//! A [`Node`] is the place of a value in the file. Readers ask a node for the fields that they need, so the order of
//! the keys does not matter, and only the smallest values are ever held in memory.

mod node;
mod writer;

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tempfile::SpooledTempFile;

pub use self::node::Node;
use self::node::Values;
pub use self::writer::JsonFileWriter;

const BUFFER_BYTES: u64 = 64 * 1024;

pub struct JsonFile {
    bytes: RefCell<SpooledTempFile>,
    length: u64,
    first_line: u64,
    /// The first failure to write or read the temporary file. To a reader it looks like the end of the JSON.
    error: RefCell<Option<io::Error>>,
}

/// Where some JSON stops being valid, and why.
#[derive(Clone)]
pub struct Damage {
    pub line: u64,
    pub reason: String,
}

/// One of a file's outermost values. If it is damaged, `node` is the part before the damage.
pub struct Document<'a> {
    pub node: Node<'a>,
    pub damage: Option<Damage>,
}

impl JsonFile {
    pub fn documents(&self) -> impl Iterator<Item = Document<'_>> {
        Values::new(self, 0, self.length, self.first_line).map(Node::validate)
    }

    fn reader(&self, start: u64, end: u64) -> BufReader<PartReader<'_>> {
        let capacity = end.saturating_sub(start).clamp(1, BUFFER_BYTES);
        let part = PartReader {
            file: self,
            position: start,
            end,
        };
        BufReader::with_capacity(capacity as usize, part)
    }

    /// A failure of the temporary file, which may have hidden any of the JSON.
    pub fn take_failure(&self) -> Option<Damage> {
        let error = self.error.take()?;
        Some(Damage {
            line: self.first_line,
            reason: format!("cannot use a temporary file: {error}"),
        })
    }
}

/// Reads a part of the file. Several of these can be in use at once.
struct PartReader<'a> {
    file: &'a JsonFile,
    position: u64,
    end: u64,
}

impl Read for PartReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = self.file.bytes.borrow_mut();
        let remaining = self.end.saturating_sub(self.position);
        let outcome = bytes
            .seek(SeekFrom::Start(self.position))
            .and_then(|_| Read::by_ref(&mut *bytes).take(remaining).read(buffer));

        let length = outcome.unwrap_or_else(|error| {
            self.file.error.borrow_mut().get_or_insert(error);
            0
        });
        self.position += length as u64;
        Ok(length)
    }
}
