//! Says that a part of an imported run was not understood.

use super::plural;
use crate::model::unread::UnreadResults;

pub fn unread_note(unread: &UnreadResults) -> String {
    let lines = plural(unread.count, "line");
    let verb = if unread.count == 1 { "was" } else { "were" };
    let consequence = if unread.may_hide_failure {
        "a failure may be missing"
    } else {
        "results may be missing"
    };
    let place = match unread.first_line {
        0 => "The first".to_owned(),
        number => format!("Line {number}"),
    };
    format!(
        "{lines} that may hold results {verb} not understood, so {consequence}. {place}: {}",
        unread.first_text
    )
}
