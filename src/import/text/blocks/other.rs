//! Reads the blocks that are not Ansible's own: the output of other callbacks, and YAML that was pasted into a log.

use super::block::{Block, Verdict};
use crate::import::draft::MAX_NOTICE_BYTES;
use crate::import::messages::Level;
use crate::import::text::entry::Entry;
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;

/// A line of this length or more is not examined for the start of a YAML scalar.
const MAX_SCALAR_START_BYTES: usize = 200;

/// Matches the line that opens a YAML block scalar: `  - shell: |` or `content: >-`.
static YAML_SCALAR_START: FixedRegex = FixedRegex::new(r"^[ -]*[\w.-]+: [|>][+-]?$");

/// What another callback printed under a banner of its own, such as an installer's closing status.
pub struct OtherCallbackBlock {
    /// The banner's title, and then the lines under it.
    text: String,
}

impl OtherCallbackBlock {
    pub fn new(title: &str) -> Self {
        Self { text: title.to_owned() }
    }
}

impl Block for OtherCallbackBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        if !matches!(line.kind_in_block(), LineKind::Unknown) || self.text.len() > MAX_NOTICE_BYTES {
            return Verdict::Reject;
        }
        self.text.push('\n');
        self.text.push_str(line.text.trim_end());
        Verdict::Accept
    }

    fn into_entry(self: Box<Self>) -> Entry {
        let is_only_a_title = !self.text.contains('\n');
        if is_only_a_title {
            return Entry::Noise;
        }
        Entry::Notice {
            level: Level::Info,
            text: self.text,
        }
    }

    fn is_inside_text(&self) -> bool {
        false
    }
}

/// A YAML block scalar. It is skipped whole, because a playbook may quote Ansible's output in one.
pub struct YamlScalarBlock {
    first_line: String,
    indent: usize,
}

impl YamlScalarBlock {
    /// Returns `None` if `line` does not open a block scalar.
    pub fn starting_at(line: &Line) -> Option<Self> {
        if line.text.len() >= MAX_SCALAR_START_BYTES || !YAML_SCALAR_START.is_match(line.text.trim_end()) {
            return None;
        }
        Some(Self {
            first_line: line.text.to_string(),
            indent: line.indent(),
        })
    }
}

impl Block for YamlScalarBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        let is_nested = line.is_blank() || line.indent() > self.indent;
        if is_nested && !line.starts_record() {
            Verdict::Accept
        } else {
            Verdict::Reject
        }
    }

    fn into_entry(self: Box<Self>) -> Entry {
        Entry::unread(&self.first_line)
    }
}
