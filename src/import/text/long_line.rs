//! Follows the JSON in a line that is too long to keep, so that the end of a program's output is not lost with it.

use memchr::{memchr, memmem};

use crate::import::cutting::{Ends, LargeJson, cut_json_string};
use crate::import::payload::Payload;
use crate::model::limits::{MAX_DETAIL_BYTES, MIB};

/// What comes before a payload that is printed on its result's line.
const ARROW: &[u8] = b"=> ";
const PAYLOAD_START: &[u8] = b"=> {\"";
/// A field of indented JSON has its first quote within this distance of the line's start, after any prefixes.
const MAX_QUOTE_OFFSET: usize = 1000;
/// This is still too large for a payload, so the string's result is cut like any other, and marked as cut.
const MAX_STRING_BYTES: usize = MAX_DETAIL_BYTES + MIB;

pub enum LongLine {
    /// The line holds a result's whole payload.
    Payload(LargeJson),
    /// The line may be one string of indented JSON.
    String(Ends),
    Other,
}

impl LongLine {
    /// `start` is as much of the line as is kept.
    pub fn new(start: &[u8]) -> Self {
        let quote = memchr(b'"', start).filter(|&quote| quote < MAX_QUOTE_OFFSET);
        // A result's line has a brace or an item's label before its first quote.
        let is_string =
            |&quote: &usize| !start[..quote].contains(&b'{') && memmem::find(&start[..quote], b"(item=").is_none();

        let (mut line, json_start) = if let Some(quote) = quote.filter(is_string) {
            (Self::String(Ends::new(MAX_STRING_BYTES)), quote)
        } else if let Some(arrow) = memmem::find(start, PAYLOAD_START) {
            (Self::Payload(LargeJson::default()), arrow + ARROW.len())
        } else {
            return Self::Other;
        };
        for piece in start[json_start..].chunks(MIB) {
            line.push(piece);
        }
        line
    }

    pub fn push(&mut self, bytes: &[u8]) {
        match self {
            Self::Payload(large) => large.push(bytes),
            Self::String(ends) => ends.push(bytes),
            Self::Other => {}
        }
    }

    /// Returns `None` if the line held no JSON.
    pub fn into_json(self) -> Option<String> {
        match self {
            Self::Payload(large) => Some(Payload::from_large_json(large).text().to_owned()),
            Self::String(ends) => cut_json_string(&ends),
            Self::Other => None,
        }
    }
}
