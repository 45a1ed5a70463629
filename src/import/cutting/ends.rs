//! Collects a text of any length in bounded memory, by forgetting its middle.

use std::borrow::Cow;

use super::seam::join_ends;

pub struct Ends {
    /// The text, or its head followed directly by its tail.
    bytes: Vec<u8>,
    /// The length that is kept of each end, once the text is over twice as long.
    end_bytes: usize,
    total_bytes: usize,
}

/// The ends of a text whose middle is gone. They may stop and start inside a character.
pub(super) struct HeadAndTail<'a> {
    pub head: Cow<'a, str>,
    pub tail: Cow<'a, str>,
}

impl Ends {
    /// A text of up to `limit` bytes is kept whole.
    pub fn new(limit: usize) -> Self {
        Self {
            bytes: Vec::new(),
            end_bytes: limit / 2,
            total_bytes: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total_bytes += bytes.len();
        self.bytes.extend_from_slice(bytes);
        // The tail grows to twice its length before it is moved, so that each byte is moved only once.
        if self.bytes.len() > 3 * self.end_bytes {
            self.bytes.drain(self.end_bytes..self.bytes.len() - self.end_bytes);
        }
    }

    pub fn push_line(&mut self, line: &str) {
        self.push(line.as_bytes());
        self.push(b"\n");
    }

    pub fn is_cut(&self) -> bool {
        self.total_bytes > 2 * self.end_bytes
    }

    /// The bytes that are held. They are the whole text unless it is cut.
    pub fn held(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn head_and_tail(&self) -> Option<HeadAndTail<'_>> {
        self.is_cut().then(|| HeadAndTail {
            head: String::from_utf8_lossy(&self.bytes[..self.end_bytes]),
            tail: String::from_utf8_lossy(&self.bytes[self.bytes.len() - self.end_bytes..]),
        })
    }

    /// The text, with a line that holds an ellipsis in place of what was forgotten.
    pub fn to_text(&self) -> String {
        match self.head_and_tail() {
            Some(ends) => join_ends(&ends.head, &ends.tail),
            None => String::from_utf8_lossy(&self.bytes).into_owned(),
        }
    }
}
