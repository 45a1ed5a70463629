//! Finds JSON that stands in a log by itself, on one line or on many: a document, an event, or a page of events.

use super::block::{Block, Opening, Verdict};
use crate::import::json_file::JsonFileWriter;
use crate::import::json_scanner::{starts_like_json, starts_list, starts_object};
use crate::import::text::entry::{Entry, MAX_UNREAD_BYTES};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::shorten;

/// Matches a key that one of the structured sources has somewhere. Other JSON is not examined further.
static SOURCE_KEY: FixedRegex = FixedRegex::new(
    r#"(?x) "(?:plays|custom_stats|_event|runner_ident|event_data)"\s*:
    | "type":\s*"job_event"
    | "counter":\s*[0-9]+,\s*"stdout":"#,
);

/// Matches the start of a line of indented JSON that is a list or a bare value, such as `[`, `[{`, `12,` or `null`.
static LIST_OR_BARE_VALUE: FixedRegex =
    FixedRegex::new(r#"^\s*(?:\[\s*(?:$|[\[\]{"])|(?:-?[0-9][0-9.eE+-]*|true|false|null|NaN|-?Infinity),?\s*$)"#);

/// What a line that starts with `{` or `[` begins.
pub fn opening_for(line: &Line) -> Opening {
    let text = line.text.trim_start();
    if !starts_object(text) && !starts_list(text) {
        return Opening::Entry(Entry::unread(text));
    }

    let mut block = Box::new(JsonDocumentBlock {
        writer: JsonFileWriter::new(line.number),
        first_line: shorten(text.trim_end(), MAX_UNREAD_BYTES),
        line_count: 0,
        has_source_key: false,
    });
    block.add_line(line);
    if block.writer.has_ended() {
        Opening::Entry(block.into_entry())
    } else {
        Opening::Block(block)
    }
}

struct JsonDocumentBlock {
    writer: JsonFileWriter,
    first_line: String,
    line_count: u64,
    has_source_key: bool,
}

impl JsonDocumentBlock {
    fn add_line(&mut self, line: &Line) {
        self.has_source_key = self.has_source_key || SOURCE_KEY.is_match(&line.text);
        self.line_count += 1;
        self.writer
            .add_line(line.number, line.cut_json.as_deref().unwrap_or(&line.text));
    }

    fn is_continued_by(&self, line: &Line) -> bool {
        if line.starts_record() {
            return false;
        }
        // An object where none can be is the next event or document, after one that was cut.
        if starts_object(&line.text) {
            return self.writer.expects_value();
        }
        if starts_like_json(&line.text) || LIST_OR_BARE_VALUE.is_match(&line.text) {
            return self.has_source_key || !self.writer.is_in_string();
        }
        // Some sources quote what Ansible printed, and a wrapped line can begin anywhere in that.
        if self.has_source_key && self.writer.is_in_string() && may_be_quoted_output(line) {
            return true;
        }
        // Only a document that is known to be Ansible's may take in lines that do not look like JSON.
        (self.has_source_key || line.is_blank()) && !line.kind_in_block().starts_entry()
    }
}

/// Whether a line has the escapes of a string, or is something with which no new output begins.
fn may_be_quoted_output(line: &Line) -> bool {
    let kind = line.kind_in_block();
    line.text.contains(r"\n")
        || kind.is_recap_row()
        || matches!(kind, LineKind::ResultStart { result, .. } if !result.is_ad_hoc)
}

impl Block for JsonDocumentBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        if !self.is_continued_by(line) {
            return Verdict::Reject;
        }
        self.add_line(line);
        if self.writer.has_ended() {
            Verdict::AcceptAsLast
        } else {
            Verdict::Accept
        }
    }

    fn into_entry(self: Box<Self>) -> Entry {
        if !self.has_source_key {
            return Entry::unread(&self.first_line);
        }
        Entry::Json {
            file: Box::new(self.writer.finish()),
            first_line: self.first_line,
        }
    }

    fn is_inside_text(&self) -> bool {
        self.has_source_key || self.line_count > 1
    }
}
