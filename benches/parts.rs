//! What the command cannot time: the text parser alone, and the bare inserts that a backfill is measured against.
//!
//! `parse FILE` prints seconds, and `insert FILE ROWS` too. The library keeps its modules private, so they are built in.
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

use std::time::Instant;

use anyhow::Result;
use source::{db, event_io, import, model, phrasing, tls};

fn main() -> Result<()> {
    let (arguments, started) = (std::env::args().skip(1).collect::<Vec<_>>(), Instant::now());
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["parse", file, ..] => parse(file)?,
        ["insert", file, rows, ..] => insert(file, rows.parse()?)?,
        _ => return Ok(()),
    }
    println!("{}", started.elapsed().as_secs_f64());
    Ok(())
}

fn parse(file: &str) -> Result<()> {
    let setting = import::InputMetadata {
        origin: None,
        modified_at: None,
        started_at: None,
        zone: jiff::tz::TimeZone::UTC,
    };
    let mut runs = 0;
    import::read(std::fs::File::open(file)?, &setting, &mut |_| {
        runs += 1;
        Ok::<_, std::io::Error>(())
    })?;
    anyhow::ensure!(runs > 0, "{file} holds no run");
    Ok(())
}

/// One narrow table with no index, and 500 rows to a durable commit.
fn insert(file: &str, rows: i64) -> Result<()> {
    let mut db = rusqlite::Connection::open(file)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
         CREATE TABLE results (run, number, task, host, status, started_at, duration, block, slot)",
    )?;
    for first in (0..rows).step_by(500) {
        let transaction = db.transaction()?;
        let mut statement = transaction.prepare_cached("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for row in first..rows.min(first + 500) {
            let (number, at) = (row % 5000, 1_700_000_000_000 + row);
            statement.execute([
                row / 5000,
                number,
                number / 20,
                row % 20,
                row % 3,
                at,
                row % 900,
                row / 500,
                row % 500,
            ])?;
        }
        drop(statement);
        transaction.commit()?;
    }
    Ok(())
}
