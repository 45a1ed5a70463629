//! How the model's types are kept in columns.

use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::db::{Error, FromValue, Result, Row, Value};
use crate::model::id::RunId;
use crate::model::recap::Counts;
use crate::model::status::{Ending, RecapCheck, RunStatus, Source, Status, TimeSource, Vocabulary, WebhookEvent};
use crate::model::time::Time;

/// In the order of [`Status`].
pub const COUNTS: [&str; 7] = [
    "n_ok",
    "n_changed",
    "n_skipped",
    "n_failed",
    "n_unreachable",
    "n_ignored",
    "n_rescued",
];

/// The counter columns, each between `before` and `after`.
pub fn count_columns(before: &str, after: &str) -> String {
    COUNTS.map(|column| format!("{before}{column}{after}")).join(", ")
}

pub fn count_values(counts: Counts) -> impl Iterator<Item = Value> {
    counts.by_status().map(|(_, count)| count.into())
}

pub fn take_counts(row: &mut Row) -> Result<Counts> {
    let mut counts = Counts::default();
    for &status in Status::ALL {
        *counts.of(status) = row.take()?;
    }
    Ok(counts)
}

pub fn damaged(what: impl std::fmt::Display) -> Error {
    Error::Failed(format!("the database holds a value that playlog did not write: {what}"))
}

/// A value kept as JSON text.
pub struct AsJson<T>(pub T);

impl<T: Serialize> From<AsJson<T>> for Value {
    fn from(AsJson(value): AsJson<T>) -> Self {
        serde_json::to_string(&value)
            .expect("model types have string keys")
            .into()
    }
}

/// Reads a column written through [`AsJson`]. A null column reads as JSON's null.
pub fn take_json<T: DeserializeOwned>(row: &mut Row) -> Result<T> {
    serde_json::from_str(row.take::<Option<String>>()?.as_deref().unwrap_or("null")).map_err(damaged)
}

impl From<Time> for Value {
    fn from(time: Time) -> Self {
        time.millis().into()
    }
}

impl FromValue for Time {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value).map(Self::from_millis)
    }
}

impl From<Uuid> for Value {
    fn from(uuid: Uuid) -> Self {
        uuid.to_string().into()
    }
}

impl FromValue for Uuid {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value)?.parse().map_err(damaged)
    }
}

impl From<Status> for Value {
    fn from(status: Status) -> Self {
        Self::Int(status as i64)
    }
}

impl FromValue for Status {
    fn from_value(value: Value) -> Result<Self> {
        let position = u32::from_value(value)?;
        Self::ALL
            .get(position as usize)
            .copied()
            .ok_or_else(|| damaged(format!("status {position}")))
    }
}

macro_rules! kept_as_word {
    ($($name:ty),+) => {$(
        impl From<$name> for Value {
            fn from(choice: $name) -> Self {
                choice.word().into()
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                Self::from_word(&String::from_value(value)?).map_err(damaged)
            }
        }
    )+};
}

kept_as_word!(RunStatus, RecapCheck, Source, TimeSource, Ending, WebhookEvent);

impl From<RunId> for Value {
    fn from(id: RunId) -> Self {
        id.0.into()
    }
}

impl FromValue for RunId {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value).map(Self)
    }
}
