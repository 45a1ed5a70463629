//! Runs the rules over a text, and replaces the ranges that are found to be secret.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexSet};

use super::rules::{Finder, RULES};
use super::syntax::{compile, compile_set};
use super::values::{is_known_non_secret, is_sentence_word};
use super::{MASK, TextKind};

const QUOTES: [char; 2] = ['"', '\''];

/// JSON could spell any cue with escapes of this kind.
const ESCAPED_ASCII: &str = r"\\u00[2-7]";

static ANY_CUE: LazyLock<Regex> = LazyLock::new(|| {
    let cues: Vec<_> = RULES.iter().map(|rule| format!("(?:{})", rule.cue)).collect();
    compile(&format!("{} | {ESCAPED_ASCII}", cues.join("|")))
});

static EACH_CUE: LazyLock<RegexSet> = LazyLock::new(|| compile_set(RULES.iter().map(|rule| rule.cue)));

/// Each rule's pattern is compiled when a text first has its cue.
static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// Returns `false` only if no rule would mask anything in `text`, which may be JSON. Most payloads need no other search.
pub fn may_hold_secret(text: &str) -> bool {
    ANY_CUE.is_match(text.as_bytes())
}

pub fn find_by_rules(text: &str, kind: TextKind) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    if may_hold_secret(text) {
        for rule_index in EACH_CUE.matches(text.as_bytes()) {
            secrets.extend(find_by_rule(rule_index, text, kind));
        }
    }
    secrets
}

pub fn find_by_rule(rule_index: usize, text: &str, kind: TextKind) -> Vec<Range<usize>> {
    match RULES[rule_index].finder {
        Finder::Pattern(pattern) => {
            let regex = PATTERNS[rule_index].get_or_init(|| compile(pattern));
            find_by_pattern(regex, text)
        }
        Finder::Function(find) => find(text, kind),
        Finder::JsonScanner => Vec::new(),
    }
}

fn find_by_pattern(pattern: &Regex, text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for captures in pattern.captures_iter(text.as_bytes()) {
        for group in captures.iter().skip(1).flatten() {
            let secret = inside_quotes(text, group.range());
            let is_part_of_sentence = is_sentence_word(&text[group.range()]);
            if !is_part_of_sentence && !is_known_non_secret(&text[secret.clone()]) {
                secrets.push(secret);
            }
        }
    }
    secrets
}

/// The range without any quotes at its two ends.
fn inside_quotes(text: &str, range: Range<usize>) -> Range<usize> {
    let after_opening_quotes = text[range.clone()].trim_start_matches(QUOTES);
    let start = range.end - after_opening_quotes.len();
    let length = after_opening_quotes.trim_end_matches(QUOTES).len();
    start..start + length
}

/// Sorts the ranges, joins those that overlap or touch, and drops the empty ones.
pub fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// Replaces each of `secrets`, which must be [`merged`]. The result is borrowed if that changes nothing.
///
/// A secret of several lines gets a mask on each, so that a source file's line numbers stay right.
pub fn replace_with_masks<'a>(text: &'a str, secrets: &[Range<usize>]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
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
    if masked == text {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(masked)
    }
}
