//! Says which fields of each event are masked, and as what kind of text.
//!
//! A host's name is never masked. Two hosts could become one, and their results would no longer add up to the recap.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::{Redactor, TextKind, json};
use crate::model::event::{Event, Item, Json, Record, RunStart, Selection, TaskKind, TaskResult};
use crate::model::run_metadata::{AD_HOC_PATH_START, RunMetadata};
use crate::model::status::MentionKind;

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
            Event::PlayStart(play) => {
                self.mask_each(&mut play.name, TextKind::Title);
                self.mask_each(&mut play.host_pattern, TextKind::Identifier);
            }
            Event::TaskStart(task) => self.mask_task(&mut task.kind),
            Event::Notice(notice) => self.mask(&mut notice.text, TextKind::Content),
            Event::File(file) => {
                self.mask_path(&mut file.path);
                self.mask(&mut file.content, TextKind::Content);
            }
            Event::LabelRemoval(removal) => self.mask_each(&mut removal.labels, TextKind::Identifier),
            Event::Mention(mention) => match mention.kind {
                MentionKind::Host => {}
                MentionKind::File => self.mask_path(&mut mention.name),
            },
            Event::Record(record) | Event::RecordUpdate(record) => self.mask_record(record),
            Event::Selection(selection) => self.mask_selection(selection),
            Event::RunEnd(end) => self.mask_each(&mut end.error, TextKind::Content),
            Event::TaskEnd(_) | Event::Amend(_) | Event::Recap(_) | Event::Unknown => {}
        }
    }

    pub fn mask_record(&mut self, record: &mut Record) {
        self.mask_json_under_key(Some(&record.key), &mut record.value);
        self.mask(&mut record.key, TextKind::Identifier);
        self.mask_each(&mut record.value_type, TextKind::Identifier);
    }

    fn mask_run_start(&mut self, start: &mut RunStart) {
        self.mask_metadata(&mut start.metadata);
        self.mask_parsed(&mut start.arguments);
    }

    fn mask_selection(&mut self, selection: &mut Selection) {
        self.mask_each(&mut selection.unknown_plays, TextKind::Title);
        for hosts in &mut selection.host_sets {
            self.mask_each(hosts.groups.iter_mut().flatten(), TextKind::Identifier);
            self.mask_parsed(&mut hosts.variables);
        }
    }

    /// Masking works on JSON text, so a value that is held parsed is written out first.
    fn mask_parsed<T: Serialize + DeserializeOwned>(&mut self, value: &mut Option<T>) {
        if let Some(parsed) = value {
            let mut as_text = to_raw_value(parsed).ok();
            self.mask_json(&mut as_text);
            *value = as_text.and_then(|json| serde_json::from_str(json.get()).ok());
        }
    }

    fn mask_metadata(&mut self, metadata: &mut RunMetadata) {
        self.mask_each(&mut metadata.name, TextKind::Title);
        self.mask_each(&mut metadata.start_at_task, TextKind::Title);

        // Each of these may hold a URL, which can have credentials in it.
        for text in [
            &mut metadata.ci_url,
            &mut metadata.change_url,
            &mut metadata.git_remote,
            &mut metadata.inventory,
            &mut metadata.origin,
            &mut metadata.awx_url,
        ] {
            self.mask_each(text, TextKind::Content);
        }

        let identifiers = [
            &mut metadata.playbook,
            &mut metadata.host_limit,
            &mut metadata.controller,
            &mut metadata.user,
            &mut metadata.repository,
            &mut metadata.git_commit,
            &mut metadata.git_branch,
            &mut metadata.environment,
            &mut metadata.actor,
            &mut metadata.job_template,
            &mut metadata.working_directory,
        ];
        self.mask_each(identifiers.into_iter().flatten(), TextKind::Identifier);
        self.mask_parsed(&mut metadata.variables);
        self.mask_each(metadata.varying_variables.iter_mut().flatten(), TextKind::Identifier);
        self.mask_each(&mut metadata.labels, TextKind::Identifier);
        for file in metadata.unrecorded_files.iter_mut().flat_map(|files| &mut files.items) {
            self.mask(&mut file.path, TextKind::Identifier);
        }
        if let Some(unread) = &mut metadata.unread_results {
            self.mask(&mut unread.first_text, TextKind::Content);
        }
        self.mask_each(metadata.tags.iter_mut().flatten(), TextKind::Identifier);
        self.mask_each(metadata.skip_tags.iter_mut().flatten(), TextKind::Identifier);
    }

    fn mask_task(&mut self, task: &mut TaskKind) {
        self.mask_each(&mut task.name, TextKind::Title);
        for identifier in [&mut task.action, &mut task.role] {
            self.mask_each(identifier, TextKind::Identifier);
        }
        if let Some(path) = &mut task.path {
            self.mask_path(path);
        }
        self.mask_each(task.tags.iter_mut().flatten(), TextKind::Identifier);
    }

    fn mask_path(&mut self, path: &mut String) {
        let kind = if path.starts_with(AD_HOC_PATH_START) {
            TextKind::Content
        } else {
            TextKind::Identifier
        };
        self.mask(path, kind);
    }

    fn mask_result(&mut self, result: &mut TaskResult) {
        self.mask_json(&mut result.payload);
        self.mask_each(&mut result.delegated_to, TextKind::Identifier);
        self.mask_each(&mut result.message, TextKind::Content);
        self.mask_each(&mut result.diff, TextKind::Content);
        for item in &mut result.items {
            self.mask_item(item);
        }
        for retry in &mut result.retries {
            self.mask_json(&mut retry.payload);
            if let Some(label) = &mut retry.label {
                self.mask_label(label);
            }
        }
    }

    fn mask_item(&mut self, item: &mut Item) {
        self.mask_json(&mut item.payload);
        self.mask_each(&mut item.delegated_to, TextKind::Identifier);
        if let Some(label) = &mut item.label {
            self.mask_label(label);
        }
        self.mask_each(&mut item.diff, TextKind::Content);
    }

    /// The label of an item that is a dictionary or a list may be JSON, and is then masked both as JSON and as text.
    fn mask_label(&mut self, label: &mut String) {
        let is_json = label.starts_with(['{', '[']) && serde_json::from_str::<&RawValue>(label).is_ok();
        if is_json && let Some(masked) = json::mask(self.redactor, None, label) {
            *label = masked;
            self.has_masked = true;
        }
        self.mask(label, TextKind::Content);
    }

    /// Masks a list of texts, or an optional one.
    fn mask_each<'t>(&mut self, texts: impl IntoIterator<Item = &'t mut String>, kind: TextKind) {
        for text in texts {
            self.mask(text, kind);
        }
    }

    fn mask(&mut self, text: &mut String, kind: TextKind) {
        if let Cow::Owned(masked) = self.redactor.mask(text, kind) {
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
        if let Some(masked) = json::mask(self.redactor, key, original.get())
            && masked != original.get()
        {
            // If the masked text is not valid JSON, dropping the value is safer than keeping its secret.
            *value = RawValue::from_string(masked).ok();
            self.has_masked = true;
        }
    }
}
