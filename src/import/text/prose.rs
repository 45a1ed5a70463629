//! The blocks other than results: notices, diffs, banners that span lines, tables and JSON documents.

use std::io::{Seek, Write};

use tempfile::SpooledTempFile;

use super::blocks::{Block, Join, Line, Verdict, unread};
use super::entry::Entry;
use super::grammar::{Shape, banner, pattern};
use crate::import::payload::JsonScanner;
use crate::model::limits::{DETAIL_BYTES, MIB};

const NOTICE_BYTES: usize = 64 * 1024;
const BANNER_LINES: usize = 50;
/// Up to 2.18, warnings are wrapped to this width or more.
const WRAP_WIDTH: usize = 70;

pub struct NoticeBlock {
    level: &'static str,
    text: String,
    indent: usize,
    /// A failed task's error prints its message raw, whatever that looks like, and then always its origin.
    open_errors: usize,
    last_line: String,
    was_blank: bool,
    has_origin: bool,
}

impl NoticeBlock {
    pub fn new(level: &'static str, head: &str, line: &Line) -> Self {
        let open_errors =
            usize::from(level == "error" && head.starts_with("Task failed") && line.join == Join::Unknown);
        let (text, last_line) = (head.to_owned(), line.text.trim_start().to_owned());
        Self {
            level,
            text,
            indent: line.indent(),
            open_errors,
            last_line,
            was_blank: false,
            has_origin: false,
        }
    }

    fn add(&mut self, line: &Line, separator: &str) {
        if self.text.len() < NOTICE_BYTES {
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.text.extend([
                separator,
                if separator == " " {
                    line.text.trim()
                } else {
                    line.dedented(self.indent)
                },
            ]);
        }
        self.was_blank = line.is_blank();
        if !self.was_blank {
            line.dedented(self.indent).clone_into(&mut self.last_line);
        }
    }

    /// Waits for the origin, counting the errors of any run that the message quotes.
    fn offer_raw(&mut self, line: &Line, held: &[Line]) -> Verdict {
        let shape = line.shape();
        if matches!(shape, Shape::Notice("error", text) if text.starts_with("Task failed")) {
            self.open_errors += 1;
        } else if line.text.trim_start().starts_with("Origin: ") {
            let earlier = || held.iter().rev().filter(|line| !line.is_blank());
            let is_of_warning = earlier()
                .next()
                .is_some_and(|line| matches!(line.shape(), Shape::Notice(level, _) if level != "error"));
            let is_of_cause = earlier()
                .nth(1)
                .is_some_and(|line| line.text.trim() == "<<< caused by >>>");
            self.open_errors -= usize::from(!is_of_warning && !is_of_cause);
        }
        if self.open_errors > 0 && (shape.is_ansible() || !held.is_empty()) {
            return Verdict::Hold;
        }
        held.iter().chain([line]).for_each(|line| self.add(line, "\n"));
        self.has_origin = self.open_errors == 0;
        Verdict::Take
    }
}

impl Block for NoticeBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        if self.open_errors > 0 {
            return self.offer_raw(line, held);
        }
        let (shape, text) = (line.sign(), line.dedented(self.indent));
        if line.join == Join::Starts || shape.is_ansible() || matches!(shape, Shape::Foreign | Shape::Chatter) {
            return Verdict::Refuse;
        }
        let explains = pattern!(
            r"(?x)^(?: \s | [0-9]+\  | [0-9]+$ | Origin:\  | <<<\ caused | Task\ failed | \{'action' | The\ error\ appears | The\ offending
            | We\ could\ be\ wrong | This\ one\ looks | There\ appears | Should\ be | For\ example | Syntax\ Error | Note: | Or\ equivalently)"
        );
        let has_paragraphs = self.level == "error" || self.has_origin;
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let is_wrapped =
            !self.was_blank && self.last_line.len() + first_word.len() >= WRAP_WIDTH && self.last_line.len() <= 300;
        match () {
            () if line.is_blank() => self.add(line, "\n"),
            () if text.starts_with("Origin: ") => {
                self.has_origin = true;
                self.add(line, "\n");
            }
            () if matches!(shape, Shape::JsonStart) && !text.starts_with("{'") && line.join != Join::Continues => {
                return Verdict::Refuse;
            }
            () if has_paragraphs
                && (!self.was_blank || explains.is_match(text) || self.last_line == "<<< caused by >>>") =>
            {
                self.add(line, "\n")
            }
            () if !has_paragraphs && is_wrapped => self.add(line, " "),
            () if line.join == Join::Continues => self.add(line, "\n"),
            () => return Verdict::Refuse,
        }
        Verdict::Take
    }

    fn finish(self: Box<Self>) -> Entry {
        Entry::Notice {
            level: self.level,
            text: self.text.trim().to_owned(),
        }
    }

    /// Someone removed the origin, if the very next thing is the failure that the error announces.
    fn gives_back(&self, held: &[Line]) -> bool {
        held.first()
            .is_some_and(|line| matches!(line.shape(), Shape::Report(report, _) if report.status.went_wrong()))
    }
}

pub struct DiffBlock {
    text: String,
    indent: usize,
    /// The lines that the current hunk still has, before and after.
    remaining: (u32, u32),
}

impl DiffBlock {
    pub fn new(line: &Line) -> Self {
        Self {
            text: format!("{}\n", line.text.trim_start()),
            indent: line.indent(),
            remaining: (0, 0),
        }
    }
}

impl Block for DiffBlock {
    fn offer(&mut self, line: &Line, _: &[Line]) -> Verdict {
        let text = line.dedented(self.indent);
        let (before, after) = self.remaining;
        if line.join == Join::Starts {
            return Verdict::Refuse;
        } else if let Some(hunk) = pattern!(r"^@@ -[0-9]+(?:,([0-9]+))? \+[0-9]+(?:,([0-9]+))? @@").captures(text) {
            let length = |group| hunk.get(group).map_or(1, |digits| digits.as_str().parse().unwrap_or(0));
            self.remaining = (length(1), length(2));
        } else if before > 0 || after > 0 {
            self.remaining = match text.chars().next() {
                Some('-') => (before.saturating_sub(1), after),
                Some('+') => (before, after.saturating_sub(1)),
                Some('\\') => (before, after),
                Some(first) if first != ' ' && line.sign().is_ansible() => return Verdict::Refuse,
                _ => (before.saturating_sub(1), after.saturating_sub(1)),
            };
        } else if line.is_blank() {
            return Verdict::Take;
        } else if !["--- before", "+++ after", "\\ No newline", "diff skipped: "]
            .iter()
            .any(|start| text.starts_with(start))
        {
            return Verdict::Refuse;
        }
        if self.text.len() <= DETAIL_BYTES {
            self.text.extend([text, "\n"]);
        }
        Verdict::Take
    }

    fn finish(self: Box<Self>) -> Entry {
        Entry::Diff(self.text)
    }
}

/// A banner whose name has line breaks in it, or whose end a terminal cut off.
pub struct BannerBlock {
    title: String,
    is_confirmed: bool,
}

impl BannerBlock {
    pub fn new(first_line: &str) -> Self {
        Self {
            title: first_line.to_owned(),
            is_confirmed: false,
        }
    }
}

impl Block for BannerBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        let text = line.text.trim_end();
        let shape = line.sign();
        if text.ends_with("***") && text.trim_end_matches('*').ends_with("] ") && !matches!(shape, Shape::Banner(..)) {
            held.iter().for_each(|line| self.title.extend(["\n", &*line.text]));
            self.title.extend(["\n", text.trim_end_matches('*').trim_end()]);
            self.is_confirmed = true;
            return Verdict::Complete;
        }
        if held.len() < BANNER_LINES && line.join != Join::Starts && !shape.is_ansible() {
            return Verdict::Hold;
        }
        // The results that follow must not go to the task before.
        self.is_confirmed = shape.is_ansible() && held.iter().all(Line::is_blank);
        self.title = format!("{}]", self.title.trim_end());
        Verdict::Refuse
    }

    fn finish(self: Box<Self>) -> Entry {
        banner(&self.title, false)
            .filter(|_| self.is_confirmed)
            .map_or_else(|| unread(&self.title), Entry::Banner)
    }
}

/// A balloon, and then the animal under it.
#[derive(Default)]
pub struct CowBlock {
    words: Vec<String>,
    is_said: bool,
    drawn_lines: usize,
}

impl Block for CowBlock {
    fn offer(&mut self, line: &Line, _: &[Line]) -> Verdict {
        let text = line.text.trim();
        if line.join == Join::Starts || self.words.len() + self.drawn_lines > BANNER_LINES {
            return Verdict::Refuse;
        }
        if self.is_said {
            self.drawn_lines += 1;
            return if line.sign().is_ansible() && !text.starts_with('_') {
                Verdict::Refuse
            } else if text.is_empty() {
                Verdict::Complete
            } else {
                Verdict::Take
            };
        }
        self.is_said = text.starts_with("---");
        match pattern!(r"^[</|\\(] (.*) [>\\|/)]$").captures(text) {
            Some(said) => self.words.push(said[1].trim().to_owned()),
            None if self.is_said => {}
            None => return Verdict::Refuse,
        }
        Verdict::Take
    }

    fn finish(self: Box<Self>) -> Entry {
        banner(&self.words.join(" "), true)
            .filter(|_| self.is_said)
            .map_or(Entry::Chatter, Entry::Banner)
    }
}

/// What another callback printed under a banner of its own, such as an installer's closing status.
pub struct TableBlock(String);

impl TableBlock {
    pub fn new(title: &str) -> Self {
        Self(title.to_owned())
    }
}

impl Block for TableBlock {
    fn offer(&mut self, line: &Line, _: &[Line]) -> Verdict {
        if !matches!(line.sign(), Shape::Other) || self.0.len() > NOTICE_BYTES {
            return Verdict::Refuse;
        }
        self.0.extend(["\n", line.text.trim_end()]);
        Verdict::Take
    }

    fn finish(self: Box<Self>) -> Entry {
        if self.0.contains('\n') {
            Entry::Notice {
                level: "info",
                text: self.0,
            }
        } else {
            Entry::Chatter
        }
    }

    fn shields(&self) -> bool {
        false
    }
}

/// A YAML block scalar, such as a playbook that quotes Ansible's output has.
pub struct QuotedBlock {
    first_line: String,
    indent: usize,
}

impl QuotedBlock {
    pub fn begin(line: &Line) -> Option<Box<dyn Block>> {
        let opens = line.text.len() < 200 && pattern!(r"^[ -]*[\w.-]+: [|>][+-]?$").is_match(line.text.trim_end());
        opens.then(|| {
            Box::new(Self {
                first_line: line.text.to_string(),
                indent: line.indent(),
            }) as _
        })
    }
}

impl Block for QuotedBlock {
    fn offer(&mut self, line: &Line, _: &[Line]) -> Verdict {
        if line.join != Join::Starts && (line.is_blank() || line.indent() > self.indent) {
            Verdict::Take
        } else {
            Verdict::Refuse
        }
    }

    fn finish(self: Box<Self>) -> Entry {
        unread(&self.first_line)
    }
}

/// The `json` callback's output, which may be of any size.
pub struct DocumentBlock {
    scanner: JsonScanner,
    file: SpooledTempFile,
    is_recognised: bool,
    is_closed: bool,
}

impl DocumentBlock {
    /// A block if `text` may begin a document, or else what the line is by itself.
    pub fn begin(text: &str) -> Result<Box<dyn Block>, Entry> {
        let is_recognised = is_first_key(&text[1..]);
        let mut this = Self {
            scanner: JsonScanner::default(),
            file: SpooledTempFile::new(MIB),
            is_recognised,
            is_closed: false,
        };
        if is_recognised || text.trim_end() == "{" {
            this.write(text);
            return Ok(Box::new(this));
        }
        let mut compact = Vec::new();
        let is_event = ["\"_event\"", "\"runner_ident\"", "\"event_data\""]
            .iter()
            .any(|key| text.contains(key));
        let event = (is_event && this.scanner.scan(text, &mut compact)).then(|| serde_json::from_slice(&compact).ok());
        Err(event.flatten().map_or_else(|| unread(text), Entry::JsonLine))
    }

    fn write(&mut self, text: &str) {
        let mut compact = Vec::new();
        self.is_closed = self.scanner.scan(text, &mut compact);
        // A failed write leaves the document cut short, which is reported when it is read.
        self.is_closed |= self.file.write_all(&compact).is_err();
    }
}

fn is_first_key(text: &str) -> bool {
    ["\"custom_stats\":", "\"plays\":"]
        .iter()
        .any(|key| text.trim_start().starts_with(key))
}

impl Block for DocumentBlock {
    fn offer(&mut self, line: &Line, _: &[Line]) -> Verdict {
        self.is_recognised |= is_first_key(&line.text);
        let is_json = line.text.trim_start().starts_with(['"', '}', ']', '{']);
        if self.is_closed || !self.is_recognised || line.join == Join::Starts || (!is_json && line.sign().is_ansible())
        {
            return Verdict::Refuse;
        }
        self.write(&line.text);
        if self.is_closed {
            Verdict::Complete
        } else {
            Verdict::Take
        }
    }

    fn finish(mut self: Box<Self>) -> Entry {
        if self.is_recognised && self.file.rewind().is_ok() {
            Entry::Document(self.file)
        } else {
            unread("{")
        }
    }

    fn shields(&self) -> bool {
        self.is_recognised
    }
}
