//! Measures a result, and trims one that is too large for an event.

use serde_json::Value;

use super::cutting::{cut_text, drop_repeated_lines};
use super::payload::{MAX_EXCERPT_BYTES, to_json};
use crate::model::event::{Item, Json, TaskResult};
use crate::model::limits::MAX_DETAIL_BYTES;
use crate::phrasing::message::message;

/// An allowance for the field names and punctuation around a diff, an item or a retry.
pub const JSON_OVERHEAD_BYTES: usize = 100;

pub fn json_bytes(json: &Option<Json>) -> usize {
    json.as_ref().map_or(0, |json| json.get().len())
}

pub fn text_bytes(text: &Option<String>) -> usize {
    text.as_ref().map_or(0, String::len)
}

/// The most that `text` can take as a JSON string: six bytes for a control character, and two for any other byte.
fn escaped_bytes(text: &Option<String>) -> usize {
    let Some(text) = text else { return 0 };
    let control_bytes = text.bytes().filter(|&byte| byte < b' ').count();
    let other_bytes = text.len() - control_bytes;
    6 * control_bytes + 2 * other_bytes
}

/// The bytes that are still free in one event.
struct Budget {
    remaining: usize,
}

impl Budget {
    /// Subtracts `bytes` if that many are left, and returns whether it did.
    fn try_spend(&mut self, bytes: usize) -> bool {
        let cost = bytes + JSON_OVERHEAD_BYTES;
        if cost > self.remaining {
            return false;
        }
        self.remaining -= cost;
        true
    }
}

/// Trims a result until it fits an event. The space goes first to its diff, then to its items, and last to its retries.
pub fn trim_to_fit(result: &mut TaskResult) {
    if result.items.is_empty() && result.retries.is_empty() && result.diff.is_none() {
        return;
    }
    if payload_bytes(result) > MAX_DETAIL_BYTES {
        drop_all_repeated_lines(result);
    }
    let left_by_payload = MAX_DETAIL_BYTES.saturating_sub(json_bytes(&result.payload));
    let mut budget = Budget {
        remaining: left_by_payload + MAX_DETAIL_BYTES / 2,
    };

    if !budget.try_spend(escaped_bytes(&result.diff)) {
        result.diff = result.diff.take().map(|diff| cut_text(&diff, MAX_EXCERPT_BYTES));
        result.cut = true;
    }

    let item_fits = choose_items(&result.items, &mut budget);
    let retry_count = result.retries.len();
    result
        .retries
        .retain(|retry| budget.try_spend(json_bytes(&retry.payload) + escaped_bytes(&retry.label)));
    if !item_fits.contains(&false) && result.retries.len() == retry_count {
        return;
    }

    // The message and the count are derived from the items, so they are set while all the items are still there.
    let first_failure = result.items.iter().position(|item| item.status.went_wrong());
    if first_failure.is_some_and(|index| !item_fits[index]) {
        result.message = message(result);
    }
    result.item_count.get_or_insert(result.items.len() as u32);
    let mut item_fits = item_fits.into_iter();
    result.items.retain(|_| item_fits.next() == Some(true));
    result.cut = true;
}

fn payload_bytes(result: &TaskResult) -> usize {
    let of_items: usize = result.items.iter().map(|item| json_bytes(&item.payload)).sum();
    let of_retries: usize = result.retries.iter().map(|retry| json_bytes(&retry.payload)).sum();
    json_bytes(&result.payload) + of_items + of_retries
}

/// Removes `stdout_lines` and the like from every payload of a result. Returns the bytes that this saved.
pub fn drop_all_repeated_lines(result: &mut TaskResult) -> usize {
    let of_items = result.items.iter_mut().map(|item| &mut item.payload);
    let of_retries = result.retries.iter_mut().map(|retry| &mut retry.payload);
    let payloads = of_items.chain(of_retries).chain([&mut result.payload]);
    let saved_bytes = payloads.map(drop_repeated_lines_of).sum();
    result.cut |= saved_bytes > 0;
    saved_bytes
}

/// Returns the bytes that this saved.
pub fn drop_repeated_lines_of(payload: &mut Option<Json>) -> usize {
    let bytes_before = json_bytes(payload);
    if let Some(json) = payload
        && json.get().contains("_lines\"")
        && let Ok(mut value) = serde_json::from_str::<Value>(json.get())
        && drop_repeated_lines(&mut value)
    {
        *json = to_json(&value);
    }
    bytes_before.saturating_sub(json_bytes(payload))
}

/// Returns for each item whether it fits the budget. Items that went wrong are given space before the others.
fn choose_items(items: &[Item], budget: &mut Budget) -> Vec<bool> {
    let mut fits = vec![false; items.len()];
    for (index, item) in items.iter().enumerate() {
        if item.status.went_wrong() {
            fits[index] = budget.try_spend(item_bytes(item));
        }
    }
    for (index, item) in items.iter().enumerate() {
        if !item.status.went_wrong() {
            fits[index] = budget.try_spend(item_bytes(item));
        }
    }
    fits
}

fn item_bytes(item: &Item) -> usize {
    json_bytes(&item.payload) + escaped_bytes(&item.label) + escaped_bytes(&item.diff)
}
