//! What an imported run's source held that looks like results, and was not understood.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits::{MAX_MESSAGE_BYTES, shorten};

/// The lines that look like results or recap rows, and were not understood. The run lacks what they said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnreadResults {
    pub count: u64,
    /// The number of the first such line in its file, or 0 if the source has no lines.
    pub first_line: u64,
    pub first_text: String,
    /// Whether any of them may tell of a failure. If so, the run is never `succeeded` and its recap never `matches`.
    pub may_hide_failure: bool,
}

impl UnreadResults {
    pub fn within_limits(mut self) -> Self {
        self.first_text = shorten(&self.first_text, MAX_MESSAGE_BYTES);
        self
    }
}
