//! Tells where a stream stands, which decides whether the next line of the log is its own.

use super::Stream;
use crate::import::log::open_run::OpenRun;
use crate::import::text::grammar::classify;
use crate::import::text::line::Line;
use crate::import::text::lines::LineEnd;
use crate::import::text::run::{Phase, TextRun};

impl Stream {
    pub fn has_open_block(&self) -> bool {
        self.assembler.has_open_block()
    }

    pub fn is_inside_block_text(&self) -> bool {
        self.assembler.is_inside_text()
    }

    /// Whether the stream holds Ansible's output, or is in the middle of JSON that may.
    pub fn may_hold_ansible_output(&self) -> bool {
        self.has_seen_ansible || self.has_open_block()
    }

    pub fn has_own_grammar(&self) -> bool {
        self.assembler.has_own_grammar()
    }

    /// Whether the output of commands stands among the stream's lines, as it does among Zuul's.
    pub fn relays_output(&self) -> bool {
        self.assembler.relays_output()
    }

    pub fn is_relayed_output(&self, text: &str) -> bool {
        self.assembler.is_relayed_output(text)
    }

    pub fn is_in_play(&self) -> bool {
        self.phase() == Phase::InPlay
    }

    pub fn is_in_recap(&self) -> bool {
        self.phase() == Phase::Recap
    }

    /// Whether the open run was seen from the banner of a play on.
    pub fn has_play_banner(&self) -> bool {
        self.text_run().is_some_and(TextRun::has_play_banner)
    }

    /// Whether a text run is open, and has not come to the end of its recap.
    pub fn awaits_more_of_run(&self) -> bool {
        self.text_run().is_some_and(TextRun::awaits_more)
    }

    /// Whether the line fits the stream at this point. A recap row does not until the recap's banner has come.
    pub fn expects(&self, line: &Line) -> bool {
        if self.is_relayed_output(&line.text) {
            return true;
        }
        let is_early_row = self.is_in_play() && line.text.contains("ok=") && line.kind().is_recap_row();
        !is_early_row && (self.awaits_more_of_run() || self.is_inside_block_text())
    }

    /// One line without a time does not show that the text before it is a prefix. It may be a sentence that quotes it.
    pub fn has_unproven_prefix(&self) -> bool {
        self.is_behind_prefix && self.line_count == 1 && self.last_line_at.is_none()
    }

    /// Whether the stream's prefix has been the same on several lines, and has never changed.
    pub fn has_steady_prefix(&self) -> bool {
        self.line_count > 1 && !self.has_changing_prefix
    }

    /// Whether `text` is the recap row of a host that has results in the open run. Its name may hold spaces.
    pub fn has_row_of_own_host(&self, text: &str) -> bool {
        let Some(run) = self
            .text_run()
            .filter(|run| run.phase() == Phase::Recap && run.awaits_more())
        else {
            return false;
        };
        let kind = classify(text, LineEnd::Complete);
        kind.recap_row_host().is_some_and(|host| run.has_results_of(host))
    }

    pub fn can_take_command(&self) -> bool {
        self.preamble.command.is_none()
    }

    pub fn open_run_first_line(&self) -> Option<u64> {
        self.open_run.as_ref().map(OpenRun::first_line)
    }

    /// Whether more of a run can be expected.
    pub fn is_mid_run(&self) -> bool {
        match &self.open_run {
            Some(OpenRun::Text(run)) => run.is_under_way(),
            Some(_) => true,
            // The entry that is still being assembled may be the first of the command's run.
            None => self.preamble.command.is_some() && self.has_open_block(),
        }
    }

    pub(super) fn text_run(&self) -> Option<&TextRun> {
        match &self.open_run {
            Some(OpenRun::Text(run)) => Some(run),
            _ => None,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.text_run().map_or(Phase::NoPlay, TextRun::phase)
    }
}
