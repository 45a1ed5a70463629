//! Says which fields of each event are masked, and whether as JSON or as text.
//!
//! The names of hosts, plays and tasks, and a run's name and labels, are not masked, because history is found by them.

use std::borrow::Cow;

use serde_json::value::{RawValue, to_raw_value};

use super::{Redactor, json};
use crate::model::event::{Event, Item, Json, RunStart, TaskResult};
use crate::model::run_metadata::RunMetadata;

/// Masks events in place, and remembers whether it has changed any.
pub struct EventMasker<'a> {
    redactor: &'a Redactor,
    has_masked: bool,
}

impl<'a> EventMasker<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self {
            redactor,
            has_masked: false,
        }
    }

    pub fn has_masked(&self) -> bool {
        self.has_masked
    }

    pub fn mask_event(&mut self, event: &mut Event) {
        match event {
            Event::RunStart(start) => self.mask_run_start(start),
            Event::RunUpdate(metadata) => self.mask_metadata(metadata),
            Event::Result(result) => self.mask_result(result),
            Event::Notice(notice) => self.mask_text(&mut notice.text),
            Event::File(file) => self.mask_text(&mut file.content),
            Event::Record(record) => self.mask_json_under_key(Some(&record.key), &mut record.value),
            Event::RunEnd(end) => self.mask_optional_text(&mut end.error),
            Event::PlayStart(_)
            | Event::TaskStart(_)
            | Event::TaskEnd(_)
            | Event::Amend(_)
            | Event::Recap(_)
            | Event::Unknown => {}
        }
    }

    fn mask_run_start(&mut self, start: &mut RunStart) {
        self.mask_metadata(&mut start.metadata);

        // The arguments are held as a parsed value, and masking works on JSON text.
        if let Some(arguments) = &start.arguments {
            let mut as_text = to_raw_value(arguments).ok();
            self.mask_json(&mut as_text);
            start.arguments = as_text.and_then(|json| serde_json::from_str(json.get()).ok());
        }
    }

    /// Masks the fields that may hold a URL, which can have credentials in it.
    fn mask_metadata(&mut self, metadata: &mut RunMetadata) {
        self.mask_optional_text(&mut metadata.ci_url);
        self.mask_optional_text(&mut metadata.git_remote);
        self.mask_optional_text(&mut metadata.inventory);
        self.mask_optional_text(&mut metadata.origin);
    }

    fn mask_result(&mut self, result: &mut TaskResult) {
        self.mask_json(&mut result.payload);
        self.mask_optional_text(&mut result.message);
        self.mask_optional_text(&mut result.diff);
        for item in &mut result.items {
            self.mask_item(item);
        }
        for retry in &mut result.retries {
            self.mask_json(&mut retry.payload);
        }
    }

    fn mask_item(&mut self, item: &mut Item) {
        self.mask_json(&mut item.payload);
        if let Some(label) = &mut item.label {
            self.mask_label(label);
        }
        self.mask_optional_text(&mut item.diff);
    }

    /// The label of an item that is a dictionary or a list may be JSON, and is then masked both as JSON and as text.
    fn mask_label(&mut self, label: &mut String) {
        let is_json = label.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(label).is_ok();
        if is_json && let Some(masked) = json::mask(self.redactor, None, label) {
            *label = masked;
            self.has_masked = true;
        }
        self.mask_text(label);
    }

    fn mask_optional_text(&mut self, text: &mut Option<String>) {
        if let Some(text) = text {
            self.mask_text(text);
        }
    }

    fn mask_text(&mut self, text: &mut String) {
        if let Cow::Owned(masked) = self.redactor.mask_text(text) {
            *text = masked;
            self.has_masked = true;
        }
    }

    fn mask_json(&mut self, value: &mut Option<Json>) {
        self.mask_json_under_key(None, value);
    }

    /// If `key` names a secret, every string in the value is one.
    fn mask_json_under_key(&mut self, key: Option<&str>, value: &mut Option<Json>) {
        let Some(original) = value else {
            return;
        };
        if let Some(masked) = json::mask(self.redactor, key, original.get()) {
            // If the masked text is not valid JSON, dropping the value is safer than keeping its secret.
            *value = RawValue::from_string(masked).ok();
            self.has_masked = true;
        }
    }
}
