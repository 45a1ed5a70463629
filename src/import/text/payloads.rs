//! The blocks that a result line opens: an item's label, then a payload as JSON, YAML or raw output.

use serde_json::Value;

use super::blocks::{Block, Join, Line, Verdict};
use super::entry::{Cue, Entry, Heading, Report};
use super::grammar::{Shape, pattern};
use crate::import::payload::{JsonScanner, Payload};
use crate::model::limits::{DETAIL_BYTES, shorten};
use crate::model::status::Status;

const LABEL_BYTES: usize = 64 * 1024;

pub struct ReportBlock {
    report: Report,
    indent: usize,
    stage: Stage,
    /// Fields printed as text after the payload.
    sections: Vec<(String, String)>,
    section_bytes: usize,
    /// The sections are the `debug` callback's, whose text may well hold a line like `msg: …`.
    has_headings: bool,
    is_closed: bool,
}

enum Stage {
    /// A label with line breaks in it.
    Label,
    Json(JsonScanner, Vec<u8>),
    /// The old `yaml` callback puts `changed` on the result's own line.
    Yaml(String, Option<bool>),
    /// The payload has ended, but sections may follow.
    After,
    Section(Section),
    Done,
}

#[derive(Default)]
struct Section {
    /// The `debug` callback's sections are never empty, so their first line is text whatever it looks like.
    needs_text: bool,
    blank_lines: usize,
    /// How far a run that was printed inside the section has come.
    nested: Option<Heading>,
}

impl ReportBlock {
    /// `rest` is the text after the host.
    pub fn new(report: Report, rest: &str, indent: usize) -> Self {
        let mut this = Self {
            report,
            indent,
            stage: Stage::Done,
            sections: Vec::new(),
            section_bytes: 0,
            has_headings: false,
            is_closed: false,
        };
        let after_arrow = rest.trim_start().strip_prefix("=>").map(str::trim_start);
        match after_arrow.unwrap_or(rest.trim_start()).strip_prefix("(item=") {
            Some(label) if !this.report.is_retry => {
                this.report.label = Some(String::new());
                this.stage = Stage::Label;
                this.end_label(label, &[]);
                if matches!(this.stage, Stage::Label) {
                    this.report.label = Some(shorten(label, LABEL_BYTES));
                }
            }
            _ if after_arrow.is_some() || this.report.is_retry || this.report.is_ad_hoc => {
                this.begin_payload(after_arrow.unwrap_or(rest))
            }
            _ => {}
        }
        this
    }

    /// Moves on to the payload if `text` holds the label's end.
    fn end_label(&mut self, text: &str, held: &[Line]) {
        let arrow = pattern!(r"\) {1,2}=>(?: \{| changed=(?:true|false)\s*$|\s*$)").find(text);
        let end = arrow
            .map(|arrow| arrow.start())
            .or_else(|| text.trim_end().strip_suffix(')').map(str::len));
        let (Some(end), Some(label)) = (end, &mut self.report.label) else {
            return;
        };
        let lines: Vec<_> = held
            .iter()
            .map(|line| line.dedented(self.indent))
            .chain([&text[..end]])
            .collect();
        let separator = if label.is_empty() { "" } else { "\n" };
        *label = shorten(&format!("{label}{separator}{}", lines.join("\n")), LABEL_BYTES);
        self.stage = Stage::Done;
        if let Some((_, payload)) = text[end..].split_once("=>") {
            self.begin_payload(payload);
        }
    }

    fn begin_payload(&mut self, text: &str) {
        self.stage = match text.trim() {
            "" => Stage::Yaml(String::new(), None),
            "changed=true" => Stage::Yaml(String::new(), Some(true)),
            "changed=false" => Stage::Yaml(String::new(), Some(false)),
            json if json.starts_with('{') => Stage::Json(JsonScanner::default(), Vec::new()),
            prose => {
                self.sections.push(("msg".into(), format!("{prose}\n")));
                Stage::Section(Section::default())
            }
        };
        self.scan(text);
    }

    fn scan(&mut self, text: &str) {
        if let Stage::Json(scanner, compact) = &mut self.stage {
            self.is_closed = scanner.scan(text, compact);
            compact.truncate(DETAIL_BYTES + 1);
            if self.is_closed {
                self.end_payload();
            }
        }
    }

    fn end_payload(&mut self) {
        match std::mem::replace(&mut self.stage, Stage::After) {
            Stage::Json(_, compact) => self.report.payload = Payload::from_json(compact),
            Stage::Yaml(text, is_changed) => {
                let is_cut = text.len() > DETAIL_BYTES;
                self.report.payload = Payload::from_yaml(&text, is_changed);
                self.report.payload.is_cut |= is_cut;
            }
            _ => {}
        }
    }

    fn offer_label(&mut self, line: &Line, held: &[Line]) -> Verdict {
        // A label that a terminal cut short never closes, and must not swallow what follows.
        let has_moved_on = match line.sign() {
            Shape::Report(_, rest) => rest.contains("(item=") || rest.contains("=> {"),
            Shape::Banner(..) => held.last().is_some_and(Line::is_blank),
            _ => false,
        };
        if has_moved_on || line.join == Join::Starts {
            return Verdict::Refuse;
        }
        self.end_label(line.dedented(self.indent), held);
        if matches!(self.stage, Stage::Label) {
            Verdict::Hold
        } else {
            Verdict::Take
        }
    }

    /// The `debug` callback prints `STDOUT:` and the like, and 1.x prints `msg: …` under a failure.
    fn begin_section(&mut self, line: &Line) -> bool {
        let text = line.dedented(self.indent).trim_end();
        if ["STDOUT:", "STDERR:", "MSG:", "MODULE_STDOUT:", "MODULE_STDERR:"].contains(&text) {
            self.sections
                .push((text.trim_end_matches(':').to_lowercase(), String::new()));
            self.has_headings = true;
            self.stage = Stage::Section(Section {
                needs_text: true,
                ..Section::default()
            });
            return true;
        }
        let field = text
            .split_once(':')
            .filter(|(key, _)| ["msg", "stdout", "stderr"].contains(key));
        let Some((key, value)) = field.filter(|_| self.report.status == Status::Failed && !self.has_headings) else {
            return false;
        };
        self.sections
            .push((key.to_owned(), format!("{}\n", value.trim_start())));
        self.stage = Stage::Section(Section::default());
        true
    }

    fn offer_section(&mut self, line: &Line, held: &[Line]) -> Verdict {
        let Stage::Section(section) = &mut self.stage else {
            return Verdict::Refuse;
        };
        let shape = line.sign();
        if let Some(reached) = &mut section.nested {
            match shape {
                _ if line.join == Join::Starts => return Verdict::Refuse,
                Shape::Banner(banner, _) if banner.heading == Heading::Recap => *reached = Heading::Recap,
                Shape::Entry(Entry::RecapRow(..)) if *reached == Heading::Recap => {
                    section.nested = None;
                    held.iter().chain([line]).for_each(|line| self.add_text(line));
                    return Verdict::Take;
                }
                _ => {}
            }
            return Verdict::Hold;
        }
        let is_first = section.needs_text && section.blank_lines <= 1;
        let runs_ansible = || self.report.payload.text().contains("ansible-playbook");
        match shape {
            Shape::Blank => section.blank_lines += 1,
            _ if line.join == Join::Starts => {
                // 1.x logs each field of a failure as a record of its own.
                return if self.begin_section(line) {
                    Verdict::Take
                } else {
                    Verdict::Refuse
                };
            }
            _ if shape.is_play() && (is_first || runs_ansible()) => {
                (section.nested, section.needs_text) = (Some(Heading::Play), false);
                return Verdict::Hold;
            }
            Shape::Entry(Entry::RecapRow(..)) => {}
            Shape::Chatter | Shape::Foreign
                if !is_first && !line.text.trim_start().starts_with(['=', '*', '-', '$']) =>
            {
                return Verdict::Refuse;
            }
            _ if shape.is_ansible() && !is_first => return Verdict::Refuse,
            _ => section.needs_text = false,
        }
        if is_first || !self.begin_section(line) {
            self.add_text(line);
        }
        Verdict::Take
    }

    fn add_text(&mut self, line: &Line) {
        self.section_bytes += line.text.len() + 1;
        match self.sections.last_mut() {
            Some((_, text)) if self.section_bytes <= DETAIL_BYTES / 2 => {
                text.extend([line.dedented(self.indent), "\n"])
            }
            _ => self.report.payload.is_cut = true,
        }
    }
}

impl Block for ReportBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        self.is_closed = false;
        match &mut self.stage {
            Stage::Label => return self.offer_label(line, held),
            Stage::Section(_) => return self.offer_section(line, held),
            Stage::After => {
                return if line.is_blank() || self.begin_section(line) {
                    Verdict::Take
                } else {
                    Verdict::Refuse
                };
            }
            Stage::Done => return Verdict::Refuse,
            _ if line.join == Join::Starts => return Verdict::Refuse,
            Stage::Json(scanner, _) => {
                let is_json = !scanner.is_in_string() && line.text.trim_start().starts_with(['"', '}', ']', '{']);
                // A string left open means that a terminal wrapped the line, or cut it.
                if !is_json && matches!(line.sign(), shape if shape.is_ansible() || matches!(shape, Shape::Foreign)) {
                    return Verdict::Refuse;
                }
                self.scan(&line.text);
            }
            Stage::Yaml(text, _) if line.is_blank() || line.indent() > self.indent => {
                if text.len() <= DETAIL_BYTES {
                    text.extend([line.dedented(self.indent), "\n"]);
                }
            }
            Stage::Yaml(..) => return Verdict::Refuse,
        }
        Verdict::Take
    }

    fn finish(mut self: Box<Self>) -> Entry {
        self.end_payload();
        if !self.sections.is_empty() {
            let fields = self
                .sections
                .into_iter()
                .map(|(key, text)| (key, text.trim_matches('\n').into()));
            self.report.payload = self.report.payload.with(fields);
        }
        Entry::Report(self.report)
    }

    fn shields(&self) -> bool {
        !matches!(self.stage, Stage::After | Stage::Done)
    }

    fn is_closed(&self) -> bool {
        self.is_closed
    }
}

/// What an ad-hoc command printed. Nothing marks its end but the next host's line.
struct RawBlock {
    report: Report,
    code: i64,
    indent: usize,
    output: String,
    was_blank: bool,
}

pub fn raw_report(report: Report, code: i64, indent: usize) -> Box<dyn Block> {
    Box::new(RawBlock {
        report,
        code,
        indent,
        output: String::new(),
        was_blank: false,
    })
}

impl Block for RawBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        // A held line announced JSON, so it is a host's own only if JSON follows.
        if line.join == Join::Starts || (!held.is_empty() && line.text.trim_start().starts_with('"')) {
            return Verdict::Refuse;
        }
        let shape = line.sign();
        let ends = match &shape {
            Shape::Report(report, rest) if report.is_ad_hoc && rest.trim() == "{" && held.is_empty() => {
                return Verdict::Hold;
            }
            Shape::Report(report, rest) if report.is_ad_hoc => line.is_whole && rest.trim() != "{",
            Shape::Entry(Entry::Report(_)) | Shape::RawReport(..) | Shape::Foreign => true,
            Shape::Entry(Entry::Cue(cue)) => matches!(cue, Cue::Command(_)),
            Shape::Notice(level, text) => {
                *level != "error" || text.starts_with("Task failed") || line.text.contains("ERROR! ")
            }
            _ => shape.is_play() && self.was_blank && !self.output.trim().is_empty(),
        };
        if ends && held.is_empty() {
            return Verdict::Refuse;
        }
        held.iter().chain((!ends).then_some(line)).for_each(|line| {
            self.report.payload.is_cut |= self.output.len() > DETAIL_BYTES / 2;
            if !self.report.payload.is_cut {
                self.output.extend([line.dedented(self.indent), "\n"]);
            }
        });
        self.was_blank = line.is_blank();
        if ends { Verdict::EndAfterHeld } else { Verdict::Take }
    }

    fn finish(mut self: Box<Self>) -> Entry {
        // Ansible runs stdout, stderr and the module's message together here.
        let output = Value::from(self.output.trim_end());
        let message = self
            .report
            .status
            .went_wrong()
            .then(|| ("msg".to_owned(), output.clone()));
        let fields = [("rc".to_owned(), self.code.into()), ("stdout".to_owned(), output)];
        self.report.payload = self.report.payload.with(fields.into_iter().chain(message));
        Entry::Report(self.report)
    }

    fn shields(&self) -> bool {
        false
    }
}
