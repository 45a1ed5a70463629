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

use foldhash::HashMap;
use uuid::Uuid;

pub use admit::{Admission, Admitted};
pub use batch::Batch;
pub use identity::{Claim, Identity};
pub use live::Delivery;
pub use outbox::Letter;
pub use outline::{Mark, Outline, TaskOutline};
pub use runs::Renaming;
pub use series::ENDED;

use crate::db::{self, Access, Chore, Database, Driver, Lock, Transaction};
pub use crate::db::{CONNECTIONS, Location};
use crate::model::event::TaskKind;
use crate::model::event_lines::ReadError;
use crate::model::objects::RunRef;
use crate::model::page::BadCursor;
use crate::model::webhook::Webhook;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Database(#[from] db::Error),
    #[error("{}", match .0 { RunRef::Last => "there are no runs yet".into(), run => format!("there is no run {run}") })]
    NoSuchRun(RunRef),
    #[error("{0}")]
    NotFound(String),
    #[error("run {0} was deleted")]
    Deleted(RunRef),
    #[error("the batch starts past the next event; send again from seq {}", u64::from(*acked) + 1)]
    Gap { acked: u32 },
    #[error("line {line}: {reason}")]
    BadEvent { line: u64, reason: String },
    #[error("{0}")]
    NothingToCompare(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    NewerFormat(String),
    #[error("{}", BadCursor)]
    BadCursor,
    #[error("{0}")]
    Io(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_passing(&self) -> bool {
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
        Self::Io(error.to_string())
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Malformed { line, reason } => Self::BadEvent { line, reason },
            ReadError::TooLong { .. } => Self::TooLarge(error.to_string()),
            ReadError::NewerFormat(_) => Self::NewerFormat(error.to_string()),
            ReadError::Io(error) => error.into(),
        }
    }
}

pub struct Store {
    database: Database,
    webhooks: Vec<Webhook>,
}

/// One unchanging view of the history.
pub struct Reader<'a> {
    db: Transaction<'a>,
    known_kinds: HashMap<i64, Rc<TaskKind>>,
}

impl Store {
    /// Connects only when first used.
    pub fn new(location: Location) -> Self {
        Self { database: Database::new(location), webhooks: Vec::new() }
    }

    /// From now on, recorded runs that end leave news for these.
    pub fn with_webhooks(self, webhooks: Vec<Webhook>) -> Self {
        Self { webhooks, ..self }
    }

    pub fn webhooks(&self) -> &[Webhook] {
        &self.webhooks
    }

    pub fn location(&self) -> &Location {
        self.database.location()
    }

    pub fn parallel_writers(&self) -> usize {
        self.database.parallel_writers()
    }

    /// Creates or migrates the database if that is still to do.
    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(Reader { db: self.database.begin(Access::Read)?, known_kinds: HashMap::default() })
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
