//! Reads a run's hosts by their names.
//!
//! Callers match these with other rows themselves. PostgreSQL has no statistics on a run that has just arrived, and in a
//! join it would read all of the run's hosts again for each of those rows.

use std::collections::HashMap;

use crate::db::{Driver, Result, row, values};
use crate::model::status::Status;
use crate::store::rows::columns::RunKey;

#[derive(Clone, Copy)]
pub struct HostInRun {
    pub number: u32,
    pub status: Status,
}

pub type HostsByName = HashMap<String, HostInRun>;

row! {
    struct NamedHost {
        name: String,
        number: u32,
        status: Status,
    }
}

pub fn all_hosts(db: &mut dyn Driver, key: RunKey) -> Result<HostsByName> {
    hosts_where(db, key, "TRUE")
}

/// Leaves out the hosts that were unreachable throughout.
pub fn reached_hosts(db: &mut dyn Driver, key: RunKey) -> Result<HostsByName> {
    let unreachable = Status::Unreachable.code();
    let was_reached = format!("(status <> {unreachable} OR n_ok + n_changed + n_skipped + n_ignored + n_rescued > 0)");
    hosts_where(db, key, &was_reached)
}

fn hosts_where(db: &mut dyn Driver, key: RunKey, condition: &str) -> Result<HostsByName> {
    let sql = format!("SELECT name, number, status FROM run_hosts WHERE run_key = ?1 AND {condition}");
    let mut hosts = HashMap::new();
    db.for_each(&sql, &values![key], |NamedHost { name, number, status }| {
        hosts.insert(name, HostInRun { number, status });
    })?;
    Ok(hosts)
}
