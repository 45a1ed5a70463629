//! Masks secrets in events, before anything is stored.
//!
//! Each layer hands smaller pieces to the next:
//!
//! - `events` knows which fields of an event are masked, and whether each is JSON, text or a name.
//! - `json` masks a value by its key, and passes the other strings on as text. `string_list` does lists of strings.
//! - `text` finds the secrets in a text by the table in `rules`, and replaces them.
//!
//! No stage of masking may hide what another needs. So every rule and every pattern of the user's reads the same
//! unmasked text. The callback and Ansible mask earlier, and the rules take their masks for whatever they may hide.

mod assignment;
mod events;
mod json;
mod names;
mod private_key;
mod rules;
mod string_list;
mod syntax;
mod text;
mod values;

use std::borrow::Cow;
use std::ops::Range;

use regex::{Regex, RegexBuilder};

use self::events::EventMasker;
use crate::event_io::NumberedEvent;
use crate::model::event::Record;
pub use crate::model::masks::{ANSIBLE_MASK, MASK};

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

/// What a text is, which decides how it is read.
#[derive(Clone, Copy, PartialEq)]
enum TextKind {
    /// A command, its output, a diff or a source file.
    Content,
    /// The name of a task, play or run. In a log, a task's arguments may follow it.
    Title,
    /// A path, a label or the like. History is found by these, so only the user's patterns apply.
    Identifier,
}

impl Redactor {
    /// Compiles the user's patterns. A pattern masks its first group if it has one, and otherwise its whole match.
    pub fn new(patterns: &[String]) -> Result<Self, PatternError> {
        let mut user_patterns = Vec::new();
        for pattern in patterns {
            // Output is stored both whole and as a list of lines, and `^` and `$` must find the same in each.
            let regex = RegexBuilder::new(pattern).multi_line(true).build()?;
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

    /// Prepares events that are new to the history. Long names are cut only once their secrets are masked.
    pub fn mask_and_cut(&self, events: &mut [NumberedEvent]) {
        self.mask_events(events);
        for numbered in events {
            numbered.event.cut_long_names();
        }
    }

    /// As [`Self::mask_and_cut`], for a record that is added to a stored run.
    pub fn masked_record(&self, mut record: Record) -> Record {
        EventMasker::new(self).mask_record(&mut record);
        record.cut_long_names();
        record
    }

    /// Masks free text, and keeps its line breaks. The result is borrowed if nothing was masked.
    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask(text, TextKind::Content)
    }

    /// Masks valid JSON as a payload is masked. Returns `None` if there is nothing to mask.
    pub fn mask_json(&self, text: &str) -> Option<String> {
        json::mask(self, None, text)
    }

    fn mask<'a>(&self, text: &'a str, kind: TextKind) -> Cow<'a, str> {
        let secrets = text::merged(self.find_secrets(text, kind));
        text::replace_with_masks(text, &secrets)
    }

    /// The ranges are in no order, and may overlap.
    fn find_secrets(&self, text: &str, kind: TextKind) -> Vec<Range<usize>> {
        let mut secrets = match kind {
            TextKind::Content | TextKind::Title => text::find_by_rules(text, kind),
            TextKind::Identifier => Vec::new(),
        };
        for pattern in &self.user_patterns {
            for captures in pattern.captures_iter(text) {
                let secret = captures.get(1).unwrap_or(captures.get_match());
                secrets.push(secret.range());
            }
        }
        secrets
    }
}

#[cfg(test)]
mod tests;
