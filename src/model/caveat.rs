//! What an answer could not know.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A reason why an answer may not be the whole truth.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Caveat {
    /// A word for programs, such as `retention` or `no_facts`. More may be added.
    pub reason: String,
    /// The same as a sentence.
    pub explanation: String,
}

impl Caveat {
    pub fn new(reason: &str, explanation: impl Into<String>) -> Self {
        Self {
            reason: reason.to_owned(),
            explanation: explanation.into(),
        }
    }
}
