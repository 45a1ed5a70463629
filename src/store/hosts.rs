//! Hosts, in one run and as their latest run left them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::blocks::OpenBlocks;
use super::conditions::Conditions;
use super::rollups::HostRow;
use super::runs::{RunScope, Window};
use super::{Error, Reader, Result};
use crate::db::{self, Row, values};
use crate::model::event::Json;
use crate::model::objects::{HostDetail, RunHost, RunRef};
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};

/// Each step hops through the index from one name to the next, so its cost does not grow with history.
const NEXT_NAMES: &str = "WITH RECURSIVE names (name, position) AS ( \
        SELECT (SELECT min(name) FROM run_hosts WHERE name > ?1), 1 \
        UNION ALL SELECT (SELECT min(h.name) FROM run_hosts h WHERE h.name > names.name), position + 1 \
        FROM names WHERE names.name IS NOT NULL AND position < 256)";

const NEWEST_FIRST: &str = "ORDER BY h.started_at DESC, r.id DESC";

/// Fact-gathering results of one host and run that are merged, the latest ones.
const FACT_RESULTS: usize = 50;

fn select() -> String {
    let columns = HostRow::columns("h.");
    format!(
        "SELECT {columns}, h.status, r.id, r.started_at, r.series FROM run_hosts h JOIN runs r ON r.run_key = h.run_key"
    )
}

fn take_host(mut row: Row) -> db::Result<(u32, RunHost)> {
    let HostRow {
        number, name, account, ..
    } = HostRow::take(&mut row)?;
    let (status, run_id, started_at, series) = (row.take()?, row.take()?, row.take()?, row.take()?);
    let (counts, recap, recap_carried) = (account.tally.counts, account.recap, account.carried);
    Ok((
        number,
        RunHost {
            name,
            run_id,
            started_at,
            series,
            status,
            counts,
            recap,
            recap_carried,
        },
    ))
}

impl Reader<'_> {
    pub fn hosts_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        let run = self.find(run)?.scope();
        let hosts = self.hosts_in(run, filter, Window::forwards(paging)?)?;
        Ok(paging.page(hosts, |(number, _)| *number).map(|(_, host)| host))
    }

    pub(super) fn hosts_in(&mut self, run: RunScope, filter: &Filter, window: Window) -> Result<Vec<(u32, RunHost)>> {
        let mut conditions = Conditions::default();
        conditions.names("h.name", &filter.host);
        conditions.one_of("h.status", &filter.status);
        let sql = format!("{} {}", select(), window.clauses("h", run, &mut conditions));
        Ok(self
            .db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(take_host)
            .collect::<db::Result<_>>()?)
    }

    /// By name. Each host appears as the latest run that passes the filter saw it.
    pub fn hosts(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        let mut after: String = paging.after()?.unwrap_or_default();
        let mut hosts = Vec::new();
        'names: loop {
            let mut conditions = Conditions::default();
            conditions.bind(&*after);
            conditions.names("name", &filter.host);
            let sql = format!(
                "{NEXT_NAMES} SELECT name, {} FROM names WHERE name IS NOT NULL ORDER BY position",
                conditions.clause()
            );
            let rows = self.db.query(&sql, &conditions.parameters)?;
            if rows.is_empty() {
                break;
            }
            for mut row in rows {
                after = row.take()?;
                if row.take()? {
                    let state = self.latest_state(&after, filter)?;
                    hosts.extend(state.filter(|host| {
                        (filter.status.is_empty() || filter.status.contains(&host.status))
                            && filter.not_seen_since.is_none_or(|time| host.started_at < time)
                    }));
                }
                if hosts.len() == paging.rows_to_fetch() {
                    break 'names;
                }
            }
        }
        Ok(paging.page(hosts, |host| host.name.clone()))
    }

    /// A host as each of its runs saw it, newest first.
    pub fn runs_of_host(&mut self, name: &str, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        self.require_host(name)?;
        let mut conditions = Conditions::default();
        conditions.one_of("h.status", &filter.status);
        if let Some(key @ (started_at, _)) = paging.after()? {
            conditions.compare("h.started_at <=", Some(started_at));
            conditions.before("h.started_at, r.id", key);
        }
        let states = self.states(name, conditions, filter, paging.rows_to_fetch())?;
        Ok(paging.page(states, |host| (host.started_at.millis(), host.run_id)))
    }

    /// A dry run leaves a host as it was, so it counts only for a host that has no other.
    fn latest_state(&mut self, name: &str, filter: &Filter) -> Result<Option<RunHost>> {
        let mut real = Conditions::default();
        real.compare(
            "coalesce(r.check_mode, 0) =",
            (!filter.asks_about_dry_runs()).then_some(false),
        );
        match self.states(name, real, filter, 1)?.pop() {
            None => Ok(self.states(name, Conditions::default(), filter, 1)?.pop()),
            found => Ok(found),
        }
    }

    fn states(
        &mut self,
        name: &str,
        mut conditions: Conditions,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<RunHost>> {
        conditions.compare("h.name =", Some(name));
        conditions.run(filter);
        conditions.period("h.started_at", filter);
        let limit = conditions.bind(limit as i64);
        let sql = format!(
            "{} WHERE {} {NEWEST_FIRST} LIMIT {limit}",
            select(),
            conditions.clause()
        );
        self.db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(|row| Ok(take_host(row)?.1))
            .collect()
    }

    pub(super) fn require_host(&mut self, name: &str) -> Result<RunHost> {
        let latest = self.latest_state(name, &Filter::default())?;
        latest.ok_or_else(|| Error::NoSuchHost(name.to_owned()))
    }

    pub fn host(&mut self, name: &str) -> Result<HostDetail> {
        let host = self.require_host(name)?;
        let sql = format!(
            "SELECT r.id, h.run_key, h.number FROM run_hosts h JOIN runs r ON r.run_key = h.run_key \
             WHERE h.name = ?1 AND h.has_facts = 1 AND r.id IS NOT NULL {NEWEST_FIRST} LIMIT 1"
        );
        let Some(mut row) = self.db.row(&sql, &values![name])? else {
            return Ok(HostDetail {
                host,
                facts: None,
                facts_run_id: None,
            });
        };
        let facts_run_id = row.take()?;
        Ok(HostDetail {
            host,
            facts: Some(self.facts(row.take()?, row.take()?)?),
            facts_run_id,
        })
    }

    /// A later `setup` with a filter adds to what an earlier one found.
    fn facts(&mut self, run_key: i64, host: u32) -> Result<BTreeMap<String, Json>> {
        #[derive(Deserialize)]
        struct Gathered {
            ansible_facts: BTreeMap<String, Json>,
        }
        let sql = format!(
            "SELECT detail_no FROM results {index} WHERE run_key = ?1 AND host_no = ?2 AND facts = 1 \
             ORDER BY number DESC LIMIT {FACT_RESULTS}",
            index = (self.db.dialect().index_hint)("results_with_facts")
        );
        let (mut facts, mut blocks) = (BTreeMap::new(), OpenBlocks::of(run_key));
        for detail in self.db.column(&sql, &values![run_key, host])?.into_iter().rev() {
            let payload = blocks.detail(self, detail)?.payload;
            let gathered = payload.and_then(|payload| serde_json::from_str::<Gathered>(payload.get()).ok());
            facts.extend(gathered.into_iter().flat_map(|gathered| gathered.ansible_facts));
        }
        Ok(facts)
    }
}
