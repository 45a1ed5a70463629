//! Decides how a text run ended, or that too little of it was understood to store it.

use super::TextRun;
use crate::import::reconcile::SourceGaps;
use crate::import::text::run::ad_hoc::AdHoc;
use crate::import::text::run::guard::Refusal;
use crate::import::text::run::recap::{RecapTable, add_recap};
use crate::model::status::Ending;

impl TextRun {
    /// Whether the run has an error or a result, which unlike a banner or a recap row are a run by themselves.
    pub fn has_outcome(&self) -> bool {
        self.plays.draft.has_results() || self.fatal_error.is_some()
    }

    /// Ends the run's last play. Returns the reason if the run is not to be stored, since none of its results were read.
    pub fn end_plays(&mut self) -> Option<Refusal> {
        self.plays.end_play();
        if self.has_outcome() {
            return None;
        }
        self.guard.refusal_without_results(self.recap.is_some())
    }

    pub fn recap_of_plays(&self) -> Option<&RecapTable> {
        let recap = self.recap.as_ref().filter(|_| self.plays.has_started())?;
        Some(&recap.rows)
    }

    /// Whether the run is nothing but rows of an `earlier` recap, which a script has printed again.
    pub fn only_repeats(&self, earlier: &RecapTable) -> bool {
        let Some(recap) = self.recap.as_ref().filter(|_| !self.plays.has_started()) else {
            return false;
        };
        !earlier.is_empty() && recap.rows.iter().all(|(host, row)| earlier.get(host) == Some(row))
    }

    /// Writes the run's last events, after [`Self::end_plays`]. Returns its recap if the results add up to it.
    pub fn write_ending(&mut self) -> Option<RecapTable> {
        if !self.is_confirmed {
            return None;
        }

        let has_ad_hoc_ended = self.plays.ad_hoc.as_ref().is_some_and(AdHoc::shows_ending);
        let has_plays = self.plays.has_started();
        let draft = &mut self.plays.draft;
        // Any other recap without rows was cut off or damaged, and proves nothing.
        let may_be_empty = !draft.has_results() && self.guard.explains_empty_recap();
        if let Some(recap) = self.recap.take()
            && (!recap.rows.is_empty() || may_be_empty)
        {
            let gaps = SourceGaps {
                hides_ignoring: self.hides_ignoring,
                hides_ok: !self.plays.results.has_seen_ok,
            };
            // Only a playbook of its own can add to the recap before it.
            let previous_recap = self.previous_recap.take().filter(|_| has_plays);
            let verified_recap = add_recap(draft, recap.rows, previous_recap, gaps);
            if let Some(row) = self.row_without_banner.take().filter(|_| verified_recap.is_none()) {
                draft.note_unread_result(row.line, row.text);
            }
            draft.add_end(Ending::Finished, self.last_at, None);
            return verified_recap;
        }

        if self.fatal_error.is_some() {
            draft.add_end(Ending::Aborted, self.last_at, self.fatal_error.take());
        } else if has_ad_hoc_ended {
            draft.add_end(Ending::Finished, self.last_at, None);
        }
        None
    }
}
