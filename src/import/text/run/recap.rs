//! Collects the rows of a text log's recap, and adds them to their run. When one command runs several playbooks, each
//! recap also counts the playbooks before it, and nothing in the log says so.

use std::collections::BTreeMap;

use crate::import::draft::Draft;
use crate::import::found_run::UnreadLine;
use crate::import::reconcile::SourceGaps;
use crate::import::text::entry::UnreadText;
use crate::import::text::grammar::Resemblance;
use crate::model::event::RecapRows;
use crate::model::fixed_regex::FixedRegex;
use crate::model::recap::Recap;

/// More lines than this between two rows are some other text.
const MAX_LINES_OF_DAMAGED_ROW: usize = 8;

/// Matches a counter that tells of failures: `failed=1`.
static FAILURE_COUNT: FixedRegex = FixedRegex::new(r"(?i)(?:failed|unreachable)[=:] ?[1-9]");

/// The rows of one recap, by host.
pub type RecapTable = BTreeMap<String, Recap>;

/// The rows that have been read so far, and what has followed them.
#[derive(Default)]
pub struct RecapRowsRead {
    pub rows: RecapTable,
    /// Ansible prints a blank line after the last row.
    is_after_blank_line: bool,
    /// A line with a `=` that came after a row. If another row follows it, it was a row too.
    possible_row: Option<UnreadLine>,
    unread_line_count: usize,
    /// Other text has followed the rows, so no later row belongs to them.
    has_ended: bool,
}

impl RecapRowsRead {
    pub fn expects_row(&self, host: &str) -> bool {
        !self.has_ended && !self.rows.contains_key(host)
    }

    pub fn awaits_more(&self) -> bool {
        !self.has_ended && !self.is_after_blank_line
    }

    /// Returns the line before this row, if that must have been a row too.
    pub fn add_row(&mut self, host: String, counters: Recap) -> Option<UnreadLine> {
        self.rows.insert(host, counters);
        self.is_after_blank_line = false;
        self.unread_line_count = 0;
        self.possible_row.take()
    }

    pub fn note_blank_line(&mut self) {
        self.is_after_blank_line = !self.rows.is_empty();
        self.has_ended |= self.unread_line_count > 0;
    }

    pub fn note_other_program(&mut self) {
        self.has_ended = !self.rows.is_empty();
    }

    /// Follows a line that was not understood. Returns it if it may be a damaged row, which the run must then report.
    pub fn sift_unread(&mut self, line: u64, unread: UnreadText) -> Option<UnreadText> {
        if self.has_ended {
            return None;
        }
        let is_like_row = unread.resemblance == Some(Resemblance::RecapRow);
        // A script may print its own summary of the counters after the recap.
        let is_summary = self.is_after_blank_line && !FAILURE_COUNT.is_match(&unread.text);
        if self.rows.is_empty() || (is_like_row && !is_summary) {
            return Some(unread);
        }
        self.unread_line_count += 1;
        self.has_ended = self.is_after_blank_line || self.unread_line_count > MAX_LINES_OF_DAMAGED_ROW;
        if unread.text.contains('=') {
            let text = unread.text;
            self.possible_row.get_or_insert(UnreadLine { line, text });
        }
        None
    }
}

/// Adds `recap` to the run. `previous` is the recap of the run before, which `recap` is taken to include only if that
/// makes the results add up. Returns the recap if they do add up, since the next run's may then include it in turn.
pub fn add_recap(
    draft: &mut Draft,
    recap: RecapTable,
    previous: Option<RecapTable>,
    gaps: SourceGaps,
) -> Option<RecapTable> {
    let mut rows = RecapRows {
        hosts: recap,
        carried: RecapTable::new(),
    };
    let mut adds_up = draft.count_recap_differences(&rows, gaps) == 0;

    if !adds_up
        && let Some(previous) = previous
        && previous.keys().all(|host| rows.hosts.contains_key(host))
    {
        rows.carried = previous;
        adds_up = draft.count_recap_differences(&rows, gaps) == 0;
        if !adds_up {
            rows.carried.clear();
        }
    }

    let verified_recap = adds_up.then(|| rows.hosts.clone());
    draft.add_recap(rows, gaps);
    verified_recap
}
