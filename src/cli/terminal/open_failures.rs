//! Describes an open failure, for `playlog failing` and `playlog host`.

use super::style::{bold, coloured_status};
use super::text::{indent_lines, one_line};
use super::time::time_and_age;
use crate::model::failures::OpenFailure;
use crate::model::status::RunStatus;
use crate::phrasing::message::headline;
use crate::phrasing::{UNNAMED_TASK, plural};

/// Returns a heading, and below it the main line of the message, the series, and since when it has been failing.
pub fn describe(failure: &OpenFailure) -> String {
    let status = match failure.status {
        Some(status) => coloured_status(status).to_string(),
        None => coloured_status(RunStatus::Aborted).to_string(),
    };
    let heading = format!("{status}: {}", bold(subject_of(failure)));

    let mut lines = Vec::new();
    lines.extend(failure.message.as_deref().map(|message| one_line(&headline(message))));
    lines.push(format!("series  {}", one_line(&failure.series_label)));
    lines.push(format!(
        "since   run {} ({}), {}",
        failure.first_run_id,
        time_and_age(failure.first_run_started_at),
        plural(failure.run_count, "run")
    ));
    let result = failure.result.map(|number| format!(" {number}")).unwrap_or_default();
    lines.push(format!("latest  playlog show {}{result}", failure.last_run_id));
    lines.push(format!("id      {}", one_line(&failure.id)));
    format!("{heading}\n{}", indent_lines(&lines.join("\n")))
}

/// Returns a text such as `Start nginx on web1`.
pub fn subject_of(failure: &OpenFailure) -> String {
    let Some(host) = &failure.host else {
        return one_line(&failure.series_label);
    };
    let task = match failure.result {
        Some(_) => failure.task.as_deref().unwrap_or(UNNAMED_TASK),
        None => "A task that the source does not show",
    };
    one_line(&format!("{task} on {host}"))
}
