//! Notices when a recap without any play is only a piece of a damaged run. People also paste a recap by itself, and that
//! counts as a run.

use crate::import::found_run::UnreadLine;
use crate::import::text::entry::{BannerKind, Entry, LocatedEntry};

/// A line that is further from a recap than this has nothing to do with it.
const MAX_DISTANCE: u64 = 200;

/// The latest lines of one log that belong to a run whose recap has not been read.
#[derive(Default)]
pub struct LooseEnds {
    /// The latest line that looked like a result or a recap row, and was not understood.
    unread_report: Option<UnreadLine>,
    /// The number of the latest line of a task.
    task_line: Option<u64>,
}

impl LooseEnds {
    /// `is_in_play` tells whether the entry's stream is in the middle of a play.
    pub fn note(&mut self, located: &LocatedEntry, is_in_play: bool) {
        let line = located.lines.first_number;
        match &located.entry {
            Entry::Unread(unread) if unread.looks_like_report() => {
                let text = unread.text.clone();
                self.unread_report = Some(UnreadLine { line, text });
            }
            Entry::Banner(banner) if banner.kind == BannerKind::Recap && is_in_play => self.task_line = None,
            Entry::Banner(banner) if banner.kind == BannerKind::Task => self.task_line = Some(line),
            Entry::Result(result) if !result.is_ad_hoc => self.task_line = Some(line),
            _ => {}
        }
    }

    /// The line that makes a recap which begins at `recap_line` doubtful.
    pub fn before(&self, recap_line: u64) -> Option<UnreadLine> {
        let is_near = |line: u64| recap_line <= line + MAX_DISTANCE;
        if let Some(unread) = self.unread_report.as_ref().filter(|unread| is_near(unread.line)) {
            return Some(UnreadLine {
                line: unread.line,
                text: unread.text.clone(),
            });
        }
        let line = self.task_line.filter(|&line| is_near(line))?;
        let text = "a task's line that could not be joined with this recap".to_owned();
        Some(UnreadLine { line, text })
    }
}
