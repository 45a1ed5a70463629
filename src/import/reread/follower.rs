//! Checks whether the lines of a log, from one of them on, are those of a stored fingerprint.

use std::rc::Rc;

use super::OldRun;
use super::lines::{OldLine, Shape};
use crate::model::fingerprint::{chain, line_digest};
use crate::model::fixed_regex::FixedRegex;

/// The prefixes of wrappers are taken to end within this many bytes.
const MAX_PREFIX_BYTES: usize = 300;
/// A run is given up after this many lines in a row that are not its own.
const MAX_SKIPPED_LINES: u64 = 100_000;

/// Matches a date, a clock or `[branch] `, each of which sent a line to another stream. A result with the remains of a
/// colour code, such as `[0;32mok: [web1] => {`, only looks like the last.
static FURTHER_PREFIX: FixedRegex = FixedRegex::new(r"^(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\[[^\]]+\](?:$| [^=(]))");

pub enum Progress {
    Following,
    Found,
    Lost,
}

pub struct Follower {
    pub run: Rc<OldRun>,
    pub first_line: u64,
    pub opening: String,
    /// How many of the fingerprint's lines have been seen, and the chained digest after them.
    seen_count: u64,
    digest: u64,
    /// What the old parser stripped from the first of those lines, and how much from the last.
    first_prefix: String,
    last_prefix_length: usize,
    is_in_recap: bool,
    skipped_count: u64,
}

impl Follower {
    pub fn new(run: Rc<OldRun>, first_line: u64, opening: &str) -> Self {
        Self {
            run,
            first_line,
            opening: opening.to_owned(),
            seen_count: 0,
            digest: 0,
            first_prefix: String::new(),
            last_prefix_length: 0,
            is_in_recap: false,
            skipped_count: 0,
        }
    }

    pub fn read(&mut self, line: &OldLine) -> Progress {
        let wanted_count = self.run.fingerprint.checkable_lines();
        if wanted_count > 0 && !self.take_line(line) {
            self.skipped_count += 1;
            let goes_on = self.seen_count > 0 && self.skipped_count <= MAX_SKIPPED_LINES && self.may_skip(line);
            return if goes_on { Progress::Following } else { Progress::Lost };
        }

        self.skipped_count = 0;
        self.is_in_recap |= line.shape == Shape::RecapBanner;
        if self.seen_count == wanted_count {
            Progress::Found
        } else {
            Progress::Following
        }
    }

    fn take_line(&mut self, line: &OldLine) -> bool {
        if self.take_with_any_prefix(&line.text) {
            return true;
        }
        let Some((banner, glued_line)) = line.split_glued_line() else {
            return false;
        };
        if !self.take_with_any_prefix(banner) {
            return false;
        }
        // Not all that follows a recap's banner is in the fingerprint.
        let is_whole = self.seen_count == self.run.fingerprint.checkable_lines();
        is_whole || self.take_text(glued_line) || line.shape == Shape::RecapBanner
    }

    /// Tries each prefix that the line may have. The trail is short enough to agree by chance now and then, so the
    /// length of the last prefix goes first.
    fn take_with_any_prefix(&mut self, text: &str) -> bool {
        let head = text.bytes().take(MAX_PREFIX_BYTES).enumerate();
        let other_lengths = head.filter_map(|(index, byte)| b" \t|:]+".contains(&byte).then_some(index + 1));

        for length in [self.last_prefix_length, 0].into_iter().chain(other_lengths) {
            if let Some((prefix, rest)) = text.split_at_checked(length)
                && self.take_text(rest)
            {
                if self.seen_count == 1 {
                    self.first_prefix = prefix.trim_end().to_owned();
                }
                self.last_prefix_length = length;
                return true;
            }
        }
        false
    }

    /// Advances if `text` is the fingerprint's next line.
    fn take_text(&mut self, text: &str) -> bool {
        let digest = chain(self.digest, line_digest(text));
        let is_next = !text.trim().is_empty() && self.run.fingerprint.may_have_digest_at(self.seen_count, digest);
        if is_next {
            self.seen_count += 1;
            self.digest = digest;
        }
        is_next
    }

    /// Whether the old parser may have left this line out of the run. Any other line shows that the text is another run's.
    fn may_skip(&self, line: &OldLine) -> bool {
        // Such a run is told from others by its times, and its prefix differs from line to line.
        if self.run.fingerprint.time_key.is_some() && !self.first_prefix.is_empty() {
            return true;
        }
        let Some(rest) = line.text.strip_prefix(&self.first_prefix) else {
            return true;
        };
        let rest = rest.trim();
        rest.is_empty() || FURTHER_PREFIX.is_match(rest) || (self.is_in_recap && line.shape != Shape::Banner)
    }
}
