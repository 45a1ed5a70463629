//! Reads what follows the host in a result: an item's label, a payload in JSON or YAML, and then sections of text.

use super::block::{Block, Verdict, push_line};
use super::masked_braces::MaskedBraces;
use super::payload_text::{JsonText, YamlText};
use super::sections::Sections;
use crate::import::json_scanner::{JsonScanner, starts_like_json};
use crate::import::text::entry::{Entry, ResultLine};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::shorten;

const MAX_LABEL_BYTES: usize = 64 * 1024;

/// Matches the end of a label that a payload follows: `) => {` before JSON, and `) =>` or `) => changed=true` before
/// YAML.
static LABEL_END_BEFORE_PAYLOAD: FixedRegex =
    FixedRegex::new(r"\) {1,2}=>(?: \{| \*\*\*| changed=(?:true|false)\s*$|\s*$)");

pub struct ResultBlock {
    result: ResultLine,
    /// The indent of the result's first line.
    indent: usize,
    stage: Stage,
    sections: Sections,
    masked_braces: Option<MaskedBraces>,
    has_just_closed_json: bool,
}

/// The part of the result that the next line would belong to.
enum Stage {
    /// The label has line breaks in it.
    Label,
    Json(JsonText),
    Yaml(YamlText),
    /// The payload has ended, but sections may follow.
    AfterPayload,
    Sections,
    /// Nothing more can follow.
    Done,
}

impl ResultBlock {
    pub fn new(result: ResultLine, after_host: &str, line: &Line) -> Self {
        let mut block = Self::without_payload(result, line);
        block.read_first_line(after_host, line);
        block
    }

    /// `payload` is the part of the payload that stands on the result's own `line`.
    pub fn with_payload(result: ResultLine, payload: &str, line: &Line) -> Self {
        let mut block = Self::without_payload(result, line);
        block.start_payload(payload, line);
        block
    }

    fn without_payload(result: ResultLine, line: &Line) -> Self {
        let indent = line.indent();
        Self {
            result,
            indent,
            stage: Stage::Done,
            sections: Sections::new(indent),
            masked_braces: None,
            has_just_closed_json: false,
        }
    }

    /// `after_host` is `(item=LABEL) => PAYLOAD`, `=> (item=LABEL) => PAYLOAD` or `=> PAYLOAD`. A retry and an ad-hoc
    /// result have the payload alone.
    fn read_first_line(&mut self, after_host: &str, line: &Line) {
        let trimmed = after_host.trim_start();
        let after_arrow = trimmed.strip_prefix("=>").map(str::trim_start);

        if let Some(label) = after_arrow.unwrap_or(trimmed).strip_prefix("(item=")
            && !self.result.is_retry
        {
            self.start_label(label, line);
        } else if let Some(payload) = after_arrow {
            self.start_payload(payload, line);
        } else if self.result.is_retry || self.result.is_ad_hoc {
            self.start_payload(after_host, line);
        }
    }

    /// `text` is the rest of the line after `(item=`.
    fn start_label(&mut self, text: &str, line: &Line) {
        match find_label_end(text) {
            Some(end) => self.end_label(&text[..end], &text[end..], line),
            None => {
                self.result.label = Some(shorten(text, MAX_LABEL_BYTES));
                self.stage = Stage::Label;
            }
        }
    }

    fn offer_label_line(&mut self, line: &Line, held: &[Line]) -> Verdict {
        // A label that a terminal cut short never closes, and must not swallow the entries that follow it.
        let is_next_entry = match line.kind_in_block() {
            LineKind::ResultStart { after_host, .. } => after_host.contains("(item=") || after_host.contains("=> {"),
            LineKind::Banner { .. } => held.last().is_some_and(Line::is_blank),
            _ => false,
        };
        if is_next_entry || line.starts_record() {
            return Verdict::Reject;
        }

        let text = line.dedented(self.indent);
        let Some(end) = find_label_end(text) else {
            return Verdict::Hold;
        };
        let mut label = self.result.label.take().unwrap_or_default();
        if !label.is_empty() {
            label.push('\n');
        }
        for held_line in held {
            push_line(&mut label, held_line.dedented(self.indent));
        }
        label.push_str(&text[..end]);
        self.end_label(&label, &text[end..], line);
        Verdict::Accept
    }

    /// Sets the whole label, and begins the payload if the rest of the line has one.
    fn end_label(&mut self, label: &str, after_label: &str, line: &Line) {
        self.result.label = Some(shorten(label, MAX_LABEL_BYTES));
        match after_label.split_once("=>") {
            Some((_, payload)) => self.start_payload(payload, line),
            None => self.stage = Stage::Done,
        }
    }

    /// Chooses how to read the payload, from the `text` that it has on the result's own line.
    fn start_payload(&mut self, text: &str, line: &Line) {
        self.masked_braces = MaskedBraces::starting_at(text);
        match text.trim() {
            "" => self.start_yaml(None),
            "changed=true" => self.start_yaml(Some(true)),
            "changed=false" => self.start_yaml(Some(false)),
            json if json.starts_with('{') || self.masked_braces.is_some() => {
                self.stage = Stage::Json(JsonText::default());
                self.scan_json(text, line);
            }
            message => {
                self.sections.start_field("msg", message);
                self.stage = Stage::Sections;
            }
        }
    }

    fn start_yaml(&mut self, changed: Option<bool>) {
        self.stage = Stage::Yaml(YamlText::new(changed));
    }

    fn scan_json(&mut self, text: &str, line: &Line) {
        let Stage::Json(json) = &mut self.stage else {
            return;
        };
        let restored = self.masked_braces.as_mut().map(|braces| braces.restore(text));
        self.has_just_closed_json = json.scan(restored.as_deref().unwrap_or(text), line);
        if self.has_just_closed_json {
            self.end_payload();
        }
    }

    /// Parses the JSON or YAML that has been collected, if any.
    fn end_payload(&mut self) {
        match std::mem::replace(&mut self.stage, Stage::AfterPayload) {
            Stage::Json(json) => self.result.payload = json.into_payload(),
            Stage::Yaml(yaml) => self.result.payload = yaml.into_payload(),
            _ => {}
        }
    }

    fn offer_line_after_payload(&mut self, line: &Line) -> Verdict {
        if line.is_blank() {
            return Verdict::Accept;
        }
        if self.sections.try_start(line, self.result.status) {
            self.stage = Stage::Sections;
            return Verdict::Accept;
        }
        Verdict::Reject
    }
}

impl Block for ResultBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        self.has_just_closed_json = false;
        match &mut self.stage {
            Stage::Label => self.offer_label_line(line, held),
            Stage::Json(json) => {
                if interrupts_json(line, &json.scanner) {
                    return Verdict::Reject;
                }
                self.scan_json(&line.text, line);
                Verdict::Accept
            }
            Stage::Yaml(yaml) => offer_yaml_line(yaml, line, self.indent),
            Stage::AfterPayload => self.offer_line_after_payload(line),
            Stage::Sections => self.sections.offer(line, held, &self.result),
            Stage::Done => Verdict::Reject,
        }
    }

    fn into_entry(mut self: Box<Self>) -> Entry {
        self.end_payload();
        self.sections.add_to(&mut self.result.payload);
        Entry::Result(self.result)
    }

    fn is_inside_text(&self) -> bool {
        !matches!(self.stage, Stage::AfterPayload | Stage::Done)
    }

    fn has_just_closed_json(&self) -> bool {
        self.has_just_closed_json
    }
}

/// The position of the `)` that closes a label, if it is in this line.
fn find_label_end(text: &str) -> Option<usize> {
    if let Some(found) = LABEL_END_BEFORE_PAYLOAD.find(text) {
        return Some(found.start());
    }
    let label = text.trim_end().strip_suffix(')')?;
    Some(label.len())
}

/// Whether `line` shows that the JSON was cut short, and that the log has gone on to something else.
fn interrupts_json(line: &Line, scanner: &JsonScanner) -> bool {
    if line.starts_record() {
        return true;
    }
    // A string that is left open means that a terminal wrapped or cut the line, so the next one has to be classified.
    if !scanner.is_in_string() && starts_like_json(&line.text) {
        return false;
    }
    let kind = line.kind_in_block();
    kind.starts_entry() || matches!(kind, LineKind::OutsideAnsible)
}

/// A YAML payload goes on for as long as its lines are indented further than the result's own line.
fn offer_yaml_line(yaml: &mut YamlText, line: &Line, result_indent: usize) -> Verdict {
    let is_nested = line.is_blank() || line.indent() > result_indent;
    if line.starts_record() || !is_nested {
        return Verdict::Reject;
    }
    yaml.push_line(line.dedented(result_indent));
    Verdict::Accept
}
