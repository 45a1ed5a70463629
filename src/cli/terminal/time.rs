//! Times as the terminal shows them, in the machine's time zone.

use jiff::tz::TimeZone;

use crate::model::objects::Run;
use crate::model::status::TimeSource;
use crate::model::time::{MILLIS_PER_DAY, Time};
use crate::phrasing::age;

/// A time up to this far in the future still counts as recent, because another machine's clock may be ahead.
const MAX_CLOCK_SKEW_MS: i64 = 60 * 1000;

/// Formats a time as `2024-05-01 09:30`.
pub fn local_time(time: Time) -> String {
    format_local(time, "%Y-%m-%d %H:%M")
}

/// Formats a time as `09:30, 2h ago`, or as `2024-05-01 09:30, 3d ago` if it is over a day old.
pub fn time_and_age(time: Time) -> String {
    let age_ms = Time::now().millis() - time.millis();
    let is_recent = (-MAX_CLOCK_SKEW_MS..MILLIS_PER_DAY).contains(&age_ms);
    let local = if is_recent {
        format_local(time, "%H:%M")
    } else {
        local_time(time)
    };
    format!("{local}, {}", age(time))
}

/// Formats a time and its age. A leading `~` marks a time that the run itself did not give.
pub fn marked_time(time: Time, source: TimeSource) -> String {
    let marker = if source == TimeSource::Run { "" } else { "~" };
    format!("{marker}{}", time_and_age(time))
}

pub fn run_start(run: &Run) -> String {
    marked_time(run.started_at, run.time_source)
}

fn format_local(time: Time, format: &str) -> String {
    let local = time.timestamp().to_zoned_datetime(TimeZone::system());
    local.strftime(format).to_string()
}
