//! Judges the lines of a failure's message, and picks those that say most.

use super::keywords::{ANSIBLE_FAILED_WHEN_PHRASE, SplitMessage};
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::shorten;

const MAX_HEADLINE_BYTES: usize = 300;
const EXCERPT_HEAD_LINES: usize = 3;
const EXCERPT_TAIL_LINES: usize = 7;

/// Matches a word with which programs report an error, as in `E: Unable to locate package` or `Permission denied`.
static ERROR_WORD: FixedRegex =
    FixedRegex::new(r"(?i-u)error|fatal|^E: |fail|denied|refused|not found|no such|cannot|could not|unable|timed out");

/// The one line of a failure's message that says most. If a keyword decided the failure, that follows in brackets.
pub fn headline(message: &str) -> String {
    let split = SplitMessage::of(message);
    let Some(last_keyword_line) = split.keyword_lines.last() else {
        return main_line(message);
    };

    // Output that a keyword objected to often begins with lines that have nothing to do with it.
    let mut line = main_line(split.rest);
    if !reports_error(&line)
        && let Some(error) = split
            .rest
            .lines()
            .find(|line| reports_error(line) && !is_boilerplate(line))
    {
        line = shorten(error.trim(), MAX_HEADLINE_BYTES);
    }
    if line.is_empty() || is_boilerplate(&line) {
        return shorten(last_keyword_line, MAX_HEADLINE_BYTES);
    }

    let keywords = if reports_error(&line) {
        split.openings()
    } else {
        split.keyword_lines
    };
    shorten(&format!("{line} ({})", keywords.join("; ")), MAX_HEADLINE_BYTES)
}

/// The line that says most in what a module said and printed.
fn main_line(message: &str) -> String {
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
    let headline = main_line(SplitMessage::of(message).rest);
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
pub fn is_boilerplate(text: &str) -> bool {
    const OPENINGS: [&str; 6] = [
        "MODULE FAILURE",
        "See stdout/stderr",
        "Assertion failed",
        "Module result deserialization failed",
        "The following modules failed to execute",
        "Unexpected failure during module execution.",
    ];
    let text = without_error_openings(text);
    text.contains("non-zero return code") || OPENINGS.iter().any(|opening| text.starts_with(opening))
}

/// Whether a text is what Ansible puts in place of a message when the module gave none.
pub fn says_nothing(text: &str) -> bool {
    let phrase = without_error_openings(text).trim_end_matches('.');
    matches!(
        phrase,
        "Task failed" | "Action failed" | "Module failed" | "Unknown error" | ANSIBLE_FAILED_WHEN_PHRASE
    )
}

/// An error without the `Task failed: Module failed: ` with which Ansible 2.19 and later begin it.
pub fn without_error_openings(error: &str) -> &str {
    let mut rest = error;
    for opening in ["Task failed: ", "Action failed: ", "Module failed: "] {
        rest = rest.strip_prefix(opening).unwrap_or(rest);
    }
    rest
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
