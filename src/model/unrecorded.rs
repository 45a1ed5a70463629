//! The files that a run used and did not record. A comparison names them, because it cannot tell whether they changed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits::{MAX_NAME_BYTES, shorten};

/// The list is part of the run's own row, so it is kept short.
const MAX_UNRECORDED_FILES: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnrecordedFiles {
    /// The first 50.
    pub items: Vec<UnrecordedFile>,
    /// How many more there were.
    #[serde(default)]
    #[schema(required)]
    pub omitted: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UnrecordedFile {
    /// For `no_log` and `computed_name`, this is the file or the task that used it.
    pub path: String,
    /// A word such as `vaulted`, `no_log` or `too_large`. A later callback may send others.
    pub reason: String,
}

impl UnrecordedFiles {
    /// Cuts what is past the limits, because refusing it would lose the recording of the whole run.
    pub fn within_limits(mut self) -> Self {
        let excess = self.items.len().saturating_sub(MAX_UNRECORDED_FILES);
        self.omitted = self.omitted.saturating_add(excess);
        self.items.truncate(MAX_UNRECORDED_FILES);
        for file in &mut self.items {
            file.path = shorten(&file.path, MAX_NAME_BYTES);
            file.reason = shorten(&file.reason, MAX_NAME_BYTES);
        }
        self
    }
}
