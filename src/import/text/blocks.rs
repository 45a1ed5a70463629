//! Joins lines into entries. This is where text inside a payload is kept from being read as Ansible's own.
//!
//! A block is the entry being gathered. Each line either belongs to it, or ends it and is then judged afresh. Where
//! only later lines can tell, the doubtful ones are held, and given again if the block turns out to have ended.

use std::borrow::Cow;

use super::clock::Stamp;
use super::entry::{Entry, Located};
use super::grammar::{Shape, shape};
use super::payloads::{ReportBlock, raw_report};
use super::prose::{BannerBlock, CowBlock, DiffBlock, DocumentBlock, NoticeBlock, QuotedBlock, TableBlock};
use crate::model::fingerprint::line_digest;
use crate::model::limits::{MIB, shorten};

const HELD_LINES: usize = 5000;
const HELD_BYTES: usize = 4 * MIB;
/// The lines of one entry that count towards a run's fingerprint.
const DIGESTS_PER_ENTRY: usize = 100_000;

/// How a line stands to the one before, where a wrapper marks records.
#[derive(Clone, Copy, PartialEq)]
pub enum Join {
    Unknown,
    Starts,
    Continues,
}

pub struct Line<'a> {
    pub number: u64,
    pub text: Cow<'a, str>,
    pub stamp: Option<Stamp>,
    pub join: Join,
    pub is_whole: bool,
}

impl Line<'_> {
    pub fn shape(&self) -> Shape<'_> {
        shape(&self.text, self.is_whole)
    }

    /// What the line is as a sign that a block has ended. The rest of a record is never one.
    pub fn sign(&self) -> Shape<'_> {
        if self.join == Join::Continues && !self.is_blank() {
            Shape::Other
        } else {
            self.shape()
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub fn indent(&self) -> usize {
        self.text.chars().take_while(|letter| letter.is_whitespace()).count()
    }

    /// The text without up to `indent` of its leading spaces.
    pub fn dedented(&self, indent: usize) -> &str {
        let spaces = self
            .text
            .chars()
            .take(indent)
            .take_while(|letter| letter.is_whitespace());
        &self.text[spaces.map(char::len_utf8).sum()..]
    }

    fn owned(&self) -> Line<'static> {
        Line {
            text: self.text.to_string().into(),
            ..*self
        }
    }
}

pub enum Verdict {
    /// The line is the block's, and so are any held lines.
    Take,
    /// As `Take`, and the block is complete.
    Complete,
    Hold,
    /// The held lines are the block's, and it ended with them.
    EndAfterHeld,
    /// The block ended before the held lines and this one.
    Refuse,
}

pub trait Block {
    /// `held` has the lines that are in doubt so far.
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict;
    fn finish(self: Box<Self>) -> Entry;

    /// Whether lines still held at the end of the input are more likely Ansible's own than the block's.
    fn gives_back(&self, _held: &[Line]) -> bool {
        false
    }

    /// Whether a line that looks wrapped by another program is, for now, just part of this block.
    fn shields(&self) -> bool {
        true
    }

    /// Whether the last line closed the block's JSON, and so was not cut.
    fn is_closed(&self) -> bool {
        false
    }
}

#[derive(Default)]
pub struct Blocks {
    open: Option<(Box<dyn Block>, Located)>,
    held: Vec<Line<'static>>,
    held_bytes: usize,
    /// Lines are held once at most, which keeps the work linear.
    is_replaying: bool,
    pub entries: Vec<Located>,
}

impl Blocks {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn shields(&self) -> bool {
        self.open.as_ref().is_some_and(|(block, _)| block.shields())
    }

    pub fn push(&mut self, line: &Line) {
        let Some((block, place)) = &mut self.open else {
            return self.begin(line);
        };
        let is_empty_record = line.join == Join::Starts && line.is_blank();
        match if is_empty_record {
            Verdict::Refuse
        } else {
            block.offer(line, &self.held)
        } {
            verdict @ (Verdict::Take | Verdict::Complete) => {
                self.held.drain(..).for_each(|held| place.count(&held, false));
                self.held_bytes = 0;
                place.count(line, block.is_closed());
                if matches!(verdict, Verdict::Complete) {
                    self.close();
                }
            }
            Verdict::EndAfterHeld => {
                self.held.drain(..).for_each(|held| place.count(&held, false));
                self.held_bytes = 0;
                self.close();
                self.begin(line);
            }
            Verdict::Hold if !self.is_replaying && self.held.len() < HELD_LINES && self.held_bytes < HELD_BYTES => {
                self.held_bytes += line.text.len();
                self.held.push(line.owned());
            }
            Verdict::Hold | Verdict::Refuse => {
                self.close();
                self.replay();
                self.push(line);
            }
        }
    }

    pub fn finish(&mut self) {
        if self
            .open
            .as_ref()
            .is_some_and(|(block, _)| block.gives_back(&self.held))
        {
            self.close();
            self.replay();
        }
        self.held.clear();
        self.close();
    }

    fn replay(&mut self) {
        let was_replaying = std::mem::replace(&mut self.is_replaying, true);
        self.held_bytes = 0;
        std::mem::take(&mut self.held).iter().for_each(|line| self.push(line));
        self.is_replaying = was_replaying;
    }

    fn close(&mut self) {
        if let Some((block, place)) = self.open.take() {
            self.entries.push(Located {
                entry: block.finish(),
                ..place
            });
        }
    }

    fn begin(&mut self, line: &Line) {
        let text = line.text.trim_start();
        let begun: Result<Box<dyn Block>, Entry> = match line.shape() {
            Shape::Blank if line.join == Join::Starts => Err(Entry::EmptyRecord),
            Shape::Blank => return,
            Shape::Banner(banner, glued) if !glued.is_empty() => {
                let stars = Line {
                    text: text[..text.len() - glued.len()].into(),
                    is_whole: true,
                    ..*line
                };
                self.entries.push(Located::new(Entry::Banner(banner), &stars, false));
                return self.begin(&Line {
                    text: glued.into(),
                    ..*line
                });
            }
            Shape::Banner(banner, _) => Err(Entry::Banner(banner)),
            Shape::Entry(entry) => Err(entry),
            Shape::Report(report, rest) if rest.trim().is_empty() && !report.is_ad_hoc => Err(Entry::Report(report)),
            Shape::Report(report, rest) => Ok(Box::new(ReportBlock::new(report, rest, line.indent()))),
            Shape::RawReport(report, code) => Ok(raw_report(report, code, line.indent())),
            Shape::BannerStart => Ok(Box::new(BannerBlock::new(text))),
            Shape::Notice(level, head) => Ok(Box::new(NoticeBlock::new(level, head, line))),
            // 1.x, where only a record of log_path is surely Ansible's.
            Shape::Other if line.join == Join::Starts && text.starts_with("ERROR: ") => {
                Ok(Box::new(NoticeBlock::new("error", &text["ERROR: ".len()..], line)))
            }
            Shape::DiffStart => Ok(Box::new(DiffBlock::new(line))),
            Shape::CowTop => Ok(Box::new(CowBlock::default())),
            Shape::Title(title) => Ok(Box::new(TableBlock::new(title))),
            Shape::JsonStart => DocumentBlock::begin(text),
            Shape::Chatter => Err(Entry::Chatter),
            Shape::Prefixed => Err(Entry::Unsupported("Ansible's output behind an unknown prefix")),
            Shape::Foreign => Err(Entry::Foreign),
            Shape::Other => QuotedBlock::begin(line).ok_or_else(|| unread(text)),
        };
        match begun {
            Ok(block) => {
                let place = Located::new(Entry::Chatter, line, block.is_closed());
                self.open = Some((block, place));
            }
            Err(entry) => self.entries.push(Located::new(entry, line, false)),
        }
    }
}

pub fn unread(text: &str) -> Entry {
    Entry::Unread(shorten(text.trim(), 200))
}

impl Located {
    fn new(entry: Entry, line: &Line, is_closed: bool) -> Self {
        let mut this = Self {
            entry,
            line: line.number,
            stamp: line.stamp,
            digests: Vec::new(),
            loose_bytes: 0,
        };
        this.count(line, is_closed);
        this
    }

    fn count(&mut self, line: &Line, is_closed: bool) {
        if !line.is_whole && !is_closed {
            self.loose_bytes = line.text.trim().len();
        } else if self.digests.len() < DIGESTS_PER_ENTRY && !line.is_blank() {
            self.digests.push(line_digest(&line.text));
        }
    }
}
