//! Reads a warning or an error, which may be wrapped over several lines or be followed by paragraphs of explanation.

use super::block::{Block, Verdict};
use crate::import::draft::MAX_NOTICE_BYTES;
use crate::import::messages::{Level, is_task_failure};
use crate::import::text::entry::Entry;
use crate::import::text::grammar::LineKind;
use crate::import::text::line::{Line, RecordPart};
use crate::model::fixed_regex::FixedRegex;

/// Up to version 2.18, Ansible wraps a warning to this width or more.
const MIN_WRAP_WIDTH: usize = 70;
/// A longer line was not wrapped at all.
const MAX_WRAP_WIDTH: usize = 300;
/// From Ansible 2.19, the line that names a notice's file and line begins with this.
const ORIGIN_PREFIX: &str = "Origin: ";
/// From Ansible 2.19, this line stands between an error and its cause.
const CAUSED_BY: &str = "<<< caused by >>>";

/// Matches the start of a paragraph with which Ansible explains an error, such as `The offending line appears to be:`,
/// or a numbered or indented line of the source that it quotes.
static EXPLANATION_START: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        \s | [0-9]+\  | [0-9]+$ | Origin:\  | <<<\ caused | Task\ failed | \{'action' | The\ error\ appears
      | The\ offending | We\ could\ be\ wrong | This\ one\ looks | There\ appears | Should\ be | For\ example
      | Syntax\ Error | Note: | Or\ equivalently | The\ error\ was | Could\ be\ written | exception\ type:
    )",
);

pub struct NoticeBlock {
    level: Level,
    text: String,
    /// The indent of the notice's first line.
    indent: usize,
    /// The error of a failed task prints the task's message raw, whatever that looks like, and then always its origin.
    /// This counts the errors whose origin has not come yet, including those of any run that the message quotes.
    awaited_origins: usize,
    has_origin: bool,
    /// The last line that was not blank.
    previous_line: String,
    is_after_blank_line: bool,
}

impl NoticeBlock {
    /// `text` is the part of the first `line` that follows the level.
    pub fn new(level: Level, text: &str, line: &Line) -> Self {
        // In `log_path` the next record shows where the error ends, so there is no need to wait for the origin.
        let awaits_origin = is_task_failure(level, text) && line.record_part == RecordPart::Unknown;
        Self {
            level,
            text: text.to_owned(),
            indent: line.indent(),
            awaited_origins: usize::from(awaits_origin),
            has_origin: false,
            previous_line: line.text.trim_start().to_owned(),
            is_after_blank_line: false,
        }
    }

    /// Reads a failed task's message up to its origin. From the first line that looks like an entry, the lines are
    /// held, in case the origin never comes.
    fn offer_raw_message_line(&mut self, line: &Line, held: &[Line]) -> Verdict {
        let kind = line.kind();
        if matches!(kind, LineKind::NoticeStart { level, text } if is_task_failure(level, text)) {
            self.awaited_origins += 1;
        } else if line.text.trim_start().starts_with(ORIGIN_PREFIX) && !is_origin_of_other_notice(held) {
            self.awaited_origins -= 1;
        }

        self.has_origin = self.awaited_origins == 0;
        if !self.has_origin && (kind.starts_entry() || !held.is_empty()) {
            return Verdict::Hold;
        }
        for held_line in held {
            self.add_line(held_line);
        }
        self.add_line(line);
        Verdict::Accept
    }

    /// Whether `text` goes on with the current paragraph, or begins one of those that explain an error.
    fn continues_explanation(&self, text: &str) -> bool {
        !self.is_after_blank_line || EXPLANATION_START.is_match(text) || self.previous_line == CAUSED_BY
    }

    /// Whether the first word of `text` would not have fitted on the previous line.
    fn continues_wrapped_line(&self, text: &str) -> bool {
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let width = self.previous_line.len();
        !self.is_after_blank_line && width + first_word.len() >= MIN_WRAP_WIDTH && width <= MAX_WRAP_WIDTH
    }

    fn add_line(&mut self, line: &Line) {
        self.append('\n', line.dedented(self.indent));
        self.remember(line);
    }

    fn join_wrapped_line(&mut self, line: &Line) {
        self.append(' ', line.text.trim());
        self.remember(line);
    }

    fn append(&mut self, separator: char, addition: &str) {
        if self.text.len() >= MAX_NOTICE_BYTES {
            return;
        }
        let length_without_spaces = self.text.trim_end_matches(' ').len();
        self.text.truncate(length_without_spaces);
        self.text.push(separator);
        self.text.push_str(addition);
    }

    fn remember(&mut self, line: &Line) {
        self.is_after_blank_line = line.is_blank();
        if !self.is_after_blank_line {
            line.dedented(self.indent).clone_into(&mut self.previous_line);
        }
    }
}

impl Block for NoticeBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        if self.awaited_origins > 0 {
            return self.offer_raw_message_line(line, held);
        }
        let text = line.dedented(self.indent);
        if ends_notice(line, text) {
            return Verdict::Reject;
        }

        // Errors and notices with an origin are laid out in paragraphs. Any other notice is one wrapped line.
        let has_paragraphs = self.level == Level::Error || self.has_origin;
        if text.starts_with(ORIGIN_PREFIX) {
            self.has_origin = true;
            self.add_line(line);
        } else if line.is_blank() || (has_paragraphs && self.continues_explanation(text)) {
            self.add_line(line);
        } else if !has_paragraphs && self.continues_wrapped_line(text) {
            self.join_wrapped_line(line);
        } else if line.continues_record() {
            self.add_line(line);
        } else {
            return Verdict::Reject;
        }
        Verdict::Accept
    }

    fn into_entry(self: Box<Self>) -> Entry {
        Entry::Notice {
            level: self.level,
            text: self.text.trim().to_owned(),
        }
    }

    fn is_inside_text(&self) -> bool {
        self.level == Level::Error || self.has_origin
    }

    /// If the first held line is the failure that the error announces, someone has removed the origin from the log.
    fn releases_held_lines(&self, held: &[Line]) -> bool {
        let Some(first) = held.first() else { return false };
        match first.kind() {
            LineKind::ResultStart { result, .. } | LineKind::UnixyResultStart { result, .. } => {
                result.status.went_wrong()
            }
            _ => false,
        }
    }
}

/// Whether `line` is recognisably something else than a notice's text. `text` is the line without the notice's indent.
fn ends_notice(line: &Line, text: &str) -> bool {
    if line.starts_record() {
        return true;
    }
    match line.kind_in_block() {
        LineKind::OutsideAnsible | LineKind::Noise => true,
        // An error may quote a task as a Python dictionary, whose keys have single quotes.
        LineKind::JsonStart => !text.starts_with("{'") && !text.trim_start().starts_with('['),
        kind => kind.starts_entry(),
    }
}

/// Whether an origin that follows the `held` lines belongs to a warning or to an error's cause, and not to a task.
fn is_origin_of_other_notice(held: &[Line]) -> bool {
    let mut latest_first = held.iter().rev().filter(|line| !line.is_blank());
    let Some(message) = latest_first.next() else {
        return false;
    };
    let is_warning = matches!(message.kind(), LineKind::NoticeStart { level, .. } if level != Level::Error);
    let is_cause = latest_first.next().is_some_and(|line| line.text.trim() == CAUSED_BY);
    is_warning || is_cause
}
