//! What `--db` names. A location is displayed without its password, and no error here repeats the text it was given.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use super::driver::Driver;
use super::error::Error;
use super::postgres::{Postgres, Server, UrlError};
use super::sqlite::Sqlite;

const ACCEPTED_FORMS: &str = "use a file's path or postgres://USER:PASSWORD@HOST/DATABASE";

/// Text with one of these is not taken for a path, because it would become a file's name, password and all.
const SIGNS_OF_CONNECTION_SETTINGS: [&str; 5] = ["host=", "dbname=", "password=", "postgres:", "postgresql:"];

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Arc<Server>),
}

#[derive(Debug, thiserror::Error)]
pub enum LocationError {
    #[error("it is empty; {ACCEPTED_FORMS}")]
    Empty,
    #[error("that is a daemon's address, which goes in --url")]
    DaemonUrl,
    #[error("that kind of URL is not a database that playlog knows; {ACCEPTED_FORMS}")]
    UnknownScheme,
    #[error("that looks like connection settings; {ACCEPTED_FORMS}")]
    ConnectionSettings,
    #[error(transparent)]
    PostgresUrl(#[from] UrlError),
    #[error(transparent)]
    Path(#[from] io::Error),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self, LocationError> {
        match text.trim().split_once("://") {
            Some(("postgres" | "postgresql", address)) => Ok(Self::Postgres(Arc::new(Server::parse(address)?))),
            Some(("http" | "https", _)) => Err(LocationError::DaemonUrl),
            Some(_) => Err(LocationError::UnknownScheme),
            None => Self::parse_path(text),
        }
    }

    fn parse_path(text: &str) -> Result<Self, LocationError> {
        if text.is_empty() {
            return Err(LocationError::Empty);
        }
        if SIGNS_OF_CONNECTION_SETTINGS.iter().any(|sign| text.contains(sign)) {
            return Err(LocationError::ConnectionSettings);
        }
        // An absolute path keeps SQLite from reading ":memory:" or "file:…" as anything but a file's name.
        Ok(Self::Sqlite(std::path::absolute(text)?))
    }

    /// Whether this names an SQLite file that nothing has made yet.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Sqlite(path) if !path.exists())
    }

    /// Opens a connection for a playlog whose newest schema is `known_version`.
    pub(super) fn connect(&self, known_version: i64) -> Result<Box<dyn Driver>, Error> {
        match self {
            Self::Sqlite(path) => Ok(Box::new(Sqlite::open(path)?)),
            Self::Postgres(server) => Ok(Box::new(Postgres::connect(server, known_version)?)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(out),
            Self::Postgres(server) => server.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown_however_it_is_mistyped() {
        for text in [
            "postgres://ops:hunter2@db:5433/history",
            "postgresql://db/history?user=ops&password=hunter2",
            "postgres://ops:a@hunter2@db/history",
            "postgres://ops:a/hunter2@db/history",
            "postgres://ops:a?hunter2@db/history",
            "postgres://ops:hunter2/history",
            "postgres://ops@db/history?password=a&hunter2",
            "postgres://ops@db/history?password=a&hunter2=b",
            "postgres:/ops:hunter2@db/history",
            "postgress://ops:hunter2@db/history",
            "host=db password=hunter2",
        ] {
            let shown = Location::parse(text).map_or_else(|error| error.to_string(), |location| location.to_string());
            assert!(!shown.contains("hunter2"), "{text} is shown as {shown}");
        }
        let location = Location::parse("postgres://ops:hunter2@db:5433/history?sslmode=require").unwrap();
        assert_eq!(location.to_string(), "postgres://ops@db:5433/history");
    }
}
