//! What a user searches for, and where a text matches it. Any text is a valid search: there is no syntax to get wrong.
//!
//! A search is a list of phrases, all of which must be found. Spaces separate phrases, except inside quotes. A phrase's
//! words must follow one another, so `web-01` finds `web` and then `01`. A `*` after the last word makes it a prefix.

mod pasted;
mod phrase;
mod snippet;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

pub use self::phrase::IndexTerm;
use self::phrase::Phrase;
pub use self::snippet::Snippet;
use super::fields::Field;
use super::words::{cut_to_term, words};

/// Of a long pasted text, only this many phrases are used.
const MAX_PHRASES: usize = 64;
/// The index is queried for this many terms. The rest are checked in the texts that it returns.
const MAX_INDEX_TERMS: usize = 12;

/// Matches one phrase as it is typed: `"not found"`, `“disk fu”*`, or a run of characters without spaces like `web-01`.
static TYPED_PHRASE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["“][^"“”]*["”]\*?|\S+"#).expect("the pattern is fixed"));

#[derive(Clone, Debug)]
pub struct Search {
    phrases: Vec<Phrase>,
}

/// A stretch of text that either matches a phrase or lies between matches.
#[derive(Debug, PartialEq, Serialize)]
pub struct Segment<'a> {
    pub text: &'a str,
    pub is_match: bool,
}

/// What one field holds of a search.
struct FieldMatch<'a> {
    field: &'a Field,
    phrase_count: usize,
    longest_match: Range<usize>,
}

impl Search {
    pub fn new(typed: &str) -> Self {
        let pasted_message = pasted::extract_message(typed);
        let phrase_texts: Vec<&str> = match &pasted_message {
            // Quotes in a pasted message belong to the message, so they do not group words.
            Some(message) => message.split_whitespace().collect(),
            None => TYPED_PHRASE.find_iter(typed).map(|found| found.as_str()).collect(),
        };
        let phrases = phrase_texts
            .into_iter()
            .filter_map(Phrase::parse)
            .take(MAX_PHRASES)
            .collect();
        Self { phrases }
    }

    /// Terms that every matching text has, to query the index with. The longest are chosen, since they narrow most.
    /// The list is empty if the search has no words.
    pub fn terms_for_index(&self) -> Vec<IndexTerm<'_>> {
        let mut terms: Vec<_> = self.phrases.iter().flat_map(Phrase::terms).collect();
        terms.sort_by_key(|term| (Reverse(term.text.len()), term.text, term.is_prefix));
        terms.dedup();
        terms.truncate(MAX_INDEX_TERMS);

        for term in &mut terms {
            term.text = cut_to_term(term.text);
        }
        terms
    }

    /// Returns a snippet if every phrase is in at least one of the fields. It is cut from the field that holds the most
    /// phrases, or the first such field.
    pub fn find_snippet(&self, fields: &[Field]) -> Option<Snippet> {
        let mut is_phrase_found = vec![false; self.phrases.len()];
        let mut best: Option<FieldMatch> = None;
        for field in fields {
            let matches = self.first_match_of_each_phrase(&field.text);
            for (index, found) in matches.iter().enumerate() {
                is_phrase_found[index] |= found.is_some();
            }

            if let Some(candidate) = FieldMatch::new(field, &matches)
                && best
                    .as_ref()
                    .is_none_or(|best| candidate.phrase_count > best.phrase_count)
            {
                best = Some(candidate);
            }
        }

        if is_phrase_found.contains(&false) {
            return None;
        }
        let best = best?;
        Some(Snippet::around(best.field, best.longest_match.start))
    }

    /// Splits `text` into the stretches that match a phrase and those between them, which may be empty.
    pub fn highlight<'a>(&self, text: &'a str) -> Vec<Segment<'a>> {
        let mut segments = Vec::new();
        let mut position = 0;
        for word in words(text) {
            let is_inside_last_match = word.start < position;
            if is_inside_last_match {
                continue;
            }

            let matches = self
                .phrases
                .iter()
                .filter_map(|phrase| phrase.match_at(text, word.clone()));
            if let Some(longest) = matches.max_by_key(Range::len) {
                segments.push(Segment::unmatched(&text[position..longest.start]));
                position = longest.end;
                segments.push(Segment::matched(&text[longest]));
            }
        }
        segments.push(Segment::unmatched(&text[position..]));
        segments
    }

    /// For each phrase in order, where it first occurs in `text`.
    fn first_match_of_each_phrase(&self, text: &str) -> Vec<Option<Range<usize>>> {
        let mut matches = vec![None; self.phrases.len()];
        for word in words(text) {
            for (phrase, found) in self.phrases.iter().zip(&mut matches) {
                if found.is_none() {
                    *found = phrase.match_at(text, word.clone());
                }
            }
        }
        matches
    }
}

impl<'a> Segment<'a> {
    fn matched(text: &'a str) -> Self {
        Self { text, is_match: true }
    }

    fn unmatched(text: &'a str) -> Self {
        Self { text, is_match: false }
    }
}

impl<'a> FieldMatch<'a> {
    /// `matches` says where in the field each phrase was found. Returns `None` if no phrase was.
    fn new(field: &'a Field, matches: &[Option<Range<usize>>]) -> Option<Self> {
        let phrase_count = matches.iter().flatten().count();
        // Of equally long matches this takes the first, where `max_by_key` would take the last.
        let longest_match = matches.iter().flatten().min_by_key(|found| Reverse(found.len()))?;
        Some(Self {
            field,
            phrase_count,
            longest_match: longest_match.clone(),
        })
    }
}

#[cfg(test)]
mod tests;
