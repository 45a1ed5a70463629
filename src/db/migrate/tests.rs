//! Upgrades a small made-up schema. These tests use SQLite, or the PostgreSQL server in `PLAYLOG_TEST_POSTGRES`, which
//! `tests/test_migrations.py` sets.

use std::sync::{Arc, Mutex};

use super::*;
use crate::db::Database;

const CREATE_NUMBERS: Migration = Migration {
    sql: "CREATE TABLE playlog_schema (version BIGINT NOT NULL); INSERT INTO playlog_schema VALUES (0); \
          CREATE TABLE numbers (number BIGINT PRIMARY KEY, note {text})",
    data_step: None,
};

const ADD_SQUARES: Migration = Migration {
    sql: "CREATE TABLE squares (square BIGINT NOT NULL)",
    data_step: Some(DataStep {
        description: "Squaring numbers",
        last_position: |db| db.fetch_value("SELECT max(number) FROM numbers", &[]),
        advance: square_next_number,
    }),
};

const ADD_CUBES: Migration = Migration {
    sql: "ALTER TABLE squares ADD COLUMN cube BIGINT",
    data_step: None,
};

const VERSION_1: &[Migration] = &[CREATE_NUMBERS];
const VERSION_2: &[Migration] = &[CREATE_NUMBERS, ADD_SQUARES];
const VERSION_3: &[Migration] = &[CREATE_NUMBERS, ADD_SQUARES, ADD_CUBES];

/// After it has written a square, this fails if the number has a note. That stands for a process that is killed.
fn square_next_number(db: &mut dyn Driver, position: i64) -> Result<Option<i64>> {
    let next: Option<i64> = db.fetch_value("SELECT min(number) FROM numbers WHERE number > ?1", &values![position])?;
    let Some(number) = next else {
        return Ok(None);
    };
    db.execute("INSERT INTO squares (square) VALUES (?1)", &values![number * number])?;
    let note: Option<String> = db.fetch_value("SELECT note FROM numbers WHERE number = ?1", &values![number])?;
    match note {
        Some(note) => Err(Error::damaged(note)),
        None => Ok(Some(number)),
    }
}

struct Fixture {
    location: Location,
    reported_positions: Arc<Mutex<Vec<i64>>>,
    _folder: tempfile::TempDir,
}

impl Fixture {
    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = match std::env::var("PLAYLOG_TEST_POSTGRES") {
            Ok(url) => new_postgres_database(&url),
            Err(_) => Location::Sqlite(folder.path().join("test.db")),
        };
        Self {
            location,
            reported_positions: Arc::default(),
            _folder: folder,
        }
    }

    /// A database at version 1 that holds the numbers 1 to 4, and that nothing has open.
    fn at_version_1() -> Self {
        let fixture = Self::empty();
        fixture.open(VERSION_1, WhenInUse::Refuse).migrate().unwrap();
        fixture.execute("INSERT INTO numbers (number) VALUES (1), (2), (3), (4)");
        fixture
    }

    fn open(&self, migrations: &'static [Migration], when_in_use: WhenInUse) -> Database {
        let positions = self.reported_positions.clone();
        let on_progress = move |progress: MigrationProgress| {
            assert_eq!(progress.last_position, 4);
            assert!(!progress.is_finished || progress.position == 4);
            positions.lock().unwrap().push(progress.position);
        };
        let migrator = Migrator {
            migrations,
            when_in_use,
            on_progress: Box::new(on_progress),
        };
        Database::new(self.location.clone(), migrator)
    }

    /// A daemon that has served a request, and so keeps an idle connection.
    fn start_daemon(&self, migrations: &'static [Migration]) -> Database {
        let daemon = self.open(migrations, WhenInUse::Migrate);
        daemon.begin(Access::Read).unwrap();
        daemon
    }

    fn execute(&self, sql: &str) {
        self.location
            .connect(i32::MAX.into())
            .unwrap()
            .execute_script(sql)
            .unwrap();
    }

    fn column(&self, sql: &str) -> Vec<i64> {
        self.location
            .connect(i32::MAX.into())
            .unwrap()
            .fetch_column(sql, &[])
            .unwrap()
    }

    fn version(&self) -> i64 {
        self.column("SELECT version FROM playlog_schema")[0]
    }

    fn squares(&self) -> Vec<i64> {
        self.column("SELECT square FROM squares ORDER BY square")
    }
}

fn new_postgres_database(url: &str) -> Location {
    let name = format!("migration_{}", Uuid::new_v4().simple());
    let mut connection = Location::parse(url).unwrap().connect(0).unwrap();
    connection.execute_script(&format!("CREATE DATABASE {name}")).unwrap();
    let separator = if url.contains('?') { '&' } else { '?' };
    Location::parse(&format!("{url}{separator}dbname={name}")).unwrap()
}

#[test]
fn a_new_database_gets_all_the_sql_and_no_data_step() {
    let fixture = Fixture::empty();
    let report = fixture.open(VERSION_3, WhenInUse::Refuse).migrate().unwrap();
    assert_eq!((report.old_version, report.new_version), (0, 3));
    assert!(fixture.column("SELECT cube FROM squares").is_empty());
    assert!(fixture.reported_positions.lock().unwrap().is_empty());
}

#[test]
fn with_no_daemon_there_a_command_migrates_at_its_first_use_and_shows_progress() {
    let fixture = Fixture::at_version_1();
    fixture.open(VERSION_2, WhenInUse::Refuse).begin(Access::Read).unwrap();
    assert_eq!(fixture.version(), 2);
    assert_eq!(fixture.squares(), [1, 4, 9, 16]);
    assert_eq!(*fixture.reported_positions.lock().unwrap(), [1, 2, 3, 4, 4]);
}

#[test]
fn a_command_leaves_a_database_to_the_older_daemon_that_uses_it() {
    let fixture = Fixture::at_version_1();
    let older_daemon = fixture.start_daemon(VERSION_1);

    let command = fixture.open(VERSION_2, WhenInUse::Refuse);
    let refusal = command.begin(Access::Read).err().unwrap();
    assert!(matches!(refusal, Error::InUseByOlderDaemon { found: 1, needed: 2 }));
    assert!(refusal.to_string().contains("playlog migrate"));
    assert_eq!(fixture.version(), 1);
    older_daemon.begin(Access::Write).unwrap().commit().unwrap();

    drop(older_daemon);
    command.begin(Access::Read).unwrap();
    assert_eq!(fixture.version(), 2);
}

/// Release 0.1.0 does not say which schema it knows.
#[test]
fn a_daemon_of_the_first_release_is_noticed_too() {
    let fixture = Fixture::at_version_1();
    let mut first_release = fixture.location.connect(1).unwrap();
    first_release.execute_script("SELECT * FROM playlog_schema").unwrap();
    if matches!(fixture.location, Location::Postgres(_)) {
        first_release.execute_script("SELECT pg_advisory_unlock_all()").unwrap();
    }

    let outcome = fixture.open(VERSION_2, WhenInUse::Refuse).migrate();
    assert!(matches!(outcome, Err(Error::InUseByOlderDaemon { .. })));
}

#[test]
fn migrating_on_purpose_locks_the_older_daemon_out() {
    let fixture = Fixture::at_version_1();
    let older_daemon = fixture.start_daemon(VERSION_1);
    fixture.open(VERSION_2, WhenInUse::Migrate).migrate().unwrap();

    let refusal = older_daemon.begin(Access::Write).err();
    assert!(matches!(refusal, Some(Error::NewerSchema { found: 2, known: 1 })));
    assert_eq!(fixture.squares(), [1, 4, 9, 16]);
}

#[test]
fn a_daemon_of_the_same_version_is_no_obstacle() {
    let fixture = Fixture::at_version_1();
    let _daemon = fixture.start_daemon(VERSION_2);
    let report = fixture.open(VERSION_2, WhenInUse::Refuse).migrate().unwrap();
    assert_eq!((report.old_version, report.was_resumed), (2, false));
}

#[test]
fn an_interrupted_data_step_goes_on_where_it_stopped_even_in_a_later_release() {
    let fixture = Fixture::at_version_1();
    fixture.execute("UPDATE numbers SET note = 'stop here' WHERE number = 3");
    let interrupted = fixture.open(VERSION_2, WhenInUse::Refuse);
    assert!(interrupted.migrate().is_err());
    assert!(
        interrupted.begin(Access::Read).is_err(),
        "half-migrated data is never read"
    );
    assert_eq!(fixture.squares(), [1, 4]);

    fixture.execute("UPDATE numbers SET note = NULL");
    let later_release = fixture.open(VERSION_3, WhenInUse::Refuse);
    assert!(later_release.migrate().unwrap().was_resumed);
    assert_eq!(fixture.squares(), [1, 4, 9, 16]);
    assert!(!later_release.migrate().unwrap().was_resumed);
}

#[test]
fn commands_that_start_together_do_each_piece_of_work_once() {
    let fixture = Fixture::at_version_1();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| fixture.open(VERSION_3, WhenInUse::Refuse).migrate().unwrap());
        }
    });
    assert_eq!(fixture.version(), 3);
    assert_eq!(fixture.squares(), [1, 4, 9, 16]);
}
