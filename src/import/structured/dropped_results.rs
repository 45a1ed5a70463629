//! Rebuilds a result that ansible-runner dropped. It replaces a `res` of over 700,000 characters with `{}`.
//!
//! The event still has the text that Ansible printed. A loop prints nothing at its end, but its items had events.

use serde_json::Value;

use super::printed::{printed_dict, visit_entries};
use super::result::ResultDict;
use crate::import::text::entry::Entry;
use crate::model::limits::MAX_DETAIL_BYTES;

/// Once a loop's items have filled a result, each further item keeps only these fields.
const BRIEF_ITEM_FIELDS: [&str; 5] = ["_ansible_item_label", "changed", "failed", "skipped", "msg"];

pub fn is_dropped(result: &Value) -> bool {
    result.as_object().is_some_and(ResultDict::is_empty)
}

/// The dictionary of the last result in an event's `stdout`.
pub fn dict_in(stdout: &str) -> ResultDict {
    let mut dict = ResultDict::new();
    visit_entries(std::iter::once(stdout.to_owned()), |entry| {
        if let Entry::Result(result) = entry {
            dict = printed_dict(&result);
        }
    });
    dict
}

/// The items that one host's loop has reported so far.
#[derive(Default)]
pub struct LoopItems {
    items: Vec<Value>,
    bytes: usize,
}

impl LoopItems {
    /// `event_bytes` is the size of the whole event, which stands for the item's size.
    pub fn add(&mut self, event_name: &str, mut item: ResultDict, event_bytes: usize) {
        match event_name {
            "runner_item_on_failed" => item.insert("failed".to_owned(), true.into()),
            "runner_item_on_skipped" => item.insert("skipped".to_owned(), true.into()),
            _ => None,
        };
        self.bytes += event_bytes;
        if self.bytes > MAX_DETAIL_BYTES {
            item.retain(|key, _| BRIEF_ITEM_FIELDS.contains(&key.as_str()));
        }
        item.insert("_ansible_item_result".to_owned(), true.into());
        self.items.push(item.into());
    }

    /// Puts the items into the dictionary of their loop.
    pub fn move_to(self, dict: &mut ResultDict) {
        let has_changed = self.items.iter().any(|item| item["changed"] == true);
        dict.insert("changed".to_owned(), has_changed.into());
        dict.insert("results".to_owned(), self.items.into());
    }
}
