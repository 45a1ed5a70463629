//! Marks the failures that Ansible retried, so that their messages say after how many attempts it gave up.

use serde_json::Value;

use super::payload::to_json;
use crate::model::event::{Json, TaskResult};

/// The callback puts the condition of `until` in this field. No other source shows the condition, so it stays empty.
const UNTIL_FIELD: &str = "playlog_until";

pub fn mark_retried_failures(result: &mut TaskResult) {
    if !result.status.went_wrong() {
        return;
    }
    mark_if_retried(&mut result.payload);
    for item in result.items.iter_mut().filter(|item| item.status.went_wrong()) {
        mark_if_retried(&mut item.payload);
    }
}

fn mark_if_retried(payload: &mut Option<Json>) {
    if let Some(json) = payload
        && json.get().contains("\"attempts\"")
        && let Ok(Value::Object(mut fields)) = serde_json::from_str(json.get())
        && fields.contains_key("attempts")
        && !fields.contains_key("censored")
    {
        fields.insert(UNTIL_FIELD.to_owned(), "".into());
        *json = to_json(&Value::Object(fields));
    }
}
