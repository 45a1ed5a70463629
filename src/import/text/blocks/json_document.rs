//! Finds JSON that stands in a log by itself: the `json` callback's document, or one event on a line.

use std::io::{Seek, Write};

use serde_json::Value;
use tempfile::SpooledTempFile;

use super::block::{Block, Opening, Verdict};
use crate::import::json_scanner::{JsonScanner, starts_like_json};
use crate::import::text::entry::Entry;
use crate::import::text::line::Line;
use crate::model::limits::MIB;

/// A larger document goes to a temporary file.
const MAX_DOCUMENT_BYTES_IN_MEMORY: usize = MIB;
/// The `json` callback's document begins with one of these keys.
const DOCUMENT_FIRST_KEYS: [&str; 2] = ["\"custom_stats\":", "\"plays\":"];
/// An event of the `jsonl` callback or of ansible-runner has one of these keys.
const EVENT_KEYS: [&str; 3] = ["\"_event\"", "\"runner_ident\"", "\"event_data\""];

/// What a line that starts with `{` begins.
pub fn opening_for(text: &str) -> Opening {
    let after_brace = &text[1..];
    let is_recognised = starts_with_document_key(after_brace);
    // After a brace that stands alone, the next line shows whether this is a document.
    if is_recognised || after_brace.trim_end().is_empty() {
        let mut block = JsonDocumentBlock {
            scanner: JsonScanner::default(),
            file: SpooledTempFile::new(MAX_DOCUMENT_BYTES_IN_MEMORY),
            is_recognised,
            has_ended: false,
        };
        block.write_line(text);
        return Opening::block(block);
    }

    match parse_event(text) {
        Some(event) => Opening::Entry(Entry::JsonEvent(event)),
        None => Opening::Entry(Entry::unread(text)),
    }
}

fn starts_with_document_key(text: &str) -> bool {
    let text = text.trim_start();
    DOCUMENT_FIRST_KEYS.iter().any(|key| text.starts_with(key))
}

fn parse_event(text: &str) -> Option<Value> {
    if !EVENT_KEYS.iter().any(|key| text.contains(key)) {
        return None;
    }
    let mut compact = Vec::new();
    let is_complete = JsonScanner::default().scan(text, &mut compact);
    if !is_complete {
        return None;
    }
    serde_json::from_slice(&compact).ok()
}

/// The `json` callback's output, which may be of any size.
struct JsonDocumentBlock {
    scanner: JsonScanner,
    file: SpooledTempFile,
    /// The first key has shown that this is the callback's document.
    is_recognised: bool,
    has_ended: bool,
}

impl JsonDocumentBlock {
    fn write_line(&mut self, text: &str) {
        let mut compact = Vec::new();
        self.has_ended = self.scanner.scan(text, &mut compact);
        if self.file.write_all(&compact).is_err() {
            // The document is left cut short, which is reported when it is read.
            self.has_ended = true;
        }
    }
}

impl Block for JsonDocumentBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        self.is_recognised |= starts_with_document_key(&line.text);
        if self.has_ended || !self.is_recognised || line.starts_record() {
            return Verdict::Reject;
        }
        let is_interrupted = !starts_like_json(&line.text) && line.kind_in_block().starts_entry();
        if is_interrupted {
            return Verdict::Reject;
        }

        self.write_line(line.cut_json.as_deref().unwrap_or(&line.text));
        if self.has_ended {
            Verdict::AcceptAsLast
        } else {
            Verdict::Accept
        }
    }

    fn into_entry(mut self: Box<Self>) -> Entry {
        if self.is_recognised && self.file.rewind().is_ok() {
            Entry::JsonDocument(self.file)
        } else {
            Entry::unread("{")
        }
    }

    fn is_inside_text(&self) -> bool {
        self.is_recognised
    }
}
