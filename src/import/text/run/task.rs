//! The task whose banner was seen last in a text log.

use crate::import::task_kind::set_location;
use crate::model::event::TaskStart;
use crate::model::time::Time;

pub struct OpenTask {
    pub number: u32,
    pub name: Option<String>,
    pub started_at: Option<Time>,
    /// The task's event is held back, because its time and its path may be printed after its banner.
    pub unwritten_start: Option<TaskStart>,
    pub has_results: bool,
    /// An empty `log_path` record has been seen, which may stand for the banner of the next task.
    pub may_have_ended: bool,
}

impl OpenTask {
    pub fn new(number: u32, start: TaskStart) -> Self {
        Self {
            number,
            name: start.kind.name.clone(),
            started_at: start.at,
            unwritten_start: Some(start),
            has_results: false,
            may_have_ended: false,
        }
    }

    pub fn set_started_at(&mut self, at: Time) {
        self.started_at = Some(at);
        if let Some(start) = &mut self.unwritten_start {
            start.at = Some(at);
        }
    }

    pub fn forget_started_at(&mut self) {
        self.started_at = None;
        if let Some(start) = &mut self.unwritten_start {
            start.at = None;
        }
    }

    /// Sets the task's file and line from `file:line`, unless it has them or its event has been written.
    pub fn set_location(&mut self, location: &str) {
        if let Some(start) = &mut self.unwritten_start
            && start.kind.path.is_none()
        {
            set_location(&mut start.kind, location);
        }
    }
}
