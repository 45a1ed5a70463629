//! The list of migrations. It is in the store so that a migration's data step can use the store's rows and queries.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::write::upgrade::FIND_STATE_OF_FLEET;
use crate::db::{Migration, MigrationProgress};

/// A database's schema version is the number of these that it has had. A released migration is never edited.
pub const MIGRATIONS: &[Migration] = &[
    Migration {
        sql: include_str!("../db/migrations/001_history.sql"),
        data_step: None,
    },
    Migration {
        sql: include_str!("../db/migrations/002_fleet.sql"),
        data_step: Some(FIND_STATE_OF_FLEET),
    },
];

const LOG_INTERVAL: Duration = Duration::from_secs(5);

/// Makes a function that logs a data step's progress every few seconds.
pub fn progress_logger() -> impl Fn(MigrationProgress) + Send + Sync {
    let next_log_at = Mutex::new(Instant::now());
    move |progress| {
        let mut next_log_at = next_log_at.lock().expect("logging does not panic");
        if Instant::now() < *next_log_at {
            return;
        }
        *next_log_at = Instant::now() + LOG_INTERVAL;
        tracing::info!(
            step = progress.description,
            done = progress.position,
            of = progress.last_position,
            "migrating the database"
        );
    }
}
