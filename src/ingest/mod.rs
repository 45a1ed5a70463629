//! The ways into the store: a queue for runs in progress, backfill for files, and stored runs read out again.

mod backfill;
mod copy;
mod queue;
mod rewrite;

pub use backfill::{Backfill, BackfillError, ImportSummary, ImportedRun};
pub use copy::{Copied, copy};
pub use queue::{Queue, QueuePermit};
pub use rewrite::{Rewritten, rewrite};

use crate::event_io::ReadError;
use crate::store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Events(#[from] ReadError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("storing has stopped")]
    StoringStopped,
    #[error("the writer failed; see the daemon's log")]
    WriterFailed,
}

pub type Result<T> = std::result::Result<T, Error>;
