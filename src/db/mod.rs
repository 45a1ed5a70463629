//! SQLite and PostgreSQL behind one thin trait. Callers write portable SQL with `?N` parameters, in
//! which LIKE ignores the case of ASCII letters.

mod location;
mod postgres;
mod postgres_tls;
mod schema;
mod sqlite;
mod value;

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use location::Location;
pub use schema::Dialect;
pub use sqlite::open_foreign;
pub(crate) use value::values;
pub use value::{FromValue, Row, Value};

pub const CONNECTIONS: u32 = 16;
/// How long a caller waits for a connection before it is told that the database is away.
const CONNECTION_WAIT: Duration = Duration::from_secs(2);
/// Parameters in one statement. Both databases take more; this keeps statements quick to prepare.
const STATEMENT_VALUES: usize = 1000;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Away, busy or full: the same request may succeed later.
    #[error("the database is not available: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// A lock that lasts until its transaction ends. Take them in the order of the variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    Schema,
    /// What an import looks a run up by.
    Lookup(i32),
    Run(i32),
    /// Keeps rows that runs share from being swept. Any number may hold it.
    UseShared,
    SweepShared,
    /// Two transactions that add the same shared rows in different orders would deadlock.
    AddShared,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// One unchanging view of the data.
    Read,
    Write,
}

/// What SQLite leaves to its user. PostgreSQL has its own tools for each.
#[derive(Clone, Copy)]
pub enum Chore<'a> {
    /// Hands freed space back to the file system.
    ReleaseSpace,
    /// Leaves nothing of deleted rows in the file or its WAL.
    Scrub,
    BackUp(&'a std::path::Path),
}

pub trait Driver: Send {
    fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64>;
    fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>>;
    fn script(&mut self, sql: &str) -> Result<()>;
    /// `values` holds row after row, in the order of the comma-separated `columns`.
    fn insert_all(&mut self, table: &str, columns: &str, values: &[Value]) -> Result<()>;
    fn begin(&mut self, access: Access) -> Result<()>;
    fn lock(&mut self, locks: &[Lock]) -> Result<()>;
    /// False while another process holds the turn. It lasts until the transaction ends.
    fn take_upkeep_turn(&mut self) -> Result<bool>;
    /// Milliseconds since 1970 by the clock that all daemons share.
    fn now(&mut self) -> Result<i64>;
    /// Outside a transaction. Says whether there is more of it to do.
    fn do_chore(&mut self, chore: Chore) -> Result<bool>;
    fn is_alive(&mut self) -> bool;
    fn dialect(&self) -> &'static Dialect;
}

impl dyn Driver + '_ {
    pub fn row(&mut self, sql: &str, parameters: &[Value]) -> Result<Option<Row>> {
        Ok(self.query(sql, parameters)?.into_iter().next())
    }

    /// The first column of the first row, read as null if there is no row.
    pub fn value<T: FromValue>(&mut self, sql: &str, parameters: &[Value]) -> Result<T> {
        self.row(sql, parameters)?
            .map_or_else(|| T::from_value(Value::Null), |mut row| row.take())
    }

    pub fn column<T: FromValue>(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<T>> {
        self.query(sql, parameters)?
            .into_iter()
            .map(|mut row| row.take())
            .collect()
    }

    /// Runs `sql`, which ends in `IN`, over `list` in chunks.
    pub fn query_in(&mut self, sql: &str, parameters: &[Value], list: &[Value]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for chunk in list.chunks(512) {
            // Padding to a power of two keeps the number of distinct statements small enough to cache.
            let padded = chunk.iter().cycle().take(chunk.len().next_power_of_two());
            let all: Vec<_> = parameters.iter().chain(padded).cloned().collect();
            rows.extend(self.query(&format!("{sql} ({})", marks(parameters.len()..all.len())), &all)?);
        }
        Ok(rows)
    }

    /// Inserts rows, or overwrites those whose first two columns are taken.
    pub fn upsert_all(&mut self, table: &str, columns: &str, values: &[Value]) -> Result<()> {
        let names: Vec<_> = columns.split(',').map(str::trim).collect();
        let changes: Vec<_> = names[2..]
            .iter()
            .map(|name| format!("{name} = excluded.{name}"))
            .collect();
        let ending = format!(
            "ON CONFLICT ({}, {}) DO UPDATE SET {}",
            names[0],
            names[1],
            changes.join(", ")
        );
        self.insert_in_statements(table, columns, &ending, values)
    }

    fn insert_in_statements(&mut self, table: &str, columns: &str, ending: &str, mut values: &[Value]) -> Result<()> {
        let width = columns.split(',').count();
        let mut statement = (0, String::new());
        while !values.is_empty() {
            let row_count = 1 << (values.len().min(STATEMENT_VALUES) / width).ilog2();
            if statement.0 != row_count {
                let rows: Vec<_> = (0..row_count)
                    .map(|row| marks(row * width..(row + 1) * width))
                    .collect();
                statement = (
                    row_count,
                    format!(
                        "INSERT INTO {table} ({columns}) VALUES ({}) {ending}",
                        rows.join("), (")
                    ),
                );
            }
            let (chunk, rest) = values.split_at(row_count * width);
            self.execute(&statement.1, chunk)?;
            values = rest;
        }
        Ok(())
    }
}

/// `?1, ?2, …` for the parameters at these indices.
pub fn marks(indices: std::ops::Range<usize>) -> String {
    indices
        .map(|index| format!("?{}", index + 1))
        .collect::<Vec<_>>()
        .join(", ")
}

pub struct Database {
    location: Location,
    pool: r2d2::Pool<Location>,
    is_migrated: AtomicBool,
    /// SQLite makes a waiting writer poll, so this process's writers queue here instead.
    write_turn: Option<Mutex<()>>,
}

impl Database {
    /// Connects only when first used.
    pub fn new(location: Location) -> Self {
        let pool = r2d2::Pool::builder()
            .max_size(CONNECTIONS)
            .min_idle(Some(0))
            .connection_timeout(CONNECTION_WAIT)
            .error_handler(Box::new(r2d2::NopErrorHandler))
            .build_unchecked(location.clone());
        let write_turn = matches!(location, Location::Sqlite(_)).then(Mutex::default);
        Self {
            location,
            pool,
            is_migrated: AtomicBool::new(false),
            write_turn,
        }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// How many write transactions can make progress at once.
    pub fn parallel_writers(&self) -> usize {
        if self.write_turn.is_some() { 1 } else { 4 }
    }

    /// Creates or upgrades the tables, once.
    pub fn migrate(&self) -> Result<()> {
        if !self.is_migrated.load(Ordering::Acquire) {
            schema::migrate(&mut *self.location.connect()?)?;
            self.is_migrated.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn take_write_turn(&self) -> Option<MutexGuard<'_, ()>> {
        self.write_turn
            .as_ref()
            .map(|turn| turn.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn connection(&self) -> Result<r2d2::PooledConnection<Location>> {
        self.pool
            .get()
            .map_err(|error| Error::Unavailable(pool_failure(&error)))
    }

    /// Other writers get their turn between its steps.
    pub fn do_chore(&self, chore: Chore) -> Result<()> {
        self.migrate()?;
        loop {
            let _turn = self.take_write_turn();
            if !self.connection()?.do_chore(chore)? {
                return Ok(());
            }
        }
    }

    pub fn begin(&self, access: Access) -> Result<Transaction<'_>> {
        self.migrate()?;
        let turn = if access == Access::Write {
            self.take_write_turn()
        } else {
            None
        };
        let connection = self.connection()?;
        let mut transaction = Transaction {
            connection,
            is_open: true,
            _turn: turn,
        };
        transaction.begin(access)?;
        // A newer playlog may have migrated the database since this one started.
        schema::check(&mut *transaction)?;
        Ok(transaction)
    }
}

fn pool_failure(error: &r2d2::Error) -> String {
    let text = error.to_string();
    text.rsplit_once("not available: ")
        .map_or(&*text, |(_, cause)| cause)
        .to_owned()
}

/// Rolls back unless committed.
pub struct Transaction<'a> {
    connection: r2d2::PooledConnection<Location>,
    is_open: bool,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl Transaction<'_> {
    pub fn commit(mut self) -> Result<()> {
        self.script("COMMIT")?;
        self.is_open = false;
        Ok(())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.is_open {
            // This fails only if the database has already ended the transaction.
            let _ = self.script("ROLLBACK");
        }
    }
}

impl Deref for Transaction<'_> {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        &**self.connection
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut **self.connection
    }
}

impl r2d2::ManageConnection for Location {
    type Connection = Box<dyn Driver>;
    type Error = Error;

    fn connect(&self) -> Result<Self::Connection> {
        Location::connect(self)
    }

    fn is_valid(&self, connection: &mut Self::Connection) -> Result<()> {
        if connection.is_alive() {
            Ok(())
        } else {
            Err(Error::Unavailable("the connection was lost".into()))
        }
    }

    fn has_broken(&self, _: &mut Self::Connection) -> bool {
        false
    }
}
