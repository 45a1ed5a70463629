//! What is known about an input apart from its content.

use jiff::tz::TimeZone;

use crate::model::status::TimeSource;
use crate::model::time::Time;

#[derive(Clone)]
pub struct InputMetadata {
    /// The machine and path that the input was read from.
    pub origin: Option<String>,
    /// When the file was last written.
    pub modified_at: Option<Time>,
    /// The start that the user gave for runs which have no times of their own.
    pub started_at: Option<Time>,
    /// The zone of times that the log writes without one.
    pub zone: TimeZone,
    /// How many of the first lines are from before the file was rotated, and begin runs that go on in it.
    pub preceding_lines: u64,
}

impl InputMetadata {
    /// The number that a line of the input has in its file. It is 0 for one of the preceding lines.
    pub(super) fn line_in_file(&self, line: u64) -> u64 {
        line.saturating_sub(self.preceding_lines)
    }

    /// The start of a run whose text has no times, and where that time comes from.
    pub(super) fn fallback_start(&self) -> (Time, TimeSource) {
        if let Some(time) = self.started_at {
            return (time, TimeSource::User);
        }
        if let Some(time) = self.modified_at {
            return (time, TimeSource::File);
        }
        (Time::now(), TimeSource::Import)
    }
}
