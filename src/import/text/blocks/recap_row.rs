//! Reads a recap row that lacks counters, whose rest a terminal may have wrapped onto the next lines.

use super::block::{Block, Verdict};
use crate::import::text::entry::Entry;
use crate::import::text::grammar::{is_rest_of_recap_row, parse_recap_row};
use crate::import::text::line::Line;

/// No row is longer than this.
const MAX_ROW_BYTES: usize = 1024;

pub struct RecapRowBlock {
    row: String,
}

impl RecapRowBlock {
    pub fn new(start: &str) -> Self {
        Self {
            row: start.trim_end().to_owned(),
        }
    }
}

impl Block for RecapRowBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        let text = line.text.trim();
        if line.starts_record() || text.is_empty() || self.row.len() + text.len() > MAX_ROW_BYTES {
            return Verdict::Reject;
        }
        // The row may have been wrapped between two counters, or inside one.
        for separator in [" ", ""] {
            let joined = format!("{}{separator}{text}", self.row);
            if is_rest_of_recap_row(&joined, self.row.len()) {
                self.row = joined;
                return Verdict::Accept;
            }
        }
        Verdict::Reject
    }

    fn into_entry(self: Box<Self>) -> Entry {
        parse_recap_row(&self.row).unwrap_or_else(|| Entry::unread(&self.row))
    }

    fn is_inside_text(&self) -> bool {
        false
    }
}
