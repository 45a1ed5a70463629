//! Keeps track of the times that the `profile_tasks` callback prints. Each ends one task and starts the next.

use crate::import::text::times::{LogTime, TimeParser};
use crate::model::time::Time;

#[derive(Default)]
pub struct Profile {
    /// The first date that could be parsed.
    pub first_date: Option<LogTime>,
    /// When the run began. The printed dates have only whole seconds, so each time is computed from this one and the
    /// elapsed milliseconds.
    run_started_at: Option<Time>,
    /// The start of a task whose banner has not been seen. When results are hidden, the time comes before the banner.
    pub next_task_start: Option<Time>,
    /// The number of the task that the next time will end.
    pub running_task: Option<u32>,
}

impl Profile {
    /// The time that a line of the callback stands for. Returns `None` until one of its dates can be parsed.
    pub fn read_time(&mut self, date: &str, elapsed_ms: i64, parser: &TimeParser) -> Option<Time> {
        if self.run_started_at.is_none() {
            let date = parser.parse_profile_date(date)?;
            self.first_date = Some(date);
            self.run_started_at = Some(date.at.plus(-elapsed_ms));
        }
        Some(self.run_started_at?.plus(elapsed_ms))
    }

    /// Notes that a task's banner has been seen, and returns its start if that was printed before the banner.
    pub fn start_task(&mut self, number: u32) -> Option<Time> {
        let started_at = self.next_task_start.take()?;
        self.running_task = Some(number);
        Some(started_at)
    }
}
