//! The short text that stands for a result in a list.

use serde::Deserialize;
use serde_json::Value;

use super::event::{Json, TaskResult};
use super::limits::{MESSAGE_BYTES, shorten};
use super::status::Status;

#[derive(Deserialize)]
struct Telling {
    msg: Option<Value>,
    stderr: Option<Value>,
    module_stderr: Option<Value>,
    skip_reason: Option<Value>,
    reason: Option<Value>,
}

/// A loop speaks through its first failed item, since its own message only says that one failed.
pub fn message(result: &TaskResult) -> Option<String> {
    let failed_item = result.items.iter().find(|item| item.status.is_trouble());
    let text = match failed_item {
        _ if result.message.is_some() => result.message.clone(),
        Some(item) => from_payload(item.payload.as_ref()?, item.status),
        None if !result.items.is_empty() && !result.status.is_trouble() => None,
        None => from_payload(result.payload.as_ref()?, result.status),
    };
    text.map(|text| shorten(&text, MESSAGE_BYTES))
}

fn from_payload(payload: &Json, status: Status) -> Option<String> {
    let telling: Telling = serde_json::from_str(payload.get()).ok()?;
    let msg = text(telling.msg);
    if !status.is_trouble() {
        return msg.or_else(|| text(telling.skip_reason));
    }
    // "non-zero return code" says little without what the command printed.
    match (msg.or_else(|| text(telling.reason)), text(telling.stderr).or_else(|| text(telling.module_stderr))) {
        (Some(msg), Some(stderr)) if !msg.contains(&stderr) => Some(format!("{msg}\n{stderr}")),
        (msg, stderr) => msg.or(stderr),
    }
}

fn text(value: Option<Value>) -> Option<String> {
    let text = match value? {
        Value::String(text) => text.trim_end().to_owned(),
        other => other.to_string(),
    };
    Some(text).filter(|text| !text.is_empty())
}
