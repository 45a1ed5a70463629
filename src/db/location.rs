//! What `--db` names. A location displays without its password, and no error here repeats the text it was given.

use std::{fmt, path::PathBuf, sync::Arc};

use super::{Driver, Result, postgres, sqlite};

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Arc<postgres::Server>),
}

impl Location {
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        const FORMS: &str = "use a file's path or postgres://USER:PASSWORD@HOST/DATABASE";
        match text.trim().split_once("://") {
            Some(("postgres" | "postgresql", rest)) => Ok(Self::Postgres(Arc::new(postgres::Server::parse(rest)?))),
            Some(("http" | "https", _)) => Err("that is a daemon's address, which goes in --url".into()),
            Some(_) => Err(format!(
                "that kind of URL is not a database that playlog knows; {FORMS}"
            )),
            None if text.is_empty() => Err(format!("it is empty; {FORMS}")),
            None if ["host=", "dbname=", "password=", "postgres:", "postgresql:"]
                .iter()
                .any(|part| text.contains(part)) =>
            {
                Err(format!("that looks like connection settings; {FORMS}"))
            }
            // An absolute path keeps SQLite from reading ":memory:" or "file:…" as anything but a file's name.
            None => std::path::absolute(text)
                .map(Self::Sqlite)
                .map_err(|error| error.to_string()),
        }
    }

    /// Whether this names an SQLite file that nothing has made yet.
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Sqlite(path) if !path.exists())
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(sqlite::Sqlite::open(path)?),
            Self::Postgres(server) => Box::new(server.connect()?),
        })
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
            let shown = Location::parse(text).map_or_else(|error| error, |location| location.to_string());
            assert!(!shown.contains("hunter2"), "{text} is shown as {shown}");
        }
        let location = Location::parse("postgres://ops:hunter2@db:5433/history?sslmode=require").unwrap();
        assert_eq!(location.to_string(), "postgres://ops@db:5433/history");
    }
}
