//! The top level of a payload. Its message, its search text and its subjects are all read from one parse of it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Gives `None` if the JSON is not an object.
pub fn members_of(json: &RawValue) -> Option<Members<'_>> {
    serde_json::from_str(json.get()).ok()
}
