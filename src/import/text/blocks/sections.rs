//! Reads the fields of a result that are printed as plain text after its payload.
//!
//! The `debug` callback prints each under a heading such as `STDOUT:`. Ansible 1.x prints `msg: …` under a failure.
//! Nothing marks where such a section ends, except the next entry.

use serde_json::Map;

use super::block::Verdict;
use crate::import::cutting::Ends;
use crate::import::payload::Payload;
use crate::import::text::entry::{BannerKind, ResultLine};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::model::limits::MAX_DETAIL_BYTES;
use crate::model::status::Status;

const MAX_SECTION_BYTES: usize = MAX_DETAIL_BYTES / 2;
const DEBUG_CALLBACK_HEADINGS: [&str; 5] = ["STDOUT:", "STDERR:", "MSG:", "MODULE_STDOUT:", "MODULE_STDERR:"];
const VERSION_1_FIELDS: [&str; 3] = ["msg", "stdout", "stderr"];

#[derive(Default)]
pub struct Sections {
    /// The indent of the result's first line.
    indent: usize,
    sections: Vec<Section>,
    /// The state of the last section.
    progress: Progress,
    /// The sections are the `debug` callback's, so a line like `msg: …` is part of their text.
    has_headings: bool,
}

struct Section {
    field: String,
    text: Ends,
}

#[derive(Default)]
struct Progress {
    /// The section has a heading, and no text yet.
    awaits_text: bool,
    blank_lines: usize,
    nested_run: Option<NestedRun>,
}

/// How far a run has come whose output is the section's text, as when a task runs `ansible-playbook`.
#[derive(Clone, Copy, PartialEq)]
enum NestedRun {
    InPlays,
    InRecap,
}

impl Sections {
    pub fn new(indent: usize) -> Self {
        Self {
            indent,
            ..Self::default()
        }
    }

    /// Starts a new section if `line` begins one, and returns whether it did. `status` is that of the result.
    pub fn try_start(&mut self, line: &Line, status: Status) -> bool {
        let text = line.dedented(self.indent).trim_end();
        if DEBUG_CALLBACK_HEADINGS.contains(&text) {
            self.start_under_heading(text);
            return true;
        }

        let may_have_fields = status == Status::Failed && !self.has_headings;
        if may_have_fields
            && let Some((field, value)) = text.split_once(':')
            && VERSION_1_FIELDS.contains(&field)
        {
            self.start_field(field, value.trim_start());
            return true;
        }
        false
    }

    fn start_under_heading(&mut self, heading: &str) {
        self.start_section(heading.trim_end_matches(':').to_lowercase());
        self.progress = Progress {
            awaits_text: true,
            ..Progress::default()
        };
        self.has_headings = true;
    }

    pub fn start_field(&mut self, field: &str, first_line: &str) {
        self.start_section(field.to_owned()).push_line(first_line);
        self.progress = Progress::default();
    }

    /// A section replaces an earlier one for the same field, so there are never more sections than known fields.
    fn start_section(&mut self, field: String) -> &mut Ends {
        self.sections.retain(|section| section.field != field);
        let index = self.sections.len();
        let text = Ends::new(MAX_SECTION_BYTES);
        self.sections.push(Section { field, text });
        &mut self.sections[index].text
    }

    /// Decides about a line that follows the start of a section of `result`.
    pub fn offer(&mut self, line: &Line, held: &[Line], result: &ResultLine) -> Verdict {
        if self.progress.nested_run.is_some() {
            return self.offer_nested_run_line(line, held);
        }
        if line.starts_record() {
            // Ansible 1.x logs each field of a failure as a record of its own.
            let starts_section = self.try_start(line, result.status);
            return if starts_section {
                Verdict::Accept
            } else {
                Verdict::Reject
            };
        }

        // The `debug` callback prints a heading, a blank line and then the text, which is never empty. So the first
        // line there is text, whatever it looks like.
        let is_first_text = self.progress.awaits_text && self.progress.blank_lines <= 1;
        let kind = line.kind_in_block();
        if kind.is_banner_of(BannerKind::Play) && (is_first_text || runs_ansible_playbook(result)) {
            self.progress.nested_run = Some(NestedRun::InPlays);
            self.progress.awaits_text = false;
            return Verdict::Hold;
        }
        if !is_first_text && ends_section(&kind, line) {
            return Verdict::Reject;
        }

        if matches!(kind, LineKind::Blank) {
            self.progress.blank_lines += 1;
        } else if !kind.is_recap_row() {
            self.progress.awaits_text = false;
        }
        let starts_next_section = !is_first_text && self.try_start(line, result.status);
        if !starts_next_section {
            self.add_text(line);
        }
        Verdict::Accept
    }

    /// Holds the lines of a nested run until the first row of its recap proves that they are the section's text.
    fn offer_nested_run_line(&mut self, line: &Line, held: &[Line]) -> Verdict {
        if line.starts_record() {
            return Verdict::Reject;
        }
        let kind = line.kind_in_block();
        if kind.is_banner_of(BannerKind::Recap) {
            self.progress.nested_run = Some(NestedRun::InRecap);
        }
        let is_complete = kind.is_recap_row() && self.progress.nested_run == Some(NestedRun::InRecap);
        if !is_complete {
            return Verdict::Hold;
        }

        self.progress.nested_run = None;
        for held_line in held {
            self.add_text(held_line);
        }
        self.add_text(line);
        Verdict::Accept
    }

    fn add_text(&mut self, line: &Line) {
        if let Some(section) = self.sections.last_mut() {
            section.text.push_line(line.dedented(self.indent));
        }
    }

    /// Adds each section to `payload` as a field.
    pub fn add_to(&self, payload: &mut Payload) {
        if self.sections.is_empty() {
            return;
        }
        let mut fields = Map::new();
        for section in &self.sections {
            fields.insert(section.field.clone(), section.text.to_text().trim_matches('\n').into());
            payload.is_cut |= section.text.is_cut();
        }
        payload.add_fields(fields);
    }
}

fn runs_ansible_playbook(result: &ResultLine) -> bool {
    result.payload.text().contains("ansible-playbook")
}

/// Whether a line of this kind is more likely to be the log's own than part of a section's text.
fn ends_section(kind: &LineKind, line: &Line) -> bool {
    match kind {
        // A command's output often holds rules and `$` prompts.
        LineKind::Noise | LineKind::OutsideAnsible => !line.text.trim_start().starts_with(['=', '*', '-', '$']),
        // The log's own recap rows come after a banner, which would already have ended the section.
        _ => kind.starts_entry() && !kind.is_recap_row(),
    }
}
