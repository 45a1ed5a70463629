//! The ways in which taking runs into the store can fail.

use std::io;

use crate::event_io::ReadError;
use crate::store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A run's events could not be read back from their temporary file.
    #[error(transparent)]
    Events(#[from] ReadError),
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The thread that reads a file has found a run, but the thread that stores runs has already given up.
    #[error("storing has stopped")]
    StoringStopped,
    /// A writer of the queue panicked before it answered.
    #[error("the writer failed; see the daemon's log")]
    WriterFailed,
}

pub type Result<T> = std::result::Result<T, Error>;
