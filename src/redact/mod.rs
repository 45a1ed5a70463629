//! Masks secrets in events, before anything is stored. Masking twice changes nothing more.
//!
//! Each layer hands smaller pieces to the next:
//!
//! - `events` knows which fields of an event are masked, and whether each is JSON or text.
//! - `json` masks a value by its key, and passes the other strings on as text. `string_list` does lists of strings.
//! - `text` applies the rules for free text, which are `patterns` and then `assignment`. The user's patterns come last.
//!
//! `names` says which names announce a secret and `values` which values are not one. `prefilter` lets most input skip
//! the rules, so a new rule must be added there too.

mod assignment;
mod events;
mod json;
mod names;
mod patterns;
mod prefilter;
mod string_list;
mod text;
mod values;

use std::borrow::Cow;

use regex::Regex;

use self::events::EventMasker;
use crate::event_io::NumberedEvent;

const MASK: &str = "********";

/// Applies the built-in rules and the user's own patterns. The default has only the built-in rules.
#[derive(Default)]
pub struct Redactor {
    user_patterns: Vec<Regex>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Invalid(#[from] regex::Error),
    #[error("the pattern {0:?} matches empty text")]
    MatchesEmptyText(String),
}

impl Redactor {
    /// Compiles the user's patterns. A pattern masks its first group if it has one, and otherwise its whole match.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let mut user_patterns = Vec::new();
        for pattern in patterns {
            let regex = Regex::new(pattern)?;
            if regex.is_match("") {
                return Err(PatternError::MatchesEmptyText(pattern.clone()));
            }
            user_patterns.push(regex);
        }
        Ok(Self { user_patterns })
    }

    /// Masks the events in place, and returns whether anything changed.
    pub fn mask_events(&self, events: &mut [NumberedEvent]) -> bool {
        let mut masker = EventMasker::new(self);
        for numbered in events {
            masker.mask_event(&mut numbered.event);
        }
        masker.has_masked()
    }

    /// Masks free text, and keeps its line breaks. The result is borrowed if nothing was masked.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut masked = text::apply_built_in_rules(text);
        for pattern in &self.user_patterns {
            masked = text::mask_matches(masked, pattern);
        }
        masked
    }
}

#[cfg(test)]
mod tests;
