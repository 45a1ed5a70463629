//! Checks whether the lines of a log, from one of them on, are those of a stored fingerprint.

use std::rc::Rc;

use super::OldRun;
use super::lines::{OldLine, Shape};
use crate::model::fingerprint::{chain, line_digest};

/// The prefixes of wrappers are taken to end within this many bytes.
const MAX_PREFIX_BYTES: usize = 300;
/// A run is given up after this many lines in a row that are not its own.
const MAX_SKIPPED_LINES: u64 = 100_000;

pub enum Progress {
    Following,
    Found,
    Lost,
}

pub struct Follower {
    pub run: Rc<OldRun>,
    pub first_line: u64,
    /// How many of the fingerprint's lines have been seen, and the chained digest after them.
    seen_count: u64,
    digest: u64,
    /// What the old parser stripped from the last of those lines.
    prefix: String,
    is_in_recap: bool,
    skipped_count: u64,
}

impl Follower {
    pub fn new(run: Rc<OldRun>, first_line: u64) -> Self {
        Self {
            run,
            first_line,
            seen_count: 0,
            digest: 0,
            prefix: String::new(),
            is_in_recap: false,
            skipped_count: 0,
        }
    }

    pub fn read(&mut self, line: &OldLine) -> Progress {
        let wanted_count = self.run.fingerprint.checkable_lines();
        if wanted_count > 0 && !self.take_as_next_line(line) {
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

    /// Tries each prefix that the line may have. The trail is short enough to agree by chance now and then, so the
    /// length of the last prefix goes first.
    fn take_as_next_line(&mut self, line: &OldLine) -> bool {
        let other_lengths = line.text.bytes().take(MAX_PREFIX_BYTES).enumerate();
        let other_lengths = other_lengths.filter_map(|(index, byte)| b" \t|:]+".contains(&byte).then_some(index + 1));

        for length in [self.prefix.len(), 0].into_iter().chain(other_lengths) {
            let Some((prefix, rest)) = line.text.split_at_checked(length) else {
                continue;
            };
            let digest = chain(self.digest, line_digest(rest));
            if !rest.trim().is_empty() && self.run.fingerprint.may_have_digest_at(self.seen_count, digest) {
                self.seen_count += 1;
                self.digest = digest;
                prefix.clone_into(&mut self.prefix);
                return true;
            }
        }
        false
    }

    /// Whether the old parser may have left this line out of the run. Any other line shows that the text is another run's.
    fn may_skip(&self, line: &OldLine) -> bool {
        // Such a run is told from others by its times, and its prefix differs from line to line.
        if self.run.fingerprint.time_key.is_some() && !self.prefix.is_empty() {
            return true;
        }
        let Some(rest) = line.text.strip_prefix(self.prefix.trim_end()) else {
            return true;
        };
        rest.trim().is_empty() || (self.is_in_recap && line.shape != Shape::Banner)
    }
}
