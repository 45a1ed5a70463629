//! The variables that a run recorded, as `record_vars` asked.

use std::collections::BTreeMap;

use serde_json::Value;

use super::limits::{MAX_NAME_BYTES, MAX_TITLE_BYTES, cut_name};

/// They are part of the run's own row, so they are kept few and short.
pub const MAX_VARIABLES: usize = 50;

pub type Variables = BTreeMap<String, Value>;

/// Cuts what is past the limits, because refusing it would lose the recording of the whole run.
pub fn cut_variables(variables: &mut Variables) {
    for (mut name, mut value) in std::mem::take(variables).into_iter().take(MAX_VARIABLES) {
        cut_name(&mut name, MAX_NAME_BYTES);
        let mut text = match &value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        if text.len() > MAX_TITLE_BYTES {
            cut_name(&mut text, MAX_TITLE_BYTES);
            value = text.into();
        }
        variables.insert(name, value);
    }
}
