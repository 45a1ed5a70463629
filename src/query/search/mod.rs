//! What a user searches for, and where a text matches it. Any text is a valid search: there is no syntax to get wrong.
//!
//! A search is a list of phrases, all of which must be found. Spaces separate phrases, except inside quotes. A phrase's
//! words must follow one another, so `web-01` finds `web` and then `01`. A `*` after the last word makes it a prefix.
//!
//! A search that was made from pasted output has a [`Scope`], and its phrases also match a text in which a mask stands
//! for some of their words. `report::search` makes those.

mod index_query;
mod masks;
mod phrase;
mod scope;
mod snippet;

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;

pub use self::index_query::IndexQuery;
pub use self::masks::MASK;
pub use self::phrase::IndexTerm;
use self::phrase::Phrase;
pub use self::scope::{Place, Scope, error_snippet};
pub use self::snippet::Snippet;
use super::fields::Field;
use super::words::{lower_case, words};
use crate::model::fixed_regex::FixedRegex;

/// Only this many phrases of a search are used.
pub const MAX_PHRASES: usize = 64;

/// Matches one phrase as it is typed: `"not found"`, `“disk fu”*`, or a run of characters without spaces like `web-01`.
static TYPED_PHRASE: FixedRegex = FixedRegex::new(r#"["“][^"“”]*["”]\*?|\S+"#);

#[derive(Clone, Debug)]
pub struct Search {
    phrases: Vec<Phrase>,
    /// Whether it was given more than [`MAX_PHRASES`].
    pub has_unused_phrases: bool,
    pub is_pasted: bool,
    pub scope: Scope,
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
        Self::of_phrases(TYPED_PHRASE.find_iter(typed).map(|found| found.as_str()))
    }

    /// Each text is one phrase, whatever spaces and quotes it has. One that has no words is left out.
    pub fn of_phrases(texts: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut phrases = texts.into_iter().filter_map(|text| Phrase::parse(text.as_ref()));
        Self {
            phrases: phrases.by_ref().take(MAX_PHRASES).collect(),
            has_unused_phrases: phrases.next().is_some(),
            is_pasted: false,
            scope: Scope::default(),
        }
    }

    pub fn pasted(phrase_texts: &[String], scope: Scope) -> Self {
        Self {
            is_pasted: true,
            scope,
            ..Self::of_phrases(phrase_texts)
        }
    }

    /// The phrases in a form to show, from which [`Self::of_phrases`] makes the same again.
    pub fn phrase_texts(&self) -> impl Iterator<Item = &str> {
        self.phrases.iter().map(Phrase::text)
    }

    pub fn has_words(&self) -> bool {
        !self.phrases.is_empty()
    }

    /// Whether it finds any failure at a place, for which the index of words is of no use.
    pub fn is_only_a_place(&self) -> bool {
        !self.has_words() && self.scope.place.is_some()
    }

    /// What to ask the index, so that it returns every text that may match.
    pub fn index_query(&self) -> IndexQuery<'_> {
        if self.is_pasted {
            IndexQuery::allowing_for_masks(&self.phrases)
        } else {
            IndexQuery::of_all(&self.phrases)
        }
    }

    /// Whether the message has the words of the search, in their order, and no others.
    pub fn is_whole_of(&self, message: &str) -> bool {
        let wanted = self.phrases.iter().flat_map(Phrase::terms).map(|term| term.text);
        words(message)
            .map(|word| lower_case(&message[word]).collect::<String>())
            .eq(wanted)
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
        if self.is_pasted && matches.contains(&None) && MASK.is_match(text) {
            for (phrase, found) in self.phrases.iter().zip(&mut matches) {
                if found.is_none() {
                    *found = masks::find_across_masks(phrase, text);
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
