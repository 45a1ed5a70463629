//! Collects the JSON or YAML of a result's payload from its lines, in bounded memory however long it is.

use super::block::push_line;
use crate::import::cutting::{LargeJson, LargeYaml};
use crate::import::json_scanner::JsonScanner;
use crate::import::payload::Payload;
use crate::import::text::line::Line;
use crate::model::limits::MAX_DETAIL_BYTES;

#[derive(Default)]
pub struct JsonText {
    pub scanner: JsonScanner,
    compact: Vec<u8>,
    /// This takes the text over once it is too large.
    large: Option<LargeJson>,
    has_cut_line: bool,
}

impl JsonText {
    /// Reads `text`, which is the part of `line` that is JSON. Returns whether the payload has ended.
    pub fn scan(&mut self, text: &str, line: &Line) -> bool {
        self.has_cut_line |= line.cut_json.is_some();
        let json = line.cut_json.as_deref().unwrap_or(text);
        let has_ended = self.scanner.scan(json, &mut self.compact);
        if self.compact.len() > MAX_DETAIL_BYTES || self.large.is_some() {
            self.large.get_or_insert_default().push(&self.compact);
            self.compact.clear();
        }
        has_ended
    }

    pub fn into_payload(self) -> Payload {
        let mut payload = match self.large {
            Some(large) => Payload::from_large_json(large),
            None => Payload::from_json(self.compact),
        };
        payload.is_cut |= self.has_cut_line;
        payload
    }
}

pub struct YamlText {
    text: String,
    /// This takes the text over once it is too large.
    large: Option<LargeYaml>,
    /// The old `yaml` callback prints `changed` on the result's own line.
    changed: Option<bool>,
}

impl YamlText {
    pub fn new(changed: Option<bool>) -> Self {
        Self {
            text: String::new(),
            large: None,
            changed,
        }
    }

    pub fn push_line(&mut self, line: &str) {
        push_line(&mut self.text, line);
        if self.text.len() > MAX_DETAIL_BYTES || self.large.is_some() {
            let large = self.large.get_or_insert_default();
            for held_line in self.text.lines() {
                large.push_line(held_line);
            }
            self.text.clear();
        }
    }

    pub fn into_payload(self) -> Payload {
        match self.large {
            Some(large) => Payload::from_large_yaml(large, self.changed),
            None => Payload::from_yaml(&self.text, self.changed),
        }
    }
}
