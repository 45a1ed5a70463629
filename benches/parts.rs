//! Times what the command cannot: the text parser alone, and the bare inserts that a backfill is measured against.
//!
//! `parse FILE` and `insert FILE ROWS` each print the seconds that they took. The library keeps its modules private, so
//! the ones that the parser needs are compiled into this program.
#![allow(unused)]

#[path = "../src"]
mod source {
    pub mod db;
    pub mod event_io;
    pub mod import;
    pub mod model;
    pub mod phrasing;
    pub mod tls;
}

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use source::{db, event_io, import, model, phrasing, tls};

const ROWS_PER_COMMIT: i64 = 500;
const RESULTS_PER_RUN: i64 = 5000;
const HOSTS: i64 = 20;
const STATUSES: i64 = 3;
const FIRST_START_MS: i64 = 1_700_000_000_000;
const MAX_DURATION_MS: i64 = 900;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();

    let started = Instant::now();
    match arguments.as_slice() {
        ["parse", file, ..] => parse(file)?,
        ["insert", file, row_count, ..] => insert(file, row_count.parse()?)?,
        // A plain `cargo bench` runs this program with neither command.
        _ => return Ok(()),
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}

/// Parses a log, and discards its runs.
fn parse(file: &str) -> Result<()> {
    let metadata = import::InputMetadata {
        origin: None,
        modified_at: None,
        started_at: None,
        preceding_lines: 0,
        zone: jiff::tz::TimeZone::UTC,
    };
    let mut run_count = 0;
    import::read(std::fs::File::open(file)?, &metadata, &mut |_run| {
        run_count += 1;
        Ok::<_, std::io::Error>(())
    })?;
    anyhow::ensure!(run_count > 0, "{file} holds no run");
    Ok(())
}

/// Fills one narrow table that has no index, with durable commits.
fn insert(file: &str, row_count: i64) -> Result<()> {
    let mut connection = rusqlite::Connection::open(file)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
         CREATE TABLE results (run, number, task, host, status, started_at, duration, block, slot)",
    )?;

    for first in (0..row_count).step_by(ROWS_PER_COMMIT as usize) {
        let end = row_count.min(first + ROWS_PER_COMMIT);
        let transaction = connection.transaction()?;
        insert_rows(&transaction, first..end)?;
        transaction.commit()?;
    }
    Ok(())
}

/// Inserts a made-up result for each index.
fn insert_rows(transaction: &rusqlite::Transaction, indices: Range<i64>) -> Result<()> {
    let mut statement = transaction.prepare_cached("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for index in indices {
        let run = index / RESULTS_PER_RUN;
        let number = index % RESULTS_PER_RUN;
        let task = number / HOSTS;
        let host = index % HOSTS;
        let status = index % STATUSES;
        let started_at = FIRST_START_MS + index;
        let duration = index % MAX_DURATION_MS;
        let block = index / ROWS_PER_COMMIT;
        let slot = index % ROWS_PER_COMMIT;
        statement.execute([run, number, task, host, status, started_at, duration, block, slot])?;
    }
    Ok(())
}
