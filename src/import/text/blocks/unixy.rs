//! Reads a result of the `unixy` callback: `web1 failed | item: a | msg: … | stdout: … | stderr: …`.
//!
//! The fields are raw text of any number of lines, and nothing marks their end but the next entry.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::Map;

use super::block::{Block, Opening, Verdict};
use super::result::ResultBlock;
use crate::import::cutting::Ends;
use crate::import::text::entry::{BannerKind, Entry, Framing, ResultLine};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::model::limits::{MAX_DETAIL_BYTES, MAX_NAME_BYTES, shorten};

const MAX_TEXT_BYTES: usize = MAX_DETAIL_BYTES / 2;
/// The fields that may follow the item, from the last to the first.
const FIELDS: [&str; 3] = ["stderr", "stdout", "msg"];
/// The hosts of a larger task are not all remembered.
const MAX_HOSTS: usize = 100_000;

/// Which hosts have reported under the latest two banners.
#[derive(Default)]
pub struct UnixyHosts {
    current: BTreeSet<String>,
    /// The hosts of the previous task that have not reported in the current one. The open block shares them.
    awaited: Rc<BTreeSet<String>>,
}

impl UnixyHosts {
    pub fn note_banner(&mut self, kind: BannerKind) {
        let previous = std::mem::take(&mut self.current);
        let has_same_hosts = kind == BannerKind::Task;
        self.awaited = Rc::new(if has_same_hosts { previous } else { BTreeSet::new() });
    }

    pub fn opening_for(&mut self, result: ResultLine, after_status: &str, line: &Line) -> Opening {
        Rc::make_mut(&mut self.awaited).remove(&result.host);
        // A host that has failed is likely to have left the play.
        if result.status.went_wrong() {
            self.current.remove(&result.host);
        } else if self.current.len() < MAX_HOSTS {
            self.current.insert(result.host.clone());
        }

        if after_status.is_empty() {
            return Opening::Entry(Entry::Result(result));
        }
        if let Some(payload) = after_status.strip_prefix(':') {
            return Opening::block(ResultBlock::with_payload(result, payload, line));
        }
        let mut text = Ends::new(MAX_TEXT_BYTES);
        text.push_line(after_status);
        Opening::block(UnixyResultBlock {
            result,
            text,
            has_output: has_output(after_status),
            awaited_hosts: Rc::clone(&self.awaited),
        })
    }
}

struct UnixyResultBlock {
    result: ResultLine,
    text: Ends,
    has_output: bool,
    awaited_hosts: Rc<BTreeSet<String>>,
}

impl UnixyResultBlock {
    fn add_lines<'a>(&mut self, lines: impl IntoIterator<Item = &'a Line<'a>>) {
        for line in lines {
            self.has_output |= has_output(&line.text);
            self.text.push_line(&line.text);
        }
    }
}

impl Block for UnixyResultBlock {
    /// A line that ends in dots is held. It is a banner if an entry follows it, unless that entry is a result that the
    /// current task still lacks.
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        if line.starts_record() {
            return Verdict::Reject;
        }
        match line.kind_in_block() {
            LineKind::Banner { banner, .. } if banner.framing == Framing::Bare && held.is_empty() => Verdict::Hold,
            LineKind::Banner { banner, .. } if banner.framing == Framing::Bare => {
                self.add_lines(held);
                Verdict::AcceptHeldAndHold
            }
            LineKind::UnixyResultStart { result, .. }
                if self.has_output && self.awaited_hosts.contains(&result.host) =>
            {
                self.add_lines(held);
                Verdict::AcceptOnlyHeld
            }
            // No task is left without results at the end of a play.
            LineKind::UnixyHeading(_) => {
                self.add_lines(held);
                Verdict::AcceptOnlyHeld
            }
            kind if kind.starts_entry() => Verdict::Reject,
            _ => {
                self.add_lines(held.iter().chain([line]));
                Verdict::Accept
            }
        }
    }

    fn into_entry(mut self: Box<Self>) -> Entry {
        let text = self.text.to_text();
        let mut rest = text.trim_end();
        let mut fields = Map::new();
        for field in FIELDS {
            if let Some((before, value)) = rest.split_once(&format!(" | {field}: ")) {
                fields.insert(field.to_owned(), value.into());
                rest = before;
            }
        }
        self.result.label = rest
            .strip_prefix(" | item: ")
            .map(|label| shorten(label, MAX_NAME_BYTES));
        self.result.payload.is_cut |= self.text.is_cut();
        self.result.payload.add_fields(fields);
        Entry::Result(self.result)
    }

    fn releases_held_lines(&self, _held: &[Line]) -> bool {
        true
    }
}

fn has_output(text: &str) -> bool {
    text.contains(" | stdout: ") || text.contains(" | stderr: ")
}
