//! The history in the database. All of playlog's own SQL is here, each query written once for both databases.
//!
//! - `rows` declares each table's row.
//! - `write` changes the history, through methods of [`Store`].
//! - `read` answers queries, through methods of [`Reader`].
//! - `details`, `selected` and `outcomes` read the parts of a run that both of those need.
//! - `tokens`, `sessions`, `audit` and `outbox` each read and write one small table that is not part of any run.

mod audit;
mod blocks;
mod compression;
mod conditions;
mod details;
mod error;
mod joins;
mod migrations;
mod outbox;
mod outcomes;
mod read;
mod rows;
mod selected;
mod sessions;
mod tokens;
mod write;

use std::path::Path;

pub use conditions::{Conditions, escape_for_like, has_label};
pub use error::{Error, Result};
pub use outbox::{Outbox, RunEndListener, WebhookDelivery};
pub use read::Reader;
pub use read::census::{RunCensus, RunsOfDay};
pub use read::failures::FailingSeries;
pub use read::host_choice::Unjudged;
pub use read::outline::{Outline, ResultOutline, TaskOutline};
pub use read::pending::PendingSeries;
pub use read::retention::ExpiredRuns;
pub use read::select::Select;
pub use read::series::ENDED_STATUSES;
pub use read::series_hosts::SeriesHost;
pub use rows::columns::count_column;
pub use rows::identity::Identity;
pub use rows::parts::MentionRow;
pub use rows::run::RunRow;
pub use rows::shared::KindRow;
pub use sessions::{NewSession, SessionHolder};
pub use write::batch::Batch;
pub use write::edit::{Edit, RunEdit};
pub use write::identity::outdated::{Leftovers, OutdatedRun};
pub use write::identity::{Candidates, Claim};
pub use write::import::{ImportPreview, ImportResult};
pub use write::import_plan::ImportContext;
pub use write::live::LiveBatch;
pub use write::locked_run::LockedRun;

use crate::db::{Access, Database, Driver, Lock, Migrator, Transaction};
pub use crate::db::{CONNECTIONS, Location, MigrationProgress, MigrationReport, POSTGRES_WRITERS, WhenInUse};
use crate::model::access::Visibility;
use migrations::MIGRATIONS;

/// A store connects when it is first used, and then creates or migrates the tables if that is still to do.
pub struct Store {
    database: Database,
    listener: Option<Box<dyn RunEndListener>>,
}

impl Store {
    /// This store does not migrate a database that an older daemon is using.
    pub fn new(location: Location) -> Self {
        Self::migrating(location, WhenInUse::Refuse, |_| {})
    }

    /// This store migrates the database whoever else is using it, and logs the progress.
    pub fn for_daemon(location: Location) -> Self {
        Self::migrating(location, WhenInUse::Migrate, migrations::progress_logger())
    }

    pub fn migrating(
        location: Location,
        when_in_use: WhenInUse,
        on_progress: impl Fn(MigrationProgress) + Send + Sync + 'static,
    ) -> Self {
        let migrator = Migrator {
            migrations: MIGRATIONS,
            when_in_use,
            on_progress: Box::new(on_progress),
        };
        Self {
            database: Database::new(location, migrator),
            listener: None,
        }
    }

    pub fn with_run_end_listener(self, listener: impl RunEndListener + 'static) -> Self {
        Self {
            listener: Some(Box::new(listener)),
            ..self
        }
    }

    pub fn location(&self) -> &Location {
        self.database.location()
    }

    pub fn parallel_writers(&self) -> usize {
        self.database.parallel_writers()
    }

    /// Creates or migrates the tables now, and says what was done.
    pub fn migrate(&self) -> Result<MigrationReport> {
        Ok(self.database.migrate()?)
    }

    /// Opens a reader, for which no other runs exist than the visible ones.
    pub fn reader(&self, visibility: Visibility) -> Result<Reader<'_>> {
        Ok(Reader::new(self.begin_reading()?, visibility))
    }

    /// Fails unless the database answers, and has a schema that this release can use.
    pub fn check_connection(&self) -> Result<()> {
        self.begin_reading().map(drop)
    }

    /// Fails unless the database answers and, if it is SQLite's, can be written.
    pub fn check_health(&self) -> Result<()> {
        Ok(self.database.check_health()?)
    }

    /// The database's clock, in milliseconds since 1970.
    pub fn now(&self) -> Result<i64> {
        Ok(self.begin_reading()?.now()?)
    }

    /// Copies the database, as it is at one moment, into an empty file.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        Ok(self.database.back_up(path)?)
    }

    fn begin_reading(&self) -> Result<Transaction<'_>> {
        Ok(self.database.begin(Access::Read)?)
    }

    /// Does `work` in one transaction that holds these locks, and commits it unless the work fails.
    fn write<T>(&self, locks: &[Lock], work: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T> {
        self.transact(Access::Write, locks, work)
    }

    /// Like [`Self::write`], for work that deletes, or that an operator needs in order to get in or shut someone out. On a
    /// full disk it is done a second time, with the reserve.
    fn write_even_if_full<T>(&self, locks: &[Lock], work: impl Fn(&mut dyn Driver) -> Result<T>) -> Result<T> {
        self.using_reserve_if_full(|| self.transact(Access::Delete, locks, &work))
    }

    fn using_reserve_if_full<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.is_disk_full() => self.database.with_reserve(attempt),
            outcome => outcome,
        }
    }

    fn transact<T>(
        &self,
        access: Access,
        locks: &[Lock],
        work: impl FnOnce(&mut dyn Driver) -> Result<T>,
    ) -> Result<T> {
        let mut transaction = self.database.begin(access)?;
        if !locks.is_empty() {
            transaction.lock(locks)?;
        }
        let outcome = work(&mut *transaction)?;
        transaction.commit()?;
        Ok(outcome)
    }
}
