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
    pub struct NamedHost {
        pub name: String,
        pub number: u32,
        pub status: Status,
    }
}

pub fn all_hosts(db: &mut dyn Driver, key: RunKey) -> Result<HostsByName> {
    hosts_where(db, key, "TRUE")
}

/// The hosts for which the run may close a failure. A skip counts, because a task that no longer applies closes its failure.
pub fn hosts_with_evidence(db: &mut dyn Driver, key: RunKey) -> Result<HostsByName> {
    let unreachable = Status::Unreachable.code();
    let has_evidence = format!("(status <> {unreachable} OR n_ok + n_changed + n_skipped + n_ignored + n_rescued > 0)");
    hosts_where(db, key, &has_evidence)
}

/// The hosts that failed or were unreachable, in the order of their numbers.
pub fn failed_hosts(db: &mut dyn Driver, key: RunKey) -> Result<Vec<NamedHost>> {
    let sql = select_hosts("status IN (?2, ?3) ORDER BY number");
    db.fetch_all(&sql, &values![key, Status::Failed, Status::Unreachable])
}

fn select_hosts(clauses: &str) -> String {
    format!("SELECT name, number, status FROM run_hosts WHERE run_key = ?1 AND {clauses}")
}

fn hosts_where(db: &mut dyn Driver, key: RunKey, condition: &str) -> Result<HostsByName> {
    let sql = select_hosts(condition);
    let mut hosts = HashMap::new();
    db.for_each(&sql, &values![key], |NamedHost { name, number, status }| {
        hosts.insert(name, HostInRun { number, status });
    })?;
    Ok(hosts)
}
