//! The SQLite driver. A write transaction holds the whole file, so it needs none of the finer locks.

mod reserve;

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::dialect::{Dialect, SearchDialect, Spelling, SuitabilityCheck};
use super::driver::{Access, Driver, Lock, Maintenance, MaintenanceProgress, RowVisitor};
use super::error::{Error, Outage, Result};
use super::insert::OnConflict;
use super::row::{ColumnNames, Row};
use super::value::Value;
pub use reserve::Reserve;

/// How long to wait for another process's write. Those are all short.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);
const BUSY_RETRY_PAUSE: Duration = Duration::from_millis(10);
const MAX_CACHED_STATEMENTS: usize = 128;
const PAGES_RELEASED_PER_STEP: usize = 1024;

/// `synchronous` is FULL because an acknowledgement must survive a power cut. On macOS that also takes `fullfsync`, which
/// other systems ignore. Checkpoints are rarer than by default, because commits keep rewriting the same index pages.
const WRITER_SETTINGS: &str = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 20000000";

const DIALECT: Dialect = Dialect {
    spellings: &[
        Spelling {
            placeholder: "{serial}",
            sql: "INTEGER PRIMARY KEY AUTOINCREMENT",
        },
        Spelling {
            placeholder: "{text}",
            sql: "TEXT",
        },
        Spelling {
            placeholder: "{blob}",
            sql: "BLOB",
        },
        Spelling {
            placeholder: "{only_sqlite}",
            sql: "",
        },
        Spelling {
            placeholder: "{or_replace}",
            sql: "",
        },
        Spelling {
            placeholder: "{clustered}",
            sql: "WITHOUT ROWID",
        },
        Spelling {
            placeholder: "{time:",
            sql: "strftime('%Y-%m-%dT%H:%M:%fZ', 0.001 * ",
        },
        Spelling {
            placeholder: ":time}",
            sql: ", 'unixepoch')",
        },
        Spelling {
            placeholder: "{search_index}",
            sql: "CREATE VIRTUAL TABLE search_index \
                  USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = ascii)",
        },
    ],
    count_tables_named: "SELECT count(*) FROM sqlite_schema WHERE name = ?1",
    suitability_checks: &[SuitabilityCheck {
        test: "SELECT count(*) FROM sqlite_schema",
        reason: "it holds another program's tables; to read an ARA database, use playlog import",
    }],
    // A failed statement ends its transaction anyway, so SQLite need not copy pages in order to undo it alone.
    insert: "INSERT OR FAIL",
    look_up_each: |sql, placeholders, _| format!("{sql} ({placeholders})"),
    select_numbers: |parameter| format!("SELECT value FROM json_each('[' || {parameter} || ']')"),
    index_hint: |index| format!("INDEXED BY {index}"),
    json_field: |object, field| format!("CAST({object} ->> '{field}' AS TEXT)"),
    search: SearchDialect {
        matches: "search_index MATCH ?1",
        quote: '"',
        prefix_mark: "*",
        and: " AND ",
        or: " OR ",
    },
};

pub struct Sqlite {
    connection: Connection,
    /// [`WRITER_SETTINGS`] change the file, so they wait for the first write, when the file is known to be playlog's.
    needs_writer_settings: bool,
    reserve: Reserve,
    /// What the latest transaction was begun for.
    access: Access,
}

/// Opens another program's SQLite file, read-only.
pub fn open_foreign(path: &Path) -> Result<Box<dyn Driver>> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(Box::new(Sqlite {
        connection,
        needs_writer_settings: false,
        reserve: Reserve::of(path),
        access: Access::Read,
    }))
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        create_private_file(path).map_err(|error| Error::CannotCreate(Arc::new(error)))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        // Without this guarantee of stable plans, a statement with a LIMIT or LIKE is compiled again for each value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(MAX_CACHED_STATEMENTS);
        let sqlite = Self {
            connection,
            needs_writer_settings: true,
            reserve: Reserve::of(path),
            access: Access::Read,
        };
        // Even a reader needs room, for the index that the first connection makes of the WAL.
        if sqlite.read_header().is_err_and(|error| error.is_disk_full()) {
            let _loan = sqlite.reserve.lend();
            sqlite.read_header()?;
        }
        Ok(sqlite)
    }

    fn read_header(&self) -> Result<()> {
        Ok(self.connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?)
    }

    /// Inside a transaction, this counts the pages that it has added.
    fn fit_reserve(&mut self) -> Result<()> {
        let page_count: i64 = self.as_driver().fetch_value("PRAGMA page_count", &[])?;
        let page_size: i64 = self.as_driver().fetch_value("PRAGMA page_size", &[])?;
        let data_bytes = (page_count * page_size).unsigned_abs();
        self.reserve.fit_to(data_bytes).map_err(no_room)
    }

    fn check_room(&mut self) -> Result<MaintenanceProgress> {
        self.fit_reserve()?;
        self.reserve.check_room().map_err(no_room)?;
        Ok(MaintenanceProgress::Finished)
    }

    /// Moves the WAL into the database file, and frees its space. Gives false if a reader was in the way.
    fn empty_wal(&mut self) -> Result<bool> {
        let was_blocked: bool = self.as_driver().fetch_value("PRAGMA wal_checkpoint(TRUNCATE)", &[])?;
        Ok(!was_blocked)
    }

    fn as_driver(&mut self) -> &mut dyn Driver {
        self
    }

    fn query_plan(&self, sql: &str, parameters: &[Value]) -> rusqlite::Result<String> {
        let mut statement = self.connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
        let steps = statement.query_map(params_from_iter(parameters), |row| row.get("detail"))?;
        let steps: Vec<String> = steps.collect::<rusqlite::Result<_>>()?;
        Ok(steps.join("; "))
    }

    fn apply_writer_settings(&mut self) -> Result<()> {
        let started = Instant::now();
        // Switching to WAL ignores the busy timeout when two processes try at once.
        while let Err(error) = self.connection.execute_batch(WRITER_SETTINGS) {
            if !is_busy(&error) || started.elapsed() > BUSY_TIMEOUT {
                return Err(error.into());
            }
            std::thread::sleep(BUSY_RETRY_PAUSE);
        }
        self.needs_writer_settings = false;
        Ok(())
    }

    fn release_some_space(&mut self) -> Result<MaintenanceProgress> {
        let mut page_count = PAGES_RELEASED_PER_STEP;
        let released = loop {
            // The pragma gives one row for each page that it has released.
            match self
                .as_driver()
                .query(&format!("PRAGMA incremental_vacuum({page_count})"), &[])
            {
                Err(error) if error.is_disk_full() && page_count > 1 => page_count /= 2,
                outcome => break outcome?.len(),
            }
        };
        let had_little_room = page_count < PAGES_RELEASED_PER_STEP;
        if had_little_room {
            self.empty_wal()?;
        }
        if released == page_count {
            return Ok(MaintenanceProgress::Unfinished);
        }

        // The file shrinks only at a checkpoint. Emptying the WAL waits for readers, so that is done only in need.
        self.as_driver().query("PRAGMA wal_checkpoint(PASSIVE)", &[])?;
        if self.check_room().is_err() {
            self.empty_wal()?;
        }
        Ok(MaintenanceProgress::Finished)
    }

    fn erase_deleted_data(&mut self) -> Result<MaintenanceProgress> {
        // The search index keeps a deleted row's terms until its segments are merged.
        self.execute_script("INSERT INTO search_index (search_index) VALUES ('optimize'); VACUUM")?;
        if !self.empty_wal()? {
            return Err(Error::Unavailable(Outage::CheckpointBlocked));
        }
        Ok(MaintenanceProgress::Finished)
    }

    fn back_up(&mut self, path: &Path) -> Result<MaintenanceProgress> {
        self.execute("VACUUM INTO ?1", &[Value::Text(path.display().to_string())])?;
        Ok(MaintenanceProgress::Finished)
    }
}

fn no_room(cause: io::Error) -> Error {
    Error::Unavailable(Outage::NoRoom(Arc::new(cause)))
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// Creates the file, if it is missing, for its owner alone. SQLite gives the WAL the same permissions.
fn create_private_file(path: &Path) -> io::Result<()> {
    // Closing any descriptor of an open database drops this process's locks on it. So an existing file is not opened
    // here, and no other thread may get to open the new file before it is closed here.
    static CREATING: Mutex<()> = Mutex::new(());
    let _guard = CREATING.lock();
    if path.exists() {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    Ok(())
}

impl Driver for Sqlite {
    fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let changed_rows = statement.execute(params_from_iter(parameters))?;
        Ok(changed_rows as u64)
    }

    fn visit_rows(&mut self, sql: &str, parameters: &[Value], visit: &mut RowVisitor) -> Result<()> {
        tracing::trace!(plan = self.query_plan(sql, parameters).unwrap_or_default(), sql);
        let mut statement = self.connection.prepare_cached(sql)?;
        let column_count = statement.column_count();
        let names = ColumnNames::new(statement.column_names());
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            let values = (0..column_count).map(|index| Value::from(row.get_ref_unwrap(index)));
            visit(Row::new(names.clone(), values.collect()))?;
        }
        Ok(())
    }

    fn execute_script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn bulk_insert(&mut self, table: &str, columns: &[&str], values: &[Value]) -> Result<()> {
        self.as_driver()
            .insert_by_statements(table, columns, values, OnConflict::Fail)
    }

    fn begin(&mut self, access: Access) -> Result<()> {
        self.access = access;
        if access == Access::Read {
            return self.execute_script("BEGIN");
        }
        if self.needs_writer_settings {
            self.apply_writer_settings()?;
        }
        self.execute_script("BEGIN IMMEDIATE")?;
        // A write that began now could fill the space that a deletion has borrowed, and only then fail.
        if access == Access::Write {
            self.fit_reserve()?;
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        if self.access == Access::Write {
            self.fit_reserve()?;
        }
        self.execute_script("COMMIT")
    }

    fn lock(&mut self, _: &[Lock]) -> Result<()> {
        Ok(())
    }

    fn try_upkeep_lock(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn now(&mut self) -> Result<i64> {
        Ok(jiff::Timestamp::now().as_millisecond())
    }

    fn maintain(&mut self, job: Maintenance) -> Result<MaintenanceProgress> {
        match job {
            Maintenance::ReleaseSpace => self.release_some_space(),
            Maintenance::EraseDeletedData => self.erase_deleted_data(),
            Maintenance::BackUp(path) => self.back_up(path),
            Maintenance::EmptyWal => self.empty_wal().map(|_| MaintenanceProgress::Finished),
            Maintenance::CheckRoom => self.check_room(),
        }
    }

    /// In WAL mode every connection, even an idle one, holds a shared lock on the file, so an exclusive lock can be had
    /// only by a connection that is alone. SQLite does not say whose the other connections are, so any of them counts.
    fn is_used_by_older_playlog(self: Box<Self>, _version: i64) -> Result<bool> {
        self.connection.busy_timeout(Duration::ZERO)?;
        let lock_exclusively = "PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; ROLLBACK";
        match self.connection.execute_batch(lock_exclusively) {
            Ok(()) => Ok(false),
            Err(error) if is_busy(&error) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    /// A connection that is still inside a transaction failed to roll it back.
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
