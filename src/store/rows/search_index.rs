//! The row of the full-text index.
//!
//! A text is what one result said: its task's name, its message and its output. Results of a task that said the same
//! share one text, which has the number of the first of them.

use super::columns::RunKey;
use crate::db::{FromValue, Result, Table, Value, stored_row};

/// A text is shared only by results whose numbers are less than this far past its own, so a search that has found a text
/// knows in which range its results lie.
pub const MAX_TEXT_DISTANCE: u32 = 1024;

/// The number of the text of the error that aborted a run. Results are numbered from 1, so none has it.
pub const RUN_ERROR_TEXT: u32 = 0;

stored_row! {
    pub struct SearchRow {
        pub id as "rowid": TextId,
        /// The text's distinct words, with spaces between them.
        pub terms: String,
    }
}

impl Table for SearchRow {
    const NAME: &str = "search_index";
}

/// It is stored as one number, with the run's key in the upper 32 bits, so that a run's texts lie together.
#[derive(Clone, Copy)]
pub struct TextId {
    pub run_key: RunKey,
    pub number: u32,
}

impl TextId {
    /// The run's key, as an SQL expression over a row of the index.
    pub const RUN_KEY_SQL: &str = "(rowid >> 32)";

    pub fn lowest_of(run_key: RunKey) -> Self {
        Self { run_key, number: 0 }
    }

    pub fn highest_of(run_key: RunKey) -> Self {
        Self {
            run_key,
            number: u32::MAX,
        }
    }
}

impl From<TextId> for Value {
    fn from(id: TextId) -> Self {
        Self::Int((id.run_key.0 << 32) | i64::from(id.number))
    }
}

impl FromValue for TextId {
    fn from_value(value: Value) -> Result<Self> {
        let rowid = i64::from_value(value)?;
        Ok(Self {
            run_key: RunKey(rowid >> 32),
            number: rowid as u32,
        })
    }
}
