//! A pool of connections to one database, and the transactions that are made on them.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::driver::{Access, CONNECTION_TIMEOUT, Driver, Maintenance, MaintenanceProgress};
use super::error::{Error, Outage, Result};
use super::location::Location;
use super::migrate::{MigrationReport, Migrator};
use super::sqlite::Reserve;

/// The most connections that one process opens.
pub const CONNECTIONS: u32 = 20;
pub const POSTGRES_WRITERS: usize = 4;

pub struct Database {
    location: Location,
    migrator: Migrator,
    is_migrated: AtomicBool,
    pool: r2d2::Pool<Connector>,
    last_connection_error: LastError,
    /// SQLite makes a waiting writer poll, so this process's writers queue here instead. PostgreSQL needs none.
    writer_lock: Option<Mutex<()>>,
    /// Whether the latest write was begun and not committed, for whatever reason.
    was_write_abandoned: AtomicBool,
}

impl Database {
    /// Connects only when first used.
    pub fn new(location: Location, migrator: Migrator) -> Self {
        let is_sqlite = matches!(location, Location::Sqlite(_));
        let last_connection_error = LastError::default();
        let connector = Connector {
            location: location.clone(),
            known_version: migrator.latest_version(),
            last_error: last_connection_error.clone(),
        };
        // Connections are not closed for their age: a newer playlog tells by them that a daemon uses the database.
        let pool = r2d2::Pool::builder()
            .max_size(CONNECTIONS)
            .min_idle(Some(0))
            .max_lifetime(None)
            .connection_timeout(CONNECTION_TIMEOUT)
            .error_handler(Box::new(r2d2::NopErrorHandler))
            .build_unchecked(connector);
        Self {
            location,
            migrator,
            is_migrated: AtomicBool::new(false),
            pool,
            last_connection_error,
            writer_lock: is_sqlite.then(Mutex::default),
            was_write_abandoned: AtomicBool::new(false),
        }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// How many write transactions can make progress at once.
    pub fn parallel_writers(&self) -> usize {
        match self.location {
            Location::Sqlite(_) => 1,
            Location::Postgres(_) => POSTGRES_WRITERS,
        }
    }

    /// Creates or upgrades the tables now. Otherwise that happens at the first use.
    pub fn migrate(&self) -> Result<MigrationReport> {
        let report = self.migrator.migrate(&self.location)?;
        self.is_migrated.store(true, Ordering::Release);
        Ok(report)
    }

    pub fn begin(&self, access: Access) -> Result<Transaction<'_>> {
        self.migrate_once()?;
        let writer_guard = match access {
            Access::Write | Access::Delete => self.wait_for_other_writers(),
            Access::Read => None,
        };
        let mut transaction = Transaction {
            database: self,
            access,
            connection: self.connection()?,
            is_open: true,
            _writer_guard: writer_guard,
        };
        transaction.begin(access)?;
        // A newer playlog may have migrated the database since this one started.
        self.migrator.read_version(&mut *transaction)?;
        Ok(transaction)
    }

    /// Does a job to its end. Other writers can write between its steps.
    pub fn maintain(&self, job: Maintenance) -> Result<()> {
        self.migrate_once()?;
        loop {
            let _writer_guard = self.wait_for_other_writers();
            if self.connection()?.maintain(job)? == MaintenanceProgress::Finished {
                return Ok(());
            }
        }
    }

    /// Copies the database as it is. It is not migrated first, so the copy is a way back to the older release.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        self.migrator.inspect(&self.location)?;
        self.connection()?.maintain(Maintenance::BackUp(path)).map(drop)
    }

    /// Fails unless the database answers and, if it is SQLite's, can be written.
    pub fn check_health(&self) -> Result<()> {
        // Beginning a transaction reads the schema's version.
        drop(self.begin(Access::Read)?);
        if matches!(self.location, Location::Postgres(_)) {
            return Ok(());
        }
        // Only a real write shows every fault, but it waits for other writers and for the disk, so it needs a reason.
        if self.was_write_abandoned.load(Ordering::Relaxed) {
            let mut transaction = self.begin(Access::Write)?;
            // This number is not used, and setting it always writes a page.
            transaction.execute_script("PRAGMA user_version = 0")?;
            transaction.commit()?;
        }
        self.connection()?.maintain(Maintenance::CheckRoom).map(drop)
    }

    /// Does work that has failed for lack of space, with the reserve's space to use. Call it outside a transaction.
    pub fn with_reserve<T>(&self, work: impl FnOnce() -> T) -> T {
        let Location::Sqlite(path) = &self.location else {
            return work();
        };
        let _loan = Reserve::of(path).lend();
        // These only make room, so the work is worth trying without them, and stays done if they fail.
        let _ = self.maintain(Maintenance::EmptyWal);
        let outcome = work();
        let _ = self.maintain(Maintenance::EmptyWal);
        outcome
    }

    fn migrate_once(&self) -> Result<()> {
        if !self.is_migrated.load(Ordering::Acquire) {
            self.migrate()?;
        }
        Ok(())
    }

    fn wait_for_other_writers(&self) -> Option<MutexGuard<'_, ()>> {
        let lock = self.writer_lock.as_ref()?;
        Some(lock.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn connection(&self) -> Result<r2d2::PooledConnection<Connector>> {
        if let Ok(connection) = self.pool.get() {
            return Ok(connection);
        }
        let outage = match self.last_connection_error.get() {
            Some(Error::Unavailable(outage)) => outage,
            Some(other) => Outage::CannotReconnect(Box::new(other)),
            None => Outage::AllConnectionsBusy,
        };
        Err(Error::Unavailable(outage))
    }
}

/// Rolls back when it is dropped, unless it was committed.
pub struct Transaction<'a> {
    database: &'a Database,
    access: Access,
    connection: r2d2::PooledConnection<Connector>,
    is_open: bool,
    _writer_guard: Option<MutexGuard<'a, ()>>,
}

impl Transaction<'_> {
    pub fn commit(mut self) -> Result<()> {
        let is_remote = matches!(self.database.location, Location::Postgres(_));
        match self.connection.commit() {
            // Other writes can be sent again whether they were done or not, but who deletes must know.
            Err(Error::Unavailable(outage)) if is_remote && self.access == Access::Delete => {
                return Err(Error::UnconfirmedDeletion(outage));
            }
            outcome => outcome?,
        }
        self.is_open = false;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.access == Access::Write {
            self.database.was_write_abandoned.store(self.is_open, Ordering::Relaxed);
        }
        if self.is_open {
            // This fails only if the database has already ended the transaction.
            let _ = self.execute_script("ROLLBACK");
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        self.connection.as_ref()
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.connection.as_mut()
    }
}

/// Why the latest connection failed, if it did. The pool connects on threads of its own, and keeps only an error's text.
#[derive(Clone, Default)]
struct LastError(Arc<Mutex<Option<Error>>>);

impl LastError {
    fn get(&self) -> Option<Error> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, error: Option<Error>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = error;
    }
}

/// Makes and checks the pool's connections.
struct Connector {
    location: Location,
    known_version: i64,
    last_error: LastError,
}

impl r2d2::ManageConnection for Connector {
    type Connection = Box<dyn Driver>;
    type Error = Error;

    fn connect(&self) -> Result<Self::Connection> {
        let connection = self.location.connect(self.known_version);
        self.last_error.set(connection.as_ref().err().cloned());
        connection
    }

    fn is_valid(&self, connection: &mut Self::Connection) -> Result<()> {
        if connection.is_alive() {
            return Ok(());
        }
        let error = Error::Unavailable(Outage::ConnectionLost);
        self.last_error.set(Some(error.clone()));
        Err(error)
    }

    /// A connection is checked when it is next taken, so it need not be when it is given back.
    fn has_broken(&self, _: &mut Self::Connection) -> bool {
        false
    }
}
