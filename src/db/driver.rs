//! The trait that each database implements. `fetch.rs` and `insert.rs` build the typed statements on top of it.

use std::path::Path;
use std::time::Duration;

use super::dialect::Dialect;
use super::error::Result;
use super::row::Row;
use super::value::Value;

/// How long a caller waits for a working connection before it is told that the database is not available.
pub(super) const CONNECTION_TIMEOUT: Duration = Duration::from_secs(2);

/// A lock that lasts until its transaction ends. To avoid deadlocks, take locks in the order of these variants.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    Schema,
    /// A hash of one of the keys by which an import looks for its run.
    Lookup(i32),
    /// A hash of a run's uuid.
    Run(i32),
    /// Keeps the rows that runs share from being deleted. Many transactions may hold it at once.
    UseShared,
    /// Excludes every holder of `UseShared`.
    DeleteShared,
    /// Two transactions that added the same shared rows in different orders would deadlock.
    AddShared,
    /// A hash of the id of a series or an inventory. Whoever changes its part of the fleet's state holds it.
    Series(i32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The transaction sees one unchanging view of the data.
    Read,
    Write,
    /// A write that frees space, and so need not leave SQLite's reserve whole.
    Delete,
}

/// Work that SQLite leaves to its user. PostgreSQL has tools of its own for each.
#[derive(Clone, Copy)]
pub enum Maintenance<'a> {
    /// Hands freed space back to the file system.
    ReleaseSpace,
    /// Leaves nothing of deleted rows in the file or its WAL.
    EraseDeletedData,
    /// Copies the database into this empty file.
    BackUp(&'a Path),
    /// Frees the space that the WAL takes, unless a reader is in the way.
    EmptyWal,
    /// Fails if the disk has no room for a write.
    CheckRoom,
}

#[derive(PartialEq)]
pub enum MaintenanceProgress {
    Finished,
    /// One short step is done. Call again for the next.
    Unfinished,
}

pub type RowVisitor<'a> = dyn FnMut(Row) -> Result<()> + 'a;

/// One connection to a database.
pub trait Driver: Send {
    /// Runs one statement, and gives the number of rows that it changed.
    fn execute(&mut self, sql: &str, parameters: &[Value]) -> Result<u64>;

    /// Gives each row to `visit` as it arrives, so that the rows are never all held in this bulky form.
    fn visit_rows(&mut self, sql: &str, parameters: &[Value], visit: &mut RowVisitor) -> Result<()>;

    /// Runs any number of statements that have no parameters.
    fn execute_script(&mut self, sql: &str) -> Result<()>;

    /// Inserts many rows in the quickest way. `values` holds one row after another, each in the order of `columns`.
    fn bulk_insert(&mut self, table: &str, columns: &[&str], values: &[Value]) -> Result<()>;

    fn begin(&mut self, access: Access) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    fn lock(&mut self, locks: &[Lock]) -> Result<()>;

    /// Takes the lock that lets one process at a time do upkeep, until the transaction ends. Gives false, without
    /// waiting, if another process has it.
    fn try_upkeep_lock(&mut self) -> Result<bool>;

    /// Milliseconds since 1970, by the clock that all daemons share.
    fn now(&mut self) -> Result<i64>;

    /// Call this outside a transaction.
    fn maintain(&mut self, job: Maintenance) -> Result<MaintenanceProgress>;

    /// Whether a playlog that knows only schemas older than `version` may have the database open. This closes the
    /// connection, which would itself be in the way of another process that asks the same.
    fn is_used_by_older_playlog(self: Box<Self>, version: i64) -> Result<bool>;

    /// Whether the connection can be used for a new transaction.
    fn is_alive(&mut self) -> bool;

    fn dialect(&self) -> &'static Dialect;
}

/// `?1, ?2, …` for the parameters at these indices, which count from 0.
pub(super) fn placeholders(indices: std::ops::Range<usize>) -> String {
    let mut list = String::new();
    let mut digits = itoa::Buffer::new();
    for index in indices {
        let start = if list.is_empty() { "?" } else { ", ?" };
        list.extend([start, digits.format(index + 1)]);
    }
    list
}
