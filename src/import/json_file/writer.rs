//! Copies JSON from the lines of a log into a file, without its layout.

use std::cell::RefCell;
use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use super::JsonFile;
use crate::import::json_scanner::JsonScanner;
use crate::model::limits::MIB;

/// More JSON than this goes to the disk.
const MAX_BYTES_IN_MEMORY: usize = MIB;

/// Collects the lines of one or more values that follow each other directly.
pub struct JsonFileWriter {
    scanner: JsonScanner,
    out: BufWriter<SpooledTempFile>,
    first_line: u64,
    /// The file keeps the log's line breaks, so that each value knows its line. This is the line that it has reached.
    line: u64,
    last_byte: u8,
    has_ended: bool,
    error: Option<io::Error>,
}

impl JsonFileWriter {
    pub fn new(first_line: u64) -> Self {
        Self {
            scanner: JsonScanner::default(),
            out: BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)),
            first_line,
            line: first_line,
            last_byte: 0,
            has_ended: false,
            error: None,
        }
    }

    pub fn add_line(&mut self, number: u64, mut text: &str) {
        let mut compact = Vec::new();
        if !self.scanner.is_in_string() && number > self.line {
            compact.resize((number - self.line) as usize, b'\n');
            self.line = number;
        }
        while let Some(rest) = self.scanner.scan_to_end(text, &mut compact) {
            text = rest.trim_start();
            // `curl >>` writes each reply directly after the one before.
            if !text.starts_with(['{', '[']) {
                self.has_ended = true;
                break;
            }
        }

        if let Some(&byte) = compact.trim_ascii_end().last() {
            self.last_byte = byte;
        }
        if self.error.is_none() {
            self.error = self.out.write_all(&compact).err();
        }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn is_in_string(&self) -> bool {
        self.scanner.is_in_string()
    }

    /// Whether a value may come next.
    pub fn expects_value(&self) -> bool {
        !self.is_in_string() && matches!(self.last_byte, b'[' | b',' | b':')
    }

    pub fn finish(self) -> JsonFile {
        let mut out = self.out;
        let length = out.stream_position();
        let (bytes, _unwritten) = out.into_parts();
        JsonFile {
            bytes: RefCell::new(bytes),
            length: *length.as_ref().unwrap_or(&0),
            first_line: self.first_line,
            error: RefCell::new(self.error.or(length.err())),
        }
    }
}
