//! All SQL, each query written once for both databases.
//!
//! Writing: a [`Batch`] is prepared outside any transaction, then `append` applies it. `live` does that for a
//! callback's batches and `admit` for whole imported runs. Reading: a file per resource, each a method of [`Reader`].

mod admit;
mod append;
mod attachments;
mod batch;
mod blocks;
mod columns;
mod conditions;
mod hosts;
mod identity;
mod live;
mod outbox;
mod outline;
mod remove;
mod replay;
mod results;
mod retention;
mod rollups;
mod run_row;
mod runs;
mod search;
mod series;
mod shared;
mod tasks;
mod tokens;
mod walk;

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

pub use admit::{ImportContext, ImportResult};
pub use batch::Batch;
pub use identity::{Claim, Identity};
pub use live::LiveBatch;
pub use outbox::{Outbox, RunEndListener, WebhookDelivery};
pub use outline::{Outline, ResultOutline, TaskOutline};
pub use runs::{NameEdit, RunEdit};
pub use series::ENDED;

use crate::db::{self, Access, Chore, Database, Driver, Lock, Transaction};
pub use crate::db::{CONNECTIONS, Location};
use crate::model::event::TaskKind;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::query::page::BadCursor;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Database(#[from] db::Error),
    #[error("{}", match .0 { RunRef::Last => "there are no runs yet".into(), run => format!("there is no run {run}") })]
    NoSuchRun(RunRef),
    #[error("run {0} was deleted")]
    Deleted(RunRef),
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
    #[error("the batch starts past the next event; send again from seq {}", u64::from(*acked) + 1)]
    Gap { acked: u32 },
    #[error("line {line}: {reason}")]
    BadEvent { line: u64, reason: String },
    #[error("{}", BadCursor)]
    BadCursor,
    /// A replayed run could not be written out.
    #[error(transparent)]
    Io(Arc<std::io::Error>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Database(db::Error::Unavailable(_)))
    }
}

impl From<BadCursor> for Error {
    fn from(_: BadCursor) -> Self {
        Self::BadCursor
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

pub struct Store {
    database: Database,
    listener: Option<Box<dyn RunEndListener>>,
}

/// One unchanging view of the history.
pub struct Reader<'a> {
    db: Transaction<'a>,
    known_kinds: HashMap<i64, Rc<TaskKind>>,
}

impl Store {
    /// Connects only when first used.
    pub fn new(location: Location) -> Self {
        Self {
            database: Database::new(location),
            listener: None,
        }
    }

    pub fn with_run_end_listener(self, listener: impl RunEndListener + 'static) -> Self {
        Self {
            listener: Some(Box::new(listener)),
            ..self
        }
    }

    pub fn location(&self) -> &Location {
        self.database.location()
    }

    pub fn parallel_writers(&self) -> usize {
        self.database.parallel_writers()
    }

    /// Creates or migrates the database if that is still to do.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader {
            db: self.database.begin(Access::Read)?,
            known_kinds: HashMap::default(),
        })
    }

    /// Copies the database as it is at one moment, into an empty file.
    pub fn back_up(&self, path: &std::path::Path) -> Result<()> {
        Ok(self.database.do_chore(Chore::BackUp(path))?)
    }

    fn write<T>(&self, locks: &[Lock], work: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        let mut transaction = self.database.begin(Access::Write)?;
        if !locks.is_empty() {
            transaction.lock(locks)?;
        }
        let done = work(&mut *transaction)?;
        transaction.commit()?;
        Ok(done)
    }
}

/// Whoever changes a run holds this.
fn run_lock(uuid: Uuid) -> Lock {
    Lock::Run(lock_id(uuid.as_bytes()))
}

fn lock_id(bytes: &[u8]) -> i32 {
    xxhash_rust::xxh3::xxh3_64(bytes) as i32
}
