//! What a later import knows a text run by: its opening, its first time and the digests of its lines.

use std::io;

use super::TextRun;
use crate::import::draft::RunIdentity;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::messages::is_fatal_error;
use crate::import::text::entry::{Entry, EntryLines, LocatedEntry};
use crate::import::text::times::LogTime;
use crate::model::fingerprint::time_key;

impl TextRun {
    /// Notes how far the run reaches, and where it passes from the input's preceding lines into its file.
    pub fn note_position(&mut self, located: &LocatedEntry, input: &InputMetadata, process_id: Option<&str>) {
        let could_begin_run = match &located.entry {
            Entry::Notice { level, text } => is_fatal_error(*level, text),
            Entry::Result(result) => !result.is_retry,
            other => other.is_run_progress(),
        };
        if !could_begin_run {
            return;
        }

        let line = located.lines.first_number;
        let draft = &mut self.plays.draft;
        let previous_line = draft.last_line.replace(line);
        if previous_line.is_some_and(|previous| previous <= input.preceding_lines)
            && line > input.preceding_lines
            && let Some(time) = located.lines.time.filter(|time| time.has_date)
        {
            let timestamp = written_timestamp(time, process_id);
            draft.later_part_key = Some(time_key(&timestamp, &opening_of(&located.entry)));
        }
    }

    /// Whether `entry` may be from after the run's end. That is anything under the recap's banner except its rows. An
    /// ad-hoc command has no recap, so there it is anything except results and notices.
    fn is_after_end(&self, entry: &Entry) -> bool {
        if matches!(entry, Entry::RecapRow { .. }) {
            return false;
        }
        let is_ad_hoc_output = matches!(entry, Entry::Result(_) | Entry::Notice { .. });
        self.recap.is_some() || (self.is_ad_hoc() && !is_ad_hoc_output)
    }

    /// What follows the end differs between copies of one run, so it does not identify the run. Notices and times there
    /// only lengthen the tail, which makes a copy that has them replace one that does not.
    pub(super) fn add_to_fingerprint(&mut self, entry: &Entry, lines: &EntryLines) {
        let is_after_end = self.is_after_end(entry);
        let fingerprint = &mut self.plays.draft.fingerprint;
        if !is_after_end {
            for &digest in &lines.digests {
                fingerprint.add_line(digest);
            }
            fingerprint.tail = lines.cut_line_bytes as u64;
        } else if matches!(entry, Entry::Notice { .. } | Entry::ProfileTime { .. }) {
            fingerprint.tail += lines.digests.len() as u64;
        }
    }

    /// Hands the run over, after [`Self::write_ending`]. Returns `None` if this was not a run after all.
    pub fn finish(self, input: &InputMetadata, process_id: Option<&str>) -> io::Result<Option<FoundRun>> {
        if !self.is_confirmed {
            return Ok(None);
        }
        let first_time = self.first_time.or(self.plays.profile.first_date);
        let dated_time = first_time.filter(|time| time.has_date);
        let first_timestamp = dated_time.map(|time| written_timestamp(time, process_id));

        let mut draft = self.plays.draft;
        draft.start.at = first_time.map(|time| time.at);
        if first_time.is_some_and(|time| !time.has_date) {
            let (_, source_of_date) = input.fallback_start();
            draft.start.time_source = Some(source_of_date);
        }
        let identity = RunIdentity {
            position: self.first_line,
            opening: &self.opening,
            first_timestamp: first_timestamp.as_deref(),
        };
        draft.finish(input, identity).map(Some)
    }
}

/// The opening of a run that begins with `entry`.
pub(super) fn opening_of(entry: &Entry) -> String {
    let opening = match entry {
        Entry::Banner(banner) => banner.name.as_deref().unwrap_or_default(),
        Entry::Result(result) => &result.host,
        _ => "",
    };
    opening.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn written_timestamp(time: LogTime, process_id: Option<&str>) -> String {
    format!("{} {}", time.as_written, process_id.unwrap_or_default())
}
