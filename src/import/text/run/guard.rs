//! Keeps a run from claiming more than was understood of it. It weighs the lines that were not understood.

use crate::import::draft::Draft;
use crate::import::text::entry::{UnreadText, UnsupportedForm};
use crate::import::text::grammar::Resemblance;

const UNKNOWN_RESULTS: &str = "Ansible's banners with results in a form that is not known";

/// Why a run is not stored, and the line that shows it.
pub struct Refusal {
    pub form: &'static str,
    pub line: u64,
    pub text: String,
}

impl Refusal {
    fn of_unknown_results(line: u64, unread: &UnreadText) -> Self {
        Self {
            form: UNKNOWN_RESULTS,
            line,
            text: unread.text.clone(),
        }
    }
}

#[derive(Default)]
pub struct Guard {
    pub task_banner_count: u64,
    /// Ansible has said that a play matched no host.
    pub has_play_without_hosts: bool,
    /// Some line in a play, or in place of the recap's first row, was not understood.
    has_unread_line: bool,
    /// The first sign of a form that is known by name and is not read.
    unsupported: Option<Refusal>,
    /// The first line that looks like a result or a recap row.
    first_unread_result: Option<Refusal>,
    first_unread_under_task: Option<Refusal>,
}

impl Guard {
    pub fn note_unsupported(&mut self, line: u64, unsupported: UnsupportedForm, draft: &mut Draft) {
        draft.unread.add(line, unsupported.text.clone());
        self.has_unread_line = true;
        self.unsupported.get_or_insert(Refusal {
            form: unsupported.name,
            line,
            text: unsupported.text,
        });
    }

    /// Notes a line of the run that was not understood. One that the log's end may have cut is no reason to refuse.
    pub fn note_unread(&mut self, line: u64, unread: UnreadText, may_be_cut: bool, draft: &mut Draft) {
        self.has_unread_line = true;
        if !may_be_cut && self.task_banner_count > 0 && self.first_unread_under_task.is_none() {
            self.first_unread_under_task = Some(Refusal::of_unknown_results(line, &unread));
        }
        if !may_be_cut && unread.looks_like_report() && self.first_unread_result.is_none() {
            self.first_unread_result = Some(Refusal::of_unknown_results(line, &unread));
        }

        match unread.resemblance {
            Some(Resemblance::Failure | Resemblance::RecapRow) => draft.note_unread_result(line, unread.text),
            Some(Resemblance::Success) => draft.note_unread_success(line, unread.text),
            None => draft.unread.add(line, unread.text),
        }
    }

    /// Ansible prints a recap without rows only if no task ran on any host.
    pub fn explains_empty_recap(&self) -> bool {
        let has_doubtful_line = if self.has_play_without_hosts {
            self.first_unread_result.is_some()
        } else {
            self.has_unread_line
        };
        self.task_banner_count == 0 && !has_doubtful_line
    }

    /// Decides about a run in which no result was read. Without a refusal, it is a run that had none yet.
    pub fn refusal_without_results(&mut self, has_recap: bool) -> Option<Refusal> {
        let must_have_had_results = has_recap || self.task_banner_count > 1;
        let unread_under_task = self.first_unread_under_task.take().filter(|_| must_have_had_results);
        self.unsupported
            .take()
            .or(self.first_unread_result.take())
            .or(unread_under_task)
    }
}
