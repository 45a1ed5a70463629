//! Creates and upgrades the tables.
//!
//! A database's schema version is the number of migrations that it has had. An upgrade has two parts:
//!
//! 1. One transaction runs the SQL of every missing migration and raises the version. From then on, an older playlog
//!    refuses the database.
//! 2. The migrations' data steps run in order, in many short transactions. The table `playlog_unfinished_steps` holds
//!    the position of each, and exists only until all are done, so whoever opens the database next goes on from there.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::driver::{Access, Driver, Lock};
use super::error::{Error, Result};
use super::location::Location;
use super::row::row;
use super::value::values;

/// Another command may have the database open for a moment. Whatever stays longer than this is taken for a daemon.
const IN_USE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_RETRY_PAUSE_MS: u128 = 100;

const VERSION_TABLE: &str = "playlog_schema";
const STEPS_TABLE: &str = "playlog_unfinished_steps";

pub struct Migration {
    /// This is written once for both databases, with the placeholders of [`Dialect`](super::Dialect).
    pub sql: &'static str,
    pub data_step: Option<DataStep>,
}

/// The part of a migration that is written in Rust, such as filling a new table from the stored runs.
///
/// It runs after the SQL of all migrations, later ones too, so it can use today's rows and queries. For the same reason,
/// no migration's SQL may rely on an earlier one's data step.
pub struct DataStep {
    /// What it does, as a user is told: "Indexing runs".
    pub description: &'static str,
    /// Finds the position at which the work ends, such as the highest run id. It is used only to show progress.
    pub last_position: fn(db: &mut dyn Driver) -> Result<i64>,
    /// Does a short piece of the work that lies after `position`, which is 0 at first. It gives the position that it
    /// reached, or `None` once nothing is left. The work and the position are committed together.
    pub advance: fn(db: &mut dyn Driver, position: i64) -> Result<Option<i64>>,
}

/// How far a data step has come.
#[derive(Clone, Copy)]
pub struct MigrationProgress {
    pub description: &'static str,
    pub position: i64,
    pub last_position: i64,
    pub is_finished: bool,
}

/// What to do with a database that needs an upgrade while an older daemon is using it.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenInUse {
    Refuse,
    /// Upgrade it, which locks that daemon out.
    Migrate,
}

pub struct MigrationReport {
    /// This is 0 if the tables did not exist.
    pub old_version: i64,
    pub new_version: i64,
    /// Whether an earlier upgrade had been interrupted.
    pub was_resumed: bool,
}

pub struct Migrator {
    pub migrations: &'static [Migration],
    pub when_in_use: WhenInUse,
    pub on_progress: Box<dyn Fn(MigrationProgress) + Send + Sync>,
}

pub(super) struct SchemaState {
    version: i64,
    has_unfinished_steps: bool,
}

row! {
    struct UnfinishedStep {
        /// The version that its migration leads to.
        version: i64,
        position: i64,
    }
}

impl Migrator {
    pub(super) fn latest_version(&self) -> i64 {
        self.migrations.len() as i64
    }

    /// Brings the database to the latest version. Any number of processes may do so at once.
    pub(super) fn migrate(&self, location: &Location) -> Result<MigrationReport> {
        // Only looking, at first, leaves a newer or foreign database untouched and lets a read-only user read.
        let before = self.inspect(location)?;
        let report = MigrationReport {
            old_version: before.version,
            new_version: self.latest_version(),
            was_resumed: before.has_unfinished_steps,
        };
        if before.version == self.latest_version() && !before.has_unfinished_steps {
            return Ok(report);
        }
        if before.version > 0 && self.when_in_use == WhenInUse::Refuse {
            self.refuse_if_in_use(location)?;
        }

        // After an error the connection is dropped, which rolls its transaction back.
        let mut connection = location.connect(self.latest_version())?;
        self.run_missing_sql(connection.as_mut())?;
        while let Some(progress) = self.advance_data_step(connection.as_mut())? {
            (self.on_progress)(progress);
        }
        Ok(report)
    }

    /// Reads the database's version, and refuses one that is newer than this playlog knows.
    pub(super) fn read_version(&self, db: &mut dyn Driver) -> Result<i64> {
        let found = db.fetch_value("SELECT version FROM playlog_schema", &[])?;
        let known = self.latest_version();
        if found > known {
            return Err(Error::NewerSchema { found, known });
        }
        Ok(found)
    }

    /// Reads the state on a connection of its own, which is closed again.
    pub(super) fn inspect(&self, location: &Location) -> Result<SchemaState> {
        let mut connection = location.connect(self.latest_version())?;
        connection.begin(Access::Read)?;
        let state = self.read_state(connection.as_mut())?;
        connection.execute_script("ROLLBACK")?;
        Ok(state)
    }

    fn read_state(&self, db: &mut dyn Driver) -> Result<SchemaState> {
        if !has_table(db, VERSION_TABLE)? {
            check_suitable(db)?;
            return Ok(SchemaState {
                version: 0,
                has_unfinished_steps: false,
            });
        }
        Ok(SchemaState {
            version: self.read_version(db)?,
            has_unfinished_steps: has_table(db, STEPS_TABLE)?,
        })
    }

    /// Fails if the database needs an upgrade and an older playlog keeps it open.
    fn refuse_if_in_use(&self, location: &Location) -> Result<()> {
        let needed = self.latest_version();
        let started = Instant::now();
        while location.connect(needed)?.is_used_by_older_playlog(needed)? {
            // Whoever has it open may be a playlog like this one, which has upgraded it meanwhile.
            let found = self.inspect(location)?.version;
            if found == needed {
                break;
            }
            if started.elapsed() > IN_USE_TIMEOUT {
                return Err(Error::InUseByOlderDaemon { found, needed });
            }
            // Two commands that started together would keep seeing each other if they paused equally long.
            let random_ms = Uuid::new_v4().as_u128() % MAX_RETRY_PAUSE_MS;
            std::thread::sleep(Duration::from_millis(random_ms as u64));
        }
        Ok(())
    }

    /// In one transaction, runs the SQL of the migrations that the database lacks, and notes their data steps.
    fn run_missing_sql(&self, db: &mut dyn Driver) -> Result<()> {
        db.begin(Access::Write)?;
        db.lock(&[Lock::Schema])?;
        // Another process may have done some of it while this one waited for the lock.
        let old_version = self.read_state(db)?.version;

        for version in old_version + 1..=self.latest_version() {
            let migration = self.migration_to(version);
            db.execute_script(&db.dialect().fill_placeholders(migration.sql))?;
            // A new database has no data to migrate.
            if migration.data_step.is_some() && old_version > 0 {
                add_unfinished_step(db, version)?;
            }
        }
        db.execute(
            "UPDATE playlog_schema SET version = ?1",
            &values![self.latest_version()],
        )?;
        db.commit()
    }

    /// In one transaction, does the next piece of the first unfinished data step. Gives `None` if there is none.
    fn advance_data_step(&self, db: &mut dyn Driver) -> Result<Option<MigrationProgress>> {
        db.begin(Access::Write)?;
        db.lock(&[Lock::Schema])?;
        let progress = match self.first_unfinished_step(db)? {
            Some(unfinished) => Some(self.advance(db, &unfinished)?),
            None => None,
        };
        db.commit()?;
        Ok(progress)
    }

    fn first_unfinished_step(&self, db: &mut dyn Driver) -> Result<Option<UnfinishedStep>> {
        if !self.read_state(db)?.has_unfinished_steps {
            return Ok(None);
        }
        let sql = format!("SELECT version, position FROM {STEPS_TABLE} ORDER BY version LIMIT 1");
        db.fetch_first(&sql, &[])
    }

    fn advance(&self, db: &mut dyn Driver, unfinished: &UnfinishedStep) -> Result<MigrationProgress> {
        let Some(step) = &self.migration_to(unfinished.version).data_step else {
            return Err(Error::damaged(format!(
                "a data step of migration {}",
                unfinished.version
            )));
        };
        let last_position = (step.last_position)(db)?;
        let reached = (step.advance)(db, unfinished.position)?;
        match reached {
            Some(position) => save_position(db, unfinished.version, position)?,
            None => remove_finished_step(db, unfinished.version)?,
        }
        Ok(MigrationProgress {
            description: step.description,
            position: reached.unwrap_or(last_position),
            last_position,
            is_finished: reached.is_none(),
        })
    }

    fn migration_to(&self, version: i64) -> &Migration {
        &self.migrations[version as usize - 1]
    }
}

fn has_table(db: &mut dyn Driver, name: &str) -> Result<bool> {
    db.fetch_value(db.dialect().count_tables_named, &values![name])
}

fn check_suitable(db: &mut dyn Driver) -> Result<()> {
    for check in db.dialect().suitability_checks {
        let holds: bool = db.fetch_value(check.test, &[])?;
        if holds {
            return Err(Error::Unsuitable(check.reason));
        }
    }
    Ok(())
}

fn add_unfinished_step(db: &mut dyn Driver, version: i64) -> Result<()> {
    db.execute_script(&format!(
        "CREATE TABLE IF NOT EXISTS {STEPS_TABLE} (version BIGINT PRIMARY KEY, position BIGINT NOT NULL); \
         INSERT INTO {STEPS_TABLE} VALUES ({version}, 0)"
    ))
}

fn save_position(db: &mut dyn Driver, version: i64, position: i64) -> Result<()> {
    let sql = format!("UPDATE {STEPS_TABLE} SET position = ?1 WHERE version = ?2");
    db.execute(&sql, &values![position, version])?;
    Ok(())
}

/// The table goes with its last row, since its absence is what says that the upgrade is complete.
fn remove_finished_step(db: &mut dyn Driver, version: i64) -> Result<()> {
    db.execute(
        &format!("DELETE FROM {STEPS_TABLE} WHERE version = ?1"),
        &values![version],
    )?;
    let has_more: bool = db.fetch_value(&format!("SELECT count(*) FROM {STEPS_TABLE}"), &[])?;
    if !has_more {
        db.execute_script(&format!("DROP TABLE {STEPS_TABLE}"))?;
    }
    Ok(())
}
