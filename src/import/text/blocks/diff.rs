//! Reads the unified diff that `--diff` prints before a result.

use super::block::{Block, Verdict};
use crate::import::cutting::Ends;
use crate::import::text::entry::Entry;
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MAX_DETAIL_BYTES;

/// The starts of the lines that belong to a diff outside its hunks.
const HEADER_STARTS: [&str; 4] = ["--- before", "+++ after", "\\ No newline", "diff skipped: "];

/// Matches `@@ -1,3 +1,4 @@`, and captures how many lines the hunk has on each side.
static HUNK_HEADER: FixedRegex =
    FixedRegex::new(r"^@@ -[0-9]+(?:,(?<before>[0-9]+))? \+[0-9]+(?:,(?<after>[0-9]+))? @@");

pub struct DiffBlock {
    text: Ends,
    /// The indent of the diff's first line.
    indent: usize,
    remaining: HunkLines,
}

/// The numbers of lines that the current hunk still has on each side.
#[derive(Default)]
struct HunkLines {
    before: u32,
    after: u32,
}

impl HunkLines {
    fn from_header(text: &str) -> Option<Self> {
        let header = HUNK_HEADER.captures(text)?;
        // A header leaves out a length of 1.
        let length = |side| match header.name(side) {
            Some(digits) => digits.as_str().parse().unwrap_or(0),
            None => 1,
        };
        Some(Self {
            before: length("before"),
            after: length("after"),
        })
    }

    fn is_empty(&self) -> bool {
        self.before == 0 && self.after == 0
    }

    /// Subtracts one line from each side that it belongs to. A remark such as `\ No newline` belongs to neither.
    fn subtract(&mut self, text: &str) {
        if !text.starts_with(['+', '\\']) {
            self.before = self.before.saturating_sub(1);
        }
        if !text.starts_with(['-', '\\']) {
            self.after = self.after.saturating_sub(1);
        }
    }
}

impl DiffBlock {
    pub fn new(first_line: &Line) -> Self {
        let mut text = Ends::new(MAX_DETAIL_BYTES);
        text.push_line(first_line.text.trim_start());
        Self {
            text,
            indent: first_line.indent(),
            remaining: HunkLines::default(),
        }
    }
}

impl Block for DiffBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        if line.starts_record() {
            return Verdict::Reject;
        }

        let text = line.dedented(self.indent);
        if let Some(hunk) = HunkLines::from_header(text) {
            self.remaining = hunk;
        } else if !self.remaining.is_empty() {
            // An entry with no diff marker before it shows that the hunk was cut short.
            let has_marker = text.starts_with([' ', '-', '+', '\\']);
            if !has_marker && line.kind_in_block().starts_entry() {
                return Verdict::Reject;
            }
            self.remaining.subtract(text);
        } else if line.is_blank() {
            return Verdict::Accept;
        } else if !HEADER_STARTS.iter().any(|start| text.starts_with(start)) {
            return Verdict::Reject;
        }

        self.text.push_line(text);
        Verdict::Accept
    }

    fn into_entry(self: Box<Self>) -> Entry {
        Entry::Diff(self.text.to_text())
    }
}
