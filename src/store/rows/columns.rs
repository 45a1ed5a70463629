//! How the model's types are kept in columns, and the store's own keys.

use uuid::Uuid;

use crate::db::{Error, FromValue, ReadField, Result, Row, Value, WriteField};
use crate::model::access::{AuditAction, Team, WhoKind};
use crate::model::event::Json;
use crate::model::id::{RunId, WebhookId};
use crate::model::recap::{Counts, Difference, Recap};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{
    Ending, HostOutcome, MentionKind, RecapCheck, RunStatus, Scope, Source, Status, SubjectKind, TimeSource,
    Vocabulary, WebhookEvent,
};
use crate::model::time::Time;

/// The key of one stored version of a run, by which all its parts refer to it. Users never see it. When an import
/// replaces a run, the new version gets a new key and keeps the [`RunId`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey(pub i64);

/// A digest of a task kind, which is the key of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KindId(pub i64);

/// Implements the conversions of types that wrap an `i64`.
macro_rules! stored_as_number {
    ($($name:ty),+) => {$(
        impl From<$name> for Value {
            fn from(id: $name) -> Self {
                id.0.into()
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                i64::from_value(value).map(Self)
            }
        }
    )+};
}

stored_as_number!(RunId, RunKey, KindId, WebhookId);

/// Implements the conversions of enums that are stored as the words that users see.
macro_rules! stored_as_word {
    ($($name:ty),+) => {$(
        impl From<$name> for Value {
            fn from(choice: $name) -> Self {
                choice.word().into()
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                let word = String::from_value(value)?;
                Self::parse(&word).map_err(Error::damaged)
            }
        }
    )+};
}

stored_as_word!(
    RunStatus,
    RecapCheck,
    Source,
    TimeSource,
    Ending,
    WebhookEvent,
    SubjectKind,
    HostOutcome,
    MentionKind,
    WhoKind,
    AuditAction
);

/// Implements the conversions of types that are stored as JSON text.
macro_rules! stored_as_json {
    ($($name:ty),+) => {$(
        impl From<$name> for Value {
            fn from(data: $name) -> Self {
                serde_json::to_string(&data).expect("the model's maps have text as keys").into()
            }
        }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                let text = String::from_value(value)?;
                serde_json::from_str(&text).map_err(Error::damaged)
            }
        }
    )+};
}
pub(super) use stored_as_json;

stored_as_json!(
    RunMetadata,
    Recap,
    Vec<Difference>,
    Vec<Scope>,
    Vec<String>,
    Json,
    serde_json::Value
);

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
        String::from_value(value)?.parse().map_err(Error::damaged)
    }
}

impl From<Team> for Value {
    fn from(team: Team) -> Self {
        team.as_str().into()
    }
}

impl FromValue for Team {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value)?.parse().map_err(Error::damaged)
    }
}

impl From<Status> for Value {
    fn from(status: Status) -> Self {
        status.code().into()
    }
}

impl FromValue for Status {
    fn from_value(value: Value) -> Result<Self> {
        let code = i64::from_value(value)?;
        Self::from_code(code).ok_or_else(|| Error::damaged(format!("status {code}")))
    }
}

/// The condition that a run is in progress. The status is in the text, because a parameter would keep the partial index
/// `runs_running` from being used.
pub fn is_running(status_column: &str) -> String {
    format!("{status_column} = '{}'", RunStatus::Running)
}

/// As [`is_running`], for the partial index `runs_not_succeeded`.
pub fn has_not_succeeded(status_column: &str) -> String {
    format!("{status_column} <> '{}'", RunStatus::Succeeded)
}

/// The column in which runs, tasks and hosts count their results of this status.
pub fn count_column(status: Status) -> &'static str {
    match status {
        Status::Ok => "n_ok",
        Status::Changed => "n_changed",
        Status::Skipped => "n_skipped",
        Status::Failed => "n_failed",
        Status::Unreachable => "n_unreachable",
        Status::Ignored => "n_ignored",
        Status::Rescued => "n_rescued",
    }
}

/// A field of this type stands for a column for each status.
impl ReadField for Counts {
    fn read_field(row: &mut Row, _: &'static str) -> Result<Self> {
        let mut counts = Self::default();
        for &status in Status::ALL {
            *counts.get_mut(status) = i64::read_field(row, count_column(status))?;
        }
        Ok(counts)
    }

    fn add_column_names(_: &'static str, names: &mut Vec<&'static str>) {
        names.extend(Status::ALL.iter().copied().map(count_column));
    }
}

impl WriteField for Counts {
    fn write_field(self, values: &mut Vec<Value>) {
        for &status in Status::ALL {
            values.push(self.get(status).into());
        }
    }
}
