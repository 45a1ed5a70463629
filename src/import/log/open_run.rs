//! The run that a stream is reading, in any of the formats that a log can hold. The choice of format is made here.

use super::context::Context;
use crate::import::draft::Draft;
use crate::import::structured::job_events::JobEvents;
use crate::import::structured::json_callback::JsonRun;
use crate::import::structured::json_part::{JsonPart, Unreadable};
use crate::import::structured::navigator::NavigatorRun;
use crate::import::text::run::TextRun;

pub enum OpenRun {
    Text(Box<TextRun>),
    JsonCallback(Box<JsonRun>),
    Navigator(Box<NavigatorRun>),
    /// The events of any number of jobs, which become runs once they have been sorted.
    JobEvents(Box<JobEvents>),
}

impl OpenRun {
    /// An empty run of the format that `part` is in. Returns `None` for a part that cannot begin a run.
    pub fn starting_with(part: &JsonPart) -> Option<Self> {
        match part {
            JsonPart::Playbook(node) | JsonPart::CallbackEvent(node) => {
                Some(Self::JsonCallback(Box::new(JsonRun::new(node.line))))
            }
            JsonPart::NavigatorArtifact(node) => Some(Self::Navigator(Box::new(NavigatorRun::new(node.line)))),
            JsonPart::JobEvent { node, .. } => Some(Self::JobEvents(Box::new(JobEvents::new(node.line)))),
            JsonPart::JobStatus(_) | JsonPart::PageEnd(_) | JsonPart::Unreadable(_) => None,
        }
    }

    /// Whether `part` is in this run's format, and is not the start of another run.
    pub fn accepts(&self, part: &JsonPart) -> bool {
        match (self, part) {
            (Self::JsonCallback(run), JsonPart::CallbackEvent(_)) => run.expects_events(),
            (Self::JsonCallback(run), JsonPart::Unreadable(Unreadable::Damaged(_))) => !run.has_ended(),
            (Self::Navigator(run), JsonPart::Unreadable(Unreadable::Damaged(_))) => !run.is_whole(),
            (Self::JobEvents(events), JsonPart::JobEvent { .. }) => !events.is_full(),
            (Self::JobEvents(_), JsonPart::JobStatus(_) | JsonPart::PageEnd(_)) => true,
            (Self::JobEvents(_), JsonPart::Unreadable(Unreadable::Damaged(_))) => true,
            _ => false,
        }
    }

    /// Reads a part that this run accepts, or that it was made for.
    pub fn read_json(&mut self, part: JsonPart, context: &mut Context) {
        match (self, part) {
            (Self::JsonCallback(run), JsonPart::Playbook(node)) => run.read_document(node),
            (Self::JsonCallback(run), JsonPart::CallbackEvent(node)) => run.read_event(node),
            (Self::Navigator(run), JsonPart::NavigatorArtifact(node)) => run.read_artifact(node),
            (Self::JobEvents(events), JsonPart::JobEvent { node, is_from_page }) => {
                events.add_event(node, is_from_page)
            }
            (Self::JobEvents(events), JsonPart::JobStatus(node)) => events.add_status(node),
            (Self::JobEvents(events), JsonPart::PageEnd(page)) => events.end_page(&page),
            (run, JsonPart::Unreadable(unreadable)) => {
                run.note_damage(&unreadable);
                // The damage may also have cost whole runs, which no other run can speak for.
                refuse_json(&unreadable, context);
            }
            _ => {}
        }
    }

    fn note_damage(&mut self, unreadable: &Unreadable) {
        let Unreadable::Damaged(damage) = unreadable else {
            return;
        };
        match self {
            Self::JobEvents(events) => events.note_damage(damage),
            _ => self.draft().note_unread_result(damage.line, damage.reason.clone()),
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        match self {
            Self::Text(run) => run.draft(),
            Self::JsonCallback(run) => run.draft(),
            Self::Navigator(run) => run.draft(),
            Self::JobEvents(events) => &mut events.first_draft,
        }
    }

    pub fn first_line(&self) -> u64 {
        match self {
            Self::Text(run) => run.first_line,
            Self::JsonCallback(run) => run.first_line,
            Self::Navigator(run) => run.first_line,
            Self::JobEvents(events) => events.first_line,
        }
    }
}

pub fn refuse_json(unreadable: &Unreadable, context: &mut Context) {
    match unreadable {
        Unreadable::Damaged(damage) => context.refuse("damaged JSON", damage.line, &damage.reason),
        Unreadable::UnknownShape { line, reason } => context.refuse("JSON of an unknown shape", *line, reason),
    }
}
