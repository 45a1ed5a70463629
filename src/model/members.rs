//! The top level of a payload. Its message, its search text and its subjects are all read from one parse of it.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub type Members<'a> = BTreeMap<MemberName<'a>, &'a RawValue>;

/// Serde borrows text for a field that asks for it, and would copy a key that is a bare `Cow`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

impl MemberName<'_> {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for MemberName<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Gives `None` if the JSON is not an object.
pub fn members_of(json: &RawValue) -> Option<Members<'_>> {
    serde_json::from_str(json.get()).ok()
}
