//! Masks secrets in events, before anything is stored. Masking twice changes nothing more.
//!
//! The names of hosts, plays and tasks, and a run's name and labels, are left alone: history is found by them.

mod json;
mod text;

use std::borrow::Cow;

use regex::Regex;
use serde_json::value::RawValue;

use crate::event_io::NumberedEvent;
use crate::model::event::{Event, Json, TaskResult};
use crate::model::run_metadata::RunMetadata;

const MASK: &str = "********";

#[derive(Default)]
pub struct Redactor {
    /// The user's own. Where one has a group, only the first group is masked.
    patterns: Vec<Regex>,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Invalid(#[from] regex::Error),
    #[error("the pattern {0:?} matches empty text")]
    MatchesEmptyText(String),
}

impl Redactor {
    pub fn new(user_patterns: &[String]) -> Result<Self, PatternError> {
        let mut patterns = Vec::new();
        for pattern in user_patterns {
            let regex = Regex::new(pattern)?;
            if regex.is_match("") {
                return Err(PatternError::MatchesEmptyText(pattern.clone()));
            }
            patterns.push(regex);
        }
        Ok(Self { patterns })
    }

    #[deprecated(note = "use Redactor::mask_events")]
    pub fn events(&self, events: &mut [NumberedEvent]) -> bool {
        self.mask_events(events)
    }

    #[deprecated(note = "use Redactor::mask_text")]
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.mask_text(text)
    }

    /// Says whether anything was masked.
    pub fn mask_events(&self, events: &mut [NumberedEvent]) -> bool {
        let mut pass = Pass {
            redactor: self,
            has_masked: false,
        };
        events.iter_mut().for_each(|numbered| pass.event(&mut numbered.event));
        pass.has_masked
    }

    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.patterns
            .iter()
            .fold(text::masked(text), |text, pattern| text::mask_matches(text, pattern))
    }
}

struct Pass<'a> {
    redactor: &'a Redactor,
    has_masked: bool,
}

impl Pass<'_> {
    fn event(&mut self, event: &mut Event) {
        match event {
            Event::RunStart(start) => {
                self.metadata(&mut start.metadata);
                let mut arguments = start
                    .arguments
                    .as_ref()
                    .and_then(|value| serde_json::value::to_raw_value(value).ok());
                self.json(&mut arguments);
                start.arguments = arguments.and_then(|json| serde_json::from_str(json.get()).ok());
            }
            Event::RunUpdate(metadata) => self.metadata(metadata),
            Event::Result(result) => self.result(result),
            Event::Notice(notice) => self.texts([&mut notice.text]),
            Event::File(file) => self.texts([&mut file.content]),
            Event::Record(record) => self.json_under(&record.key, &mut record.value),
            Event::RunEnd(end) => self.texts(&mut end.error),
            Event::PlayStart(_)
            | Event::TaskStart(_)
            | Event::TaskEnd(_)
            | Event::Amend(_)
            | Event::Recap(_)
            | Event::Unknown => {}
        }
    }

    fn metadata(&mut self, metadata: &mut RunMetadata) {
        self.texts(
            [
                &mut metadata.ci_url,
                &mut metadata.git_remote,
                &mut metadata.inventory,
                &mut metadata.origin,
            ]
            .into_iter()
            .flatten(),
        );
    }

    fn result(&mut self, result: &mut TaskResult) {
        self.json(&mut result.payload);
        self.texts([&mut result.message, &mut result.diff].into_iter().flatten());
        for item in &mut result.items {
            self.json(&mut item.payload);
            let structured = item
                .label
                .as_deref()
                .filter(|label| label.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(label).is_ok());
            if let Some(masked) = structured.and_then(|label| json::masked(self.redactor, "", label)) {
                (item.label, self.has_masked) = (Some(masked), true);
            }
            self.texts([&mut item.label, &mut item.diff].into_iter().flatten());
        }
        result
            .retries
            .iter_mut()
            .for_each(|retry| self.json(&mut retry.payload));
    }

    fn texts<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>) {
        for text in texts {
            if let Cow::Owned(masked) = self.redactor.mask_text(text) {
                (*text, self.has_masked) = (masked, true);
            }
        }
    }

    fn json(&mut self, value: &mut Option<Json>) {
        self.json_under("", value);
    }

    fn json_under(&mut self, key: &str, value: &mut Option<Json>) {
        if let Some(masked) = value
            .as_ref()
            .and_then(|json| json::masked(self.redactor, key, json.get()))
        {
            (*value, self.has_masked) = (RawValue::from_string(masked).ok(), true);
        }
    }
}

#[cfg(test)]
mod tests;
