//! Explains a run that succeeded without running on any host.

use super::single_spaced;
use crate::model::limits::{MAX_MESSAGE_BYTES, shorten};
use crate::model::objects::Run;

/// Ansible's warnings that a pattern has no host begin like this.
const PATTERN_WARNINGS: [&str; 2] = ["Could not match supplied host pattern", "No hosts matched"];
/// Its warnings about the inventory begin like this. A play on `localhost` gets them too, and still has its host.
const INVENTORY_WARNINGS: [&str; 3] = [
    "provided hosts list is empty",
    "Unable to parse",
    "No inventory was parsed",
];

/// Picks the warnings about hosts out of a run's notices, and gives each a line. Those about a pattern come first.
pub fn host_warnings<'a>(notices: impl Iterator<Item = &'a str>) -> Option<String> {
    // Older versions of Ansible wrap a warning to the terminal's width.
    let mut warnings: Vec<String> = notices.map(single_spaced).collect();
    warnings.retain(|warning| is_about_pattern(warning) || starts_with_any(warning, &INVENTORY_WARNINGS));
    if warnings.is_empty() {
        return None;
    }
    warnings.sort_by_key(|warning| !is_about_pattern(warning));
    Some(shorten(&warnings.join("\n"), MAX_MESSAGE_BYTES))
}

/// What to say beside the status of a run that ran on no host. There is nothing to say of any other run.
pub fn no_host_note(run: &Run) -> Option<String> {
    run.ran_on_no_host
        .then(|| note_with_warning(run.no_host_warning.as_deref()))
}

/// Without a warning about a pattern the run does not show which it was: an empty group gives none, and nor do tags.
pub fn note_with_warning(warning: Option<&str>) -> String {
    let cause = if warning.is_some_and(is_about_pattern) {
        "It matched no host."
    } else {
        "It matched no host, or selected no task."
    };
    match warning {
        Some(warning) => format!("{cause} Ansible warned: {}", warning.replace('\n', "; ")),
        None => cause.to_owned(),
    }
}

fn is_about_pattern(warning: &str) -> bool {
    starts_with_any(warning, &PATTERN_WARNINGS)
}

fn starts_with_any(text: &str, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| text.starts_with(beginning))
}
