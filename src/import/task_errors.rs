//! Gives a failed result the cause that Ansible 2.19 and later print only in the `[ERROR]` line before it.
//!
//! Ansible prints each distinct error once. So a failure with no error before it has the same as an earlier failure.

use foldhash::HashMap;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::cutting::cut_text;
use crate::phrasing::message::without_error_openings;

/// The field of a payload that holds the error.
pub const ERROR_FIELD: &str = "playlog_error";
const MAX_ERROR_BYTES: usize = 4096;
/// A run remembers this many errors. Later ones go only to the failure that directly follows them.
const MAX_REMEMBERED_ERRORS: usize = 1000;
/// The error's summary ends where one of these begins its details.
const DETAIL_STARTS: [&str; 2] = ["\n\nTask failed", "\nOrigin: "];

#[derive(Default)]
pub struct TaskErrors {
    /// The error that has been printed since the last result.
    latest: Option<String>,
    /// The key is a digest of a task's name and a failure's `msg`.
    earlier: HashMap<u64, Vec<EarlierError>>,
    remembered_count: usize,
}

struct EarlierError {
    text: String,
    /// A digest of the failure's command and loop item.
    subject: u64,
    exit_code: Option<i64>,
}

impl TaskErrors {
    /// `text` is an error that begins with `Task failed`.
    pub fn note_error(&mut self, text: &str) {
        let detail_starts = DETAIL_STARTS.iter().filter_map(|start| text.find(start));
        let summary = &text[..detail_starts.min().unwrap_or(text.len())];
        let cause = without_error_openings(summary.trim());
        self.latest = Some(cut_text(cause, MAX_ERROR_BYTES));
    }

    /// This is for a result that cannot take the error, such as one that `failed_when` let pass.
    pub fn forget_latest(&mut self) {
        self.latest = None;
    }

    pub fn is_empty(&self) -> bool {
        self.latest.is_none() && self.earlier.is_empty()
    }

    /// Returns the error of the next failure, if it is known and says more than the failure's own message.
    pub fn error_of(&mut self, task: &str, payload: &Map<String, Value>) -> Option<String> {
        let latest = self.latest.take();
        // Ansible prints the error even under `no_log`.
        if payload.contains_key("censored") {
            return None;
        }

        let field = |name| payload.get(name).unwrap_or(&Value::Null);
        let message = field("msg").as_str().unwrap_or_default();
        let key = xxh3_64(format!("{task}\n{message}").as_bytes());
        let subject = xxh3_64(format!("{} {}", field("cmd"), field("item")).as_bytes());
        let exit_code = field("rc").as_i64();

        let Some(text) = latest else {
            return self.repeated_error(key, subject, exit_code);
        };
        if !says_more(&text, field("msg")) {
            return None;
        }
        if self.remembered_count < MAX_REMEMBERED_ERRORS {
            self.remembered_count += 1;
            self.earlier.entry(key).or_default().push(EarlierError {
                text: text.clone(),
                subject,
                exit_code,
            });
        }
        Some(text)
    }

    /// Returns `None` if the failure could have repeated more than one error.
    fn repeated_error(&self, key: u64, subject: u64, exit_code: Option<i64>) -> Option<String> {
        if self.remembered_count >= MAX_REMEMBERED_ERRORS {
            return None;
        }
        let earlier = self.earlier.get(&key)?;
        let mut candidates: Vec<_> = earlier.iter().filter(|error| error.exit_code == exit_code).collect();
        if candidates.iter().any(|error| error.subject == subject) {
            candidates.retain(|error| error.subject == subject);
        }
        let first = candidates.first()?;
        let is_certain = candidates.iter().all(|error| error.text == first.text);
        is_certain.then(|| first.text.clone())
    }
}

/// Whether an error has a word that the message lacks. A log may have changed the spaces between them.
fn says_more(error: &str, message: &Value) -> bool {
    let message = match message {
        Value::String(text) => text.as_str(),
        Value::Null => "",
        // The error only spells a list or a mapping in Python's way.
        _ => return false,
    };
    if matches!(error, "Action failed." | "Module failed." | "Unknown error.") {
        return false;
    }
    // The log's lines have lost their colours, and the message has not.
    let plain_message = anstream::adapter::strip_str(message).to_string();
    let mut words = error.split_whitespace();
    words.any(|word| word != "…" && !plain_message.contains(word))
}
