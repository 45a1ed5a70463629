//! What can go wrong in a database, and whether trying again may help.
//!
//! Each message includes its cause. Errors can be cloned, because one failed commit is the answer to many requests.

use std::error::Error as StdError;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use postgres::error::SqlState;
use rustls::CertificateError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The database is away, busy or full, so the same request may succeed later.
    #[error("the database is not available: {0}")]
    Unavailable(Outage),
    #[error("{0}")]
    Driver(DriverError),
    #[error("cannot create the file: {0}")]
    CannotCreate(Arc<io::Error>),
    /// The database is not one in which playlog's tables can be created, for this reason.
    #[error("{0}")]
    Unsuitable(&'static str),
    #[error(
        "the database was written by a newer playlog (schema {found}; this one knows up to {known}) and is left \
         untouched; upgrade playlog to use it"
    )]
    NewerSchema { found: i64, known: i64 },
    #[error(
        "it has schema {found} and this playlog needs {needed}, but it seems to be in use by an older daemon, which \
         migrating would lock out. Ask that daemon with --url, or upgrade and restart it, or run `playlog migrate` to \
         migrate all the same"
    )]
    InUseByOlderDaemon { found: i64, needed: i64 },
    #[error(
        "the server wants a password; give it in the URL, in PGPASSWORD or in {} ({reason})",
        file.display()
    )]
    NoPassword { file: PathBuf, reason: String },
    #[error("the database went away while it committed a deletion, which may or may not have been done: {0}")]
    UnconfirmedDeletion(Outage),
    #[error("for PostgreSQL use pg_dump, or `playlog copy` into a file")]
    NoBackupOfPostgres,
    #[error("the database holds something else where {expected} should be")]
    WrongType { expected: &'static str },
    #[error("a query gave no column {0}")]
    MissingColumn(&'static str),
    #[error("the database holds a value that playlog did not write: {0}")]
    Damaged(Arc<dyn StdError + Send + Sync>),
}

impl Error {
    pub fn damaged(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::Damaged(cause.into().into())
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_))
    }

    /// Whether SQLite may have failed for lack of space.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Unavailable(Outage::NoRoom(_)))
    }
}

/// Why a database is not available.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Outage {
    #[error("{0}")]
    Driver(DriverError),
    #[error("it cannot be written ({0}); if its disk is full, make room with `playlog delete` or `playlog prune`")]
    NoRoom(Arc<dyn StdError + Send + Sync>),
    #[error("the connection was lost")]
    ConnectionLost,
    #[error("timed out waiting for connection")]
    AllConnectionsBusy,
    /// The database took connections when this process started, and now refuses them.
    #[error("timed out waiting for connection: {0}")]
    CannotReconnect(Box<Error>),
    #[error("no server that answers is of the kind that target_session_attrs asks for")]
    NoServerInRole,
    #[error("another program is in the middle of reading it")]
    CheckpointBlocked,
}

#[derive(Clone, Debug)]
pub enum DriverError {
    Sqlite(Arc<rusqlite::Error>),
    Postgres(Arc<postgres::Error>),
}

impl fmt::Display for DriverError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let error = match self {
            Self::Sqlite(error) => return error.fmt(out),
            Self::Postgres(error) => error,
        };
        match (error.as_db_error(), error.source()) {
            (Some(from_server), _) => out.write_str(from_server.message())?,
            (None, Some(cause)) => write!(out, "{error}: {cause}")?,
            (None, None) => error.fmt(out)?,
        }
        match advice_on(error) {
            Some(advice) => write!(out, "; {advice}"),
            None => Ok(()),
        }
    }
}

/// What to change, for the faults in setting up a connection to PostgreSQL that waiting does not cure.
fn advice_on(error: &postgres::Error) -> Option<&'static str> {
    if let Some(from_server) = error.as_db_error() {
        // PgBouncer gives this code to all its errors, those that pass and those that stay.
        if *from_server.code() != SqlState::PROTOCOL_VIOLATION {
            return None;
        }
        return advice_on_pooler(from_server.message());
    }
    let cause = error.source()?.downcast_ref::<io::Error>()?.get_ref()?;
    match cause.downcast_ref()? {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            Some("give the certificate of the authority that signed the server's as sslrootcert=FILE")
        }
        rustls::Error::InvalidCertificate(CertificateError::NotValidForName) => {
            Some("call the server by the name in its certificate, with hostaddr=ADDRESS if that name leads elsewhere")
        }
        _ => None,
    }
}

fn advice_on_pooler(message: &str) -> Option<&'static str> {
    if message.contains("unsupported startup parameter") {
        Some("leave out options and PGOPTIONS, and use ALTER ROLE … SET instead")
    } else if message.contains("no such database") {
        Some("add it to the pooler's [databases]")
    } else if message.contains("authentication failed") {
        Some("check the user and the password that the pooler knows")
    } else {
        None
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseBusy, DatabaseLocked, OutOfMemory, SystemIoFailure};

        if may_be_for_lack_of_space(&error) {
            return Self::Unavailable(Outage::NoRoom(Arc::new(error)));
        }
        let code = error.sqlite_error_code();
        let cause = DriverError::Sqlite(Arc::new(error));
        match code {
            Some(DatabaseBusy | DatabaseLocked | OutOfMemory | SystemIoFailure) => {
                Self::Unavailable(Outage::Driver(cause))
            }
            _ => Self::Driver(cause),
        }
    }
}

/// SQLite reports a quota, a limit on a file's size and a WAL index that cannot grow as faults of the disk.
fn may_be_for_lack_of_space(error: &rusqlite::Error) -> bool {
    use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE, SQLITE_IOERR_WRITE};

    let code = error.sqlite_error().map(|error| error.extended_code.get());
    matches!(code, Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE | SQLITE_IOERR_WRITE))
}

/// The PostgreSQL error codes, or their first two characters, after which a request may be tried again.
const TRANSIENT_POSTGRES_CODES: [&str; 7] = [
    "08",    // The connection failed.
    "25006", // The server is a standby, which takes no writes.
    "25P03", // A transaction was idle for too long.
    "40",    // A transaction was rolled back, as after a deadlock.
    "53",    // The server is out of disk, memory or connections.
    "55P03", // A lock was not granted in time.
    "57",    // The server is starting or shutting down, or the query was cancelled.
];

fn is_transient_postgres_error(error: &postgres::Error) -> bool {
    if advice_on(error).is_some() {
        return false;
    }
    if let Some(state) = error.code() {
        return TRANSIENT_POSTGRES_CODES
            .iter()
            .any(|code| state.code().starts_with(code));
    }
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        // rustls reports a refused certificate as invalid data, and waiting will not change that.
        Some(cause) => cause.kind() != io::ErrorKind::InvalidData,
        None => error.is_closed(),
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        let is_transient = is_transient_postgres_error(&error);
        let cause = DriverError::Postgres(Arc::new(error));
        if is_transient {
            Self::Unavailable(Outage::Driver(cause))
        } else {
            Self::Driver(cause)
        }
    }
}
