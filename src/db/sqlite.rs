//! The SQLite driver. A write transaction holds the whole file, so the finer locks are no-ops.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::schema::{Dialect, SearchDialect};
use super::{Access, Chore, Driver, Error, Lock, Result, Row, Value};

/// How long to wait for another process's write. Those are all short.
const BUSY_WAIT: Duration = Duration::from_secs(20);

const PAGES_PER_STEP: usize = 1024;

const DIALECT: Dialect = Dialect {
    words: &[
        ("{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
        ("{text}", "TEXT"),
        ("{blob}", "BLOB"),
        ("{clustered}", "WITHOUT ROWID"),
        ("{time:", "strftime('%Y-%m-%dT%H:%M:%fZ', 0.001 * "),
        (":time}", ", 'unixepoch')"),
        (
            "{search_index}",
            "CREATE VIRTUAL TABLE search_index \
             USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii)",
        ),
    ],
    has_version_table: "SELECT count(*) FROM sqlite_schema WHERE name = 'playlog_schema'",
    obstacle: "SELECT 'it holds another program''s tables; to read an ARA database, use playlog import' \
               FROM sqlite_schema LIMIT 1",
    numbers: "SELECT value FROM json_each('[' || {} || ']')",
    index_hint: |index| format!("INDEXED BY {index}"),
    search: SearchDialect {
        has_terms: "search_index MATCH ?1",
        quote: '"',
        prefix_mark: "*",
        and: " AND ",
    },
};

pub struct Sqlite {
    connection: Connection,
    is_configured: bool,
}

/// Opens another program's SQLite file, read-only.
pub fn open_foreign(path: &Path) -> Result<Box<dyn Driver>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(BUSY_WAIT)?;
    Ok(Box::new(Sqlite {
        connection,
        is_configured: true,
    }))
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        create_private(path).map_err(|error| Error::Failed(format!("cannot create the file: {error}")))?;
        let connection = Connection::open_with_flags(
            path,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        // Otherwise a statement with a LIMIT or LIKE is compiled again for each new value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_timeout(BUSY_WAIT)?;
        connection.set_prepared_statement_cache_capacity(128);
        Ok(Self {
            connection,
            is_configured: false,
        })
    }

    fn plan(&self, sql: &str, parameters: &[Value]) -> rusqlite::Result<String> {
        let mut statement = self.connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
        let steps = statement.query_map(params_from_iter(parameters), |row| row.get::<_, String>("detail"))?;
        Ok(steps.collect::<rusqlite::Result<Vec<_>>>()?.join("; "))
    }

    /// These settings write to the file, so they wait until it is known to be ours.
    fn configure(&mut self) -> Result<()> {
        // FULL, because an acknowledgement must survive a power cut. Commits keep rewriting the same index pages, so
        // rarer checkpoints write less.
        let settings = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                        PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 20000000";
        let started = Instant::now();
        // Switching to WAL ignores the busy timeout when two processes try at once.
        while let Err(error) = self.connection.execute_batch(settings) {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > BUSY_WAIT {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        self.is_configured = true;
        Ok(())
    }
}

/// SQLite gives its WAL the permissions of the main file.
fn create_private(path: &Path) -> std::io::Result<()> {
    // Closing any descriptor of an open database would drop this process's locks on it, so an existing file is left alone.
    static CREATING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _alone = CREATING.lock();
    if path.exists() {
        return Ok(());
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path.parent().unwrap_or(path))?;
    OpenOptions::new()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map(drop)
}

impl Driver for Sqlite {
    fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64> {
        Ok(self
            .connection
            .prepare_cached(sql)?
            .execute(params_from_iter(parameters))? as u64)
    }

    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        tracing::trace!(plan = self.plan(sql, parameters).unwrap_or_default(), sql);
        let mut statement = self.connection.prepare_cached(sql)?;
        let width = statement.column_count();
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            Ok(Row::new(
                (0..width).map(|column| row.get_ref_unwrap(column).into()).collect(),
            ))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn insert_all(&mut self, table: &str, columns: &str, values: &[Value]) -> Result<()> {
        (self as &mut dyn Driver).insert_in_statements(table, columns, "", values)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        if access == Access::Read {
            return self.script("BEGIN");
        }
        if !self.is_configured {
            self.configure()?;
        }
        self.script("BEGIN IMMEDIATE")
    }

    fn lock(&mut self, _: &[Lock]) -> Result<()> {
        Ok(())
    }

    fn take_upkeep_turn(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn now(&mut self) -> Result<i64> {
        Ok(jiff::Timestamp::now().as_millisecond())
    }

    fn do_chore(&mut self, chore: Chore) -> Result<bool> {
        let db: &mut dyn Driver = self;
        match chore {
            // Each row that the pragma yields is one page given back. The file shrinks at a checkpoint.
            Chore::ReleaseSpace
                if db
                    .query(&format!("PRAGMA incremental_vacuum({PAGES_PER_STEP})"), &[])?
                    .len()
                    == PAGES_PER_STEP =>
            {
                return Ok(true);
            }
            Chore::ReleaseSpace => drop(db.query("PRAGMA wal_checkpoint(PASSIVE)", &[])?),
            Chore::Scrub => {
                // Until its segments are merged, the search index only marks a deleted row's terms.
                db.script("INSERT INTO search_index (search_index) VALUES ('optimize'); VACUUM")?;
                if db.value("PRAGMA wal_checkpoint(TRUNCATE)", &[])? {
                    return Err(Error::Unavailable(
                        "another program is in the middle of reading it".into(),
                    ));
                }
            }
            Chore::BackUp(path) => drop(db.execute("VACUUM INTO ?1", &[Value::Text(path.display().to_string())])?),
        }
        Ok(false)
    }

    fn is_alive(&mut self) -> bool {
        self.connection.is_autocommit()
    }

    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }
}

impl ToSql for Value {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Int(number),
            ValueRef::Real(number) => Self::Text(number.to_string()),
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text).into_owned()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use ErrorCode::{DatabaseBusy, DatabaseLocked, DiskFull, OutOfMemory, SystemIoFailure};
        match error.sqlite_error_code() {
            Some(DatabaseBusy | DatabaseLocked | DiskFull | OutOfMemory | SystemIoFailure) => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}
