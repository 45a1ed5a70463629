//! Reads what an ad-hoc command printed under `web1 | CHANGED | rc=0 >>`. Nothing marks its end but the next entry.

use serde_json::Map;

use super::block::{Block, Verdict};
use crate::import::cutting::Ends;
use crate::import::messages::is_fatal_error;
use crate::import::text::entry::{BannerKind, Entry, PreambleLine, ResultLine};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::import::text::lines::LineEnd;
use crate::model::limits::MAX_DETAIL_BYTES;

const MAX_OUTPUT_BYTES: usize = MAX_DETAIL_BYTES / 2;

pub struct RawOutputBlock {
    result: ResultLine,
    exit_code: i64,
    /// The indent of the result's first line.
    indent: usize,
    output: Ends,
    is_after_blank_line: bool,
}

impl RawOutputBlock {
    pub fn new(result: ResultLine, exit_code: i64, indent: usize) -> Self {
        Self {
            result,
            exit_code,
            indent,
            output: Ends::new(MAX_OUTPUT_BYTES),
            is_after_blank_line: false,
        }
    }

    /// Whether a line of this kind is more likely to be the log's own than part of the command's output.
    fn is_ended_by(&self, kind: &LineKind, line: &Line) -> bool {
        match kind {
            LineKind::ResultStart { result, .. } if result.is_ad_hoc => {
                line.end == LineEnd::Complete && !announces_json_result(kind)
            }
            LineKind::RawOutputStart { .. }
            | LineKind::OutsideAnsible
            | LineKind::Entry(Entry::Result(_) | Entry::Preamble(PreambleLine::Command(_))) => true,
            // Many programs print `[ERROR]: …`, but only Ansible prints `ERROR! …`.
            LineKind::NoticeStart { level, text } => !is_fatal_error(*level, text) || line.text.contains("ERROR! "),
            LineKind::Banner { banner, .. } => {
                banner.kind == BannerKind::Play
                    && self.is_after_blank_line
                    && !self.output.held().trim_ascii().is_empty()
            }
            _ => false,
        }
    }

    fn add_output(&mut self, line: &Line) {
        self.output.push_line(line.dedented(self.indent));
    }
}

impl Block for RawOutputBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        // A line like `web2 | FAILED! => {` is held. It is another host's result only if a JSON key follows it.
        let confirms_held_result = !held.is_empty() && line.text.trim_start().starts_with('"');
        if line.starts_record() || confirms_held_result {
            return Verdict::Reject;
        }
        let kind = line.kind_in_block();
        if held.is_empty() && announces_json_result(&kind) {
            return Verdict::Hold;
        }

        let has_ended = self.is_ended_by(&kind, line);
        for held_line in held {
            self.add_output(held_line);
        }
        if has_ended {
            return Verdict::AcceptOnlyHeld;
        }
        self.add_output(line);
        self.is_after_blank_line = line.is_blank();
        Verdict::Accept
    }

    fn into_entry(mut self: Box<Self>) -> Entry {
        // Ansible prints stdout, stderr and the module's message as one text, which cannot be split again.
        let text = self.output.to_text();
        let output = text.trim_end();
        self.result.payload.is_cut |= self.output.is_cut();
        let mut fields = Map::new();
        fields.insert("rc".to_owned(), self.exit_code.into());
        fields.insert("stdout".to_owned(), output.into());
        if self.result.status.went_wrong() {
            fields.insert("msg".to_owned(), output.into());
        }
        self.result.payload.add_fields(fields);
        Entry::Result(self.result)
    }

    fn is_inside_text(&self) -> bool {
        false
    }
}

/// Whether the line is an ad-hoc result that ends in the opening brace of its payload.
fn announces_json_result(kind: &LineKind) -> bool {
    matches!(kind, LineKind::ResultStart { result, after_host } if result.is_ad_hoc && after_host.trim() == "{")
}
