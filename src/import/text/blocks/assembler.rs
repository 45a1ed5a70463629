//! Opens and closes blocks as the lines of one stream arrive, and collects the entries that result.

use super::banner::{BalloonBlock, MultiLineBannerBlock};
use super::block::{Block, Opening, Verdict};
use super::dialect::{Dialect, interrupts_zuul};
use super::diff::DiffBlock;
use super::json_document;
use super::notice::NoticeBlock;
use super::other::{OtherCallbackBlock, YamlScalarBlock};
use super::raw_output::RawOutputBlock;
use super::recap_row::RecapRowBlock;
use super::result::ResultBlock;
use crate::import::messages::Level;
use crate::import::text::entry::{Banner, Entry, EntryLines, LocatedEntry};
use crate::import::text::grammar::LineKind;
use crate::import::text::line::Line;
use crate::import::text::lines::LineEnd;
use crate::import::text::zuul;
use crate::model::limits::MIB;

/// Past either of these limits, the block is taken to have ended before the held lines.
const MAX_HELD_LINES: usize = 5000;
const MAX_HELD_BYTES: usize = 4 * MIB;

#[derive(Default)]
pub struct Assembler {
    open: Option<OpenBlock>,
    held: Vec<Line<'static>>,
    held_bytes: usize,
    /// Held lines are being read again. They cannot be held a second time, which keeps the work linear.
    is_replaying: bool,
    dialect: Dialect,
    /// The finished entries, which the caller takes out.
    pub entries: Vec<LocatedEntry>,
}

struct OpenBlock {
    block: Box<dyn Block>,
    lines: EntryLines,
}

impl Assembler {
    pub fn has_open_block(&self) -> bool {
        self.open.is_some()
    }

    /// Whether the next line is inside a block's own text, where it may look as if it had a wrapper's prefix.
    pub fn is_inside_text(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.block.is_inside_text())
    }

    /// Whether the lines are those of a callback that does not share the default one's grammar.
    pub fn has_own_grammar(&self) -> bool {
        !matches!(self.dialect, Dialect::Default(_))
    }

    /// Whether the output of commands stands among the lines, each line of it behind the name of its host.
    pub fn relays_output(&self) -> bool {
        matches!(self.dialect, Dialect::Zuul(_))
    }

    pub fn is_relayed_output(&self, text: &str) -> bool {
        self.relays_output() && zuul::is_command_output(text)
    }

    pub fn push(&mut self, line: &Line) {
        if self.relays_output() && interrupts_zuul(line) {
            self.leave_zuul();
        }
        if self.relays_output() {
            return self.give_to_zuul(line);
        }
        self.offer(&Line {
            grammar: self.dialect.grammar(),
            ..line.with_text(&line.text)
        });
    }

    fn give_to_zuul(&mut self, line: &Line) {
        let Dialect::Zuul(zuul) = &mut self.dialect else { return };
        zuul.push(line, &mut self.entries);
        if zuul.has_ended {
            self.leave_zuul();
        }
    }

    fn leave_zuul(&mut self) {
        if let Dialect::Zuul(zuul) = &mut self.dialect {
            zuul.finish_task(&mut self.entries);
            self.dialect = Dialect::default();
        }
    }

    fn offer(&mut self, line: &Line) {
        let Some(open) = &mut self.open else {
            self.start_entry(line);
            return;
        };
        let is_empty_record = line.starts_record() && line.is_blank();
        let verdict = if is_empty_record {
            Verdict::Reject
        } else {
            open.block.offer(line, &self.held)
        };

        match verdict {
            Verdict::Accept => self.accept(line),
            Verdict::AcceptAsLast => {
                self.accept(line);
                self.close_block();
            }
            Verdict::AcceptOnlyHeld => {
                self.accept_held();
                self.close_block();
                self.start_entry(line);
            }
            Verdict::AcceptHeldAndHold => {
                self.accept_held();
                self.hold(line);
            }
            Verdict::Hold if self.can_hold() => self.hold(line),
            Verdict::Hold | Verdict::Reject => {
                self.close_block();
                self.replay_held();
                self.push(line);
            }
        }
    }

    /// Closes the open block, at the end of the input.
    pub fn finish(&mut self) {
        if let Some(open) = &self.open
            && open.block.releases_held_lines(&self.held)
        {
            self.close_block();
            self.replay_held();
        }
        self.held.clear();
        self.close_block();
        self.leave_zuul();
    }

    fn hold(&mut self, line: &Line) {
        self.held_bytes += line.text.len();
        self.held.push(line.to_static());
    }

    fn can_hold(&self) -> bool {
        !self.is_replaying && self.held.len() < MAX_HELD_LINES && self.held_bytes < MAX_HELD_BYTES
    }

    /// Counts the held lines, and then `line`, as lines of the open block.
    fn accept(&mut self, line: &Line) {
        self.accept_held();
        if let Some(open) = &mut self.open {
            open.add_line(line);
        }
    }

    fn accept_held(&mut self) {
        let Some(open) = &mut self.open else { return };
        for line in self.held.drain(..) {
            open.lines.add(&line, line.end);
        }
        self.held_bytes = 0;
    }

    fn replay_held(&mut self) {
        let was_replaying = self.is_replaying;
        self.is_replaying = true;
        self.held_bytes = 0;
        for line in &std::mem::take(&mut self.held) {
            self.push(line);
        }
        self.is_replaying = was_replaying;
    }

    fn close_block(&mut self) {
        if let Some(OpenBlock { block, lines }) = self.open.take() {
            let entry = block.into_entry();
            self.entries.push(LocatedEntry { entry, lines });
        }
    }

    /// Reads a line that is not part of any earlier entry.
    fn start_entry(&mut self, line: &Line) {
        let kind = line.kind();
        if let Some(playbook) = self.dialect.follow(&kind, line) {
            let entry = Entry::Banner(playbook);
            let lines = EntryLines::starting_at(line);
            self.entries.push(LocatedEntry { entry, lines });
        }

        let opening = match (kind, &mut self.dialect) {
            (_, Dialect::Zuul(_)) => return self.give_to_zuul(line),
            (LineKind::Blank, _) if !line.starts_record() => return,
            (LineKind::Banner { banner, glued_line }, _) if !glued_line.is_empty() => {
                return self.split_glued_banner(banner, glued_line, line);
            }
            (LineKind::BehindPrompt(text), _) => return self.start_entry(&line.with_text(text)),
            (LineKind::UnixyResultStart { result, after_host }, Dialect::Unixy(hosts)) => {
                hosts.opening_for(result, after_host, line)
            }
            (kind, _) => opening_for(kind, line),
        };

        match opening {
            Opening::Entry(entry) => self.add_one_line_entry(entry, line),
            Opening::Block(block) => {
                let lines = EntryLines::starting_at(line);
                let mut open = OpenBlock { block, lines };
                open.add_line(line);
                self.open = Some(open);
            }
        }
    }

    /// Reads a banner and the line glued to it as two lines, so that they get the same digests as in the original log.
    fn split_glued_banner(&mut self, banner: Banner, glued_line: &str, line: &Line) {
        let text = line.text.trim_start();
        let banner_line = Line {
            end: LineEnd::Complete,
            ..line.with_text(&text[..text.len() - glued_line.len()])
        };
        self.add_one_line_entry(Entry::Banner(banner), &banner_line);
        self.start_entry(&line.with_text(glued_line));
    }

    fn add_one_line_entry(&mut self, entry: Entry, line: &Line) {
        self.entries.push(LocatedEntry::of_line(entry, line));
    }
}

impl OpenBlock {
    /// Counts the line that the block has just read.
    fn add_line(&mut self, line: &Line) {
        let end = if self.block.has_just_closed_json() {
            LineEnd::Complete
        } else {
            line.end
        };
        self.lines.add(line, end);
    }
}

/// The block or the entry that a line of this kind begins.
fn opening_for(kind: LineKind, line: &Line) -> Opening {
    let text = line.text.trim_start();
    match kind {
        LineKind::Blank => Opening::Entry(Entry::EmptyRecord),
        LineKind::Entry(entry) => Opening::Entry(entry),
        LineKind::Banner { banner, .. } | LineKind::UnixyHeading(banner) => Opening::Entry(Entry::Banner(banner)),
        LineKind::RecapRowStart { .. } => Opening::block(RecapRowBlock::new(text)),
        LineKind::BannerStart => Opening::block(MultiLineBannerBlock::new(text)),
        LineKind::ResultStart { result, after_host } => {
            if after_host.trim().is_empty() && !result.is_ad_hoc {
                Opening::Entry(Entry::Result(result))
            } else {
                Opening::block(ResultBlock::new(result, after_host, line))
            }
        }
        LineKind::RawOutputStart { result, exit_code } => {
            Opening::block(RawOutputBlock::new(result, exit_code, line.indent()))
        }
        LineKind::NoticeStart { level, text } => Opening::block(NoticeBlock::new(level, text, line)),
        LineKind::DiffStart => Opening::block(DiffBlock::new(line)),
        LineKind::BalloonStart => Opening::block(BalloonBlock::default()),
        LineKind::OtherBanner(title) => Opening::block(OtherCallbackBlock::new(title)),
        LineKind::JsonStart => json_document::opening_for(line),
        LineKind::Noise => Opening::Entry(Entry::Noise),
        LineKind::OutsideAnsible => Opening::Entry(Entry::OutsideAnsible),
        _ => opening_for_unknown(line),
    }
}

fn opening_for_unknown(line: &Line) -> Opening {
    let text = line.text.trim_start();
    // Ansible 1.x begins an error like many other programs, so only a `log_path` record is surely Ansible's.
    if line.starts_record()
        && let Some(error) = text.strip_prefix("ERROR: ")
    {
        return Opening::block(NoticeBlock::new(Level::Error, error, line));
    }
    match YamlScalarBlock::starting_at(line) {
        Some(block) => Opening::block(block),
        None => Opening::Entry(Entry::unread(text)),
    }
}
