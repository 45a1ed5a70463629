//! Masks secrets in free text, such as commands, output, diffs and source files.
//!
//! A rule only finds the ranges that are secret. This file runs the rules in order and replaces those ranges.

use std::borrow::Cow;
use std::ops::Range;

use regex::{Match, Regex};

use super::prefilter::may_hold_secret;
use super::values::is_known_non_secret;
use super::{MASK, assignment, patterns};

const QUOTES: [char; 2] = ['"', '\''];

/// Each rule sees the text as the rules before it left it. The result is borrowed if nothing was masked.
pub fn apply_built_in_rules(text: &str) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(text);
    if !may_hold_secret(text) {
        return masked;
    }

    for pattern in patterns::compiled() {
        masked = mask_matches(masked, pattern);
    }
    let assigned_secrets = assignment::find_secrets(&masked);
    mask_ranges(masked, &assigned_secrets)
}

/// Masks the first group of each match, or the whole match if it has no group. Quotes around the secret are kept.
pub fn mask_matches<'a>(text: Cow<'a, str>, pattern: &Regex) -> Cow<'a, str> {
    let mut secrets = Vec::new();
    for captures in pattern.captures_iter(&text) {
        let found = captures.get(1).unwrap_or(captures.get_match());
        let secret = range_inside_quotes(found);
        if !is_known_non_secret(&text[secret.clone()]) {
            secrets.push(secret);
        }
    }
    mask_ranges(text, &secrets)
}

/// The range of a match without any quotes at its two ends.
fn range_inside_quotes(found: Match) -> Range<usize> {
    let after_opening_quotes = found.as_str().trim_start_matches(QUOTES);
    let start = found.end() - after_opening_quotes.len();
    let length = after_opening_quotes.trim_end_matches(QUOTES).len();
    start..start + length
}

/// Replaces each of `secrets`, which must be in order and must not overlap.
///
/// A secret of several lines gets a mask on each, so that a source file's line numbers stay right.
fn mask_ranges<'a>(text: Cow<'a, str>, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return text;
    }

    let mut masked = String::with_capacity(text.len());
    let mut copied_up_to = 0;
    for secret in secrets {
        masked.push_str(&text[copied_up_to..secret.start]);
        masked.push_str(MASK);
        for line_break in text[secret.clone()].matches('\n') {
            masked.push_str(line_break);
            masked.push_str(MASK);
        }
        copied_up_to = secret.end;
    }
    masked.push_str(&text[copied_up_to..]);

    // Callers take an owned text to mean a change, and masking what was already masked is none.
    if masked == text { text } else { Cow::Owned(masked) }
}
