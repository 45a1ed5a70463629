//! Judges the lines of a failure's message, and picks those that say most.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::limits::shorten;

const MAX_HEADLINE_BYTES: usize = 300;
const EXCERPT_HEAD_LINES: usize = 3;
const EXCERPT_TAIL_LINES: usize = 7;

/// Matches a word with which programs report an error, as in `E: Unable to locate package` or `Permission denied`.
static ERROR_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)error|fatal|^E: |fail|denied|refused|not found|no such|cannot|could not|unable|timed out")
        .expect("the pattern is fixed")
});

/// The one line of a failure's message that says most.
pub fn headline(message: &str) -> String {
    let mut lines = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && *line != "…");
    let first_line = lines.next().unwrap_or_default();
    let mut later_lines = lines.filter(|line| !is_boilerplate(line));

    // A Python traceback ends with the exception.
    if message.contains("Traceback (most recent call last)") {
        let last_line = later_lines.next_back().unwrap_or(first_line);
        return shorten(last_line, MAX_HEADLINE_BYTES);
    }

    // The condition that failed is on the next line.
    if first_line.starts_with("Assertion failed") {
        let with_condition = message.replacen('\n', ": ", 1);
        return shorten(&with_condition, MAX_HEADLINE_BYTES);
    }

    if is_boilerplate(first_line) {
        let first_error = later_lines.clone().find(|line| reports_error(line));
        let last_line = later_lines.next_back().unwrap_or(first_line);
        return shorten(first_error.unwrap_or(last_line), MAX_HEADLINE_BYTES);
    }

    shorten(first_line, MAX_HEADLINE_BYTES)
}

/// Cuts a failure's message to about a dozen lines: its beginning, its headline, and its end, where a program says why
/// it gave up.
pub fn excerpt(message: &str) -> String {
    let lines: Vec<_> = message.lines().collect();
    // Replacing a single line with an ellipsis would save nothing.
    if lines.len() <= EXCERPT_HEAD_LINES + 1 + EXCERPT_TAIL_LINES {
        return message.to_owned();
    }

    let head = &lines[..EXCERPT_HEAD_LINES];
    let tail = &lines[lines.len() - EXCERPT_TAIL_LINES..];
    let headline = headline(message);
    let headline_start = headline.trim_end_matches('…');
    let shows_headline = head.iter().chain(tail).any(|line| line.contains(headline_start));

    let mut shown = head.to_vec();
    shown.push("…");
    if !shows_headline {
        shown.push(&headline);
        shown.push("…");
    }
    shown.extend(tail);
    shown.join("\n")
}

/// Whether a text is one of Ansible's stock phrases, which say that something failed but not why.
pub(super) fn is_boilerplate(text: &str) -> bool {
    const OPENINGS: [&str; 4] = [
        "MODULE FAILURE",
        "See stdout/stderr",
        "Assertion failed",
        "Module result deserialization failed",
    ];
    text.contains("non-zero return code") || OPENINGS.iter().any(|opening| text.starts_with(opening))
}

pub(super) fn reports_error(line: &str) -> bool {
    ERROR_WORD.is_match(line) && !is_warning(line)
}

/// Whether a line begins like `Warning:` or `[WARN]`.
fn is_warning(line: &str) -> bool {
    let text = line.trim_start_matches(['[', ' ']);
    let opening = text.get(.."warn".len());
    opening.is_some_and(|opening| opening.eq_ignore_ascii_case("warn"))
}
