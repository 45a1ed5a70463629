//! What every kind of block can do.

use crate::import::text::entry::Entry;
use crate::import::text::line::Line;

/// A block's answer to the line that it was offered.
pub enum Verdict {
    /// The line belongs to the block, and so do any held lines.
    Accept,
    /// As `Accept`, and the block is complete.
    AcceptAsLast,
    /// Only later lines can tell whether this one belongs to the block.
    Hold,
    /// The held lines belong to the block, and this one is held in their place.
    AcceptHeldAndHold,
    /// The held lines belong to the block and are its last. This line does not belong to it.
    AcceptOnlyHeld,
    /// The block ended before the held lines and this one.
    Reject,
}

pub trait Block {
    /// Decides about the next line. `held` has the lines that have been held since the last accepted one.
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict;

    fn into_entry(self: Box<Self>) -> Entry;

    /// Whether lines that are still held at the end of the input should be read as entries. If not, they are dropped.
    fn releases_held_lines(&self, _held: &[Line]) -> bool {
        false
    }

    /// Whether the block is inside a text of its own, where a line may look as if it had a wrapper's prefix.
    fn is_inside_text(&self) -> bool {
        true
    }

    /// Whether the latest line closed the block's JSON, which proves that this line was not cut.
    fn has_just_closed_json(&self) -> bool {
        false
    }
}

/// What a line begins, when no block is open.
pub enum Opening {
    Block(Box<dyn Block>),
    /// The line is a whole entry by itself.
    Entry(Entry),
}

impl Opening {
    pub fn block(block: impl Block + 'static) -> Self {
        Self::Block(Box::new(block))
    }
}

/// Appends `line` and a line break to `text`.
pub fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}
