//! The ways in which an import can fail. Each message includes its cause, since users see only the message.

use std::io;

use super::packing::Packing;
use crate::db;
use crate::event_io::ReadError;

/// `E` is the error of the sink that takes the runs.
#[derive(Debug, thiserror::Error)]
pub enum Error<E> {
    #[error("cannot read it to the end: {0}")]
    Read(#[from] io::Error),
    #[error("{0}")]
    Invalid(InvalidInput),
    #[error("{0}")]
    Unopened(Packing),
    #[error("{0}")]
    Sink(E),
}

/// The input's format was recognised, but its content breaks that format's rules.
#[derive(Debug, thiserror::Error)]
pub enum InvalidInput {
    #[error(transparent)]
    Event(ReadError),
    #[error("{0}; the rest of that run was left out")]
    DamagedJournal(String),
    #[error("line {line}: a run must begin with a run_start that has seq 1 and a uuid")]
    MissingRunStart { line: u64 },
    #[error("cannot read it as an ARA 1.x database: {0}")]
    Ara(#[source] AraError),
    #[error("it is a zip archive that is cut short or damaged ({0}). Fetch it again")]
    DamagedZip(#[source] zip::result::ZipError),
    #[error(
        "it is a zip archive whose list of files is missing or over {max_mib} MiB. Unpack it, and import the folder"
    )]
    LongZipList { max_mib: u64 },
    #[error("not all of the files in this zip archive could be read: {0}")]
    ZipMembers(String),
}

#[derive(Debug, thiserror::Error)]
pub enum AraError {
    #[error(transparent)]
    Database(#[from] db::Error),
    #[error("a compressed value is damaged: {0}")]
    DamagedValue(#[source] io::Error),
    #[error("a result names the host {0}, which it does not have")]
    MissingHost(i64),
}

impl<E> From<ReadError> for Error<E> {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Io(error) => Self::Read(error),
            other => Self::Invalid(InvalidInput::Event(other)),
        }
    }
}

impl<E> From<AraError> for Error<E> {
    fn from(error: AraError) -> Self {
        Self::Invalid(InvalidInput::Ara(error))
    }
}
