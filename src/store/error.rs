//! The store's errors. They can be cloned, because one failed commit is the answer to every batch in it.

use std::io;
use std::sync::Arc;

use uuid::Uuid;

use crate::db;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::query::page::BadCursor;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Database(#[from] db::Error),
    /// No such run was ever stored.
    #[error("{}", describe_missing_run(*.0))]
    NoSuchRun(RunRef),
    /// Only the run's tombstone is left.
    #[error("run {0} was deleted earlier")]
    Deleted(RunRef),
    /// A callback sent events of a run that was deleted, and should stop sending them.
    #[error("run {0} was deleted")]
    BatchForDeletedRun(Uuid),
    #[error("run {run} has no result {number}")]
    NoSuchResult { run: RunId, number: u32 },
    #[error("run {run} has no file {number}")]
    NoSuchFile { run: RunId, number: u32 },
    #[error("no run has a host named {0:?}")]
    NoSuchHost(String),
    #[error("no token in use is named {0:?}")]
    NoSuchToken(String),
    #[error("a token is already named {0:?}; revoke it first")]
    TokenNameTaken(String),
    /// A callback sent events of a run that its token may not see.
    #[error(
        "this token's team has no run {0}, and cannot record one under that uuid; add its journal with `playlog import`"
    )]
    BatchForUnseenRun(Uuid),
    #[error("only an admin with no team may move a run")]
    MoveByTeam,
    #[error("run {0} is still being recorded by its team; move it when it has ended")]
    MoveWhileRunning(RunId),
    #[error("no open failure has the id {0:?}")]
    NoSuchFailure(String),
    /// Events are missing between the last stored one, `acked`, and the batch.
    #[error("the batch starts past the next event; send again from seq {}", u64::from(*acked) + 1)]
    Gap { acked: u32 },
    #[error("line {line}: {reason}")]
    BadEvent { line: u64, reason: EventOrderError },
    #[error("the database is not available: the import stalled for so long that it was swept away")]
    ImportPurged,
    #[error("{}", BadCursor)]
    BadCursor,
    /// A replayed run could not be written out.
    #[error(transparent)]
    Io(Arc<io::Error>),
}

/// Why a well-formed event does not fit the events before it.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum EventOrderError {
    #[error("the events do not start at seq 1")]
    MissingStart,
    #[error("run_start may only be a run's first event")]
    LateStart,
    #[error("there is no play {0} yet")]
    NoSuchPlay(u32),
    #[error("there is no task {0} yet")]
    NoSuchTask(u32),
    #[error("there is no result {0} yet")]
    NoSuchResult(u32),
}

fn describe_missing_run(run: RunRef) -> String {
    match run {
        RunRef::Last => "there are no runs yet".to_owned(),
        named => format!("there is no run {named}"),
    }
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(error) => error.is_transient(),
            Self::ImportPurged => true,
            _ => false,
        }
    }

    pub(super) fn is_disk_full(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_disk_full())
    }
}

impl From<BadCursor> for Error {
    fn from(_: BadCursor) -> Self {
        Self::BadCursor
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}
