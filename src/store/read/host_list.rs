//! The list of all hosts, each as its latest run left it.

use std::collections::HashMap;

use super::Reader;
use super::filters::IS_DRY_RUN;
use super::host_choice::Unjudged;
use super::host_names::HostNames;
use super::hosts::{JoinedHost, NEWEST_FIRST};
use crate::db::row;
use crate::model::objects::RunHost;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::Result;

/// A short page is not filled with fewer names at a time than this, since a filter may pass few of them.
const MIN_NAMES_PER_STEP: usize = 64;

row! {
    struct OpenFailureCount {
        host: String,
        open_count: i64,
    }
}

impl Reader<'_> {
    /// All hosts by name, each as it was in its latest run that passes the filter.
    pub fn hosts(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        let wanted_count = paging.rows_to_fetch();
        let mut names = HostNames::after(paging.after()?.unwrap_or_default());
        names.narrow_for_list(filter, &self.visibility);
        if filter.group.is_empty() && filter.facts.is_empty() {
            names.shorten_steps(wanted_count.max(MIN_NAMES_PER_STEP));
        }

        let mut states = Vec::new();
        let mut unjudged = Unjudged::default();
        while states.len() < wanted_count
            && let Some(step) = self.next_host_names(&mut names, &filter.host)?
        {
            let chosen = self.choose_hosts(step, filter, &mut unjudged)?;
            states.extend(self.latest_states(&chosen, filter)?);
        }
        states.truncate(wanted_count);

        let hosts = self.with_open_failure_counts(states, &filter.place())?;
        let page = paging.page(hosts, |host| host.name.clone());
        if page.next.is_some()
            && let Some(last) = page.items.last()
        {
            unjudged.keep_up_to(&last.name);
        }
        self.keep_hosts_in_place(&mut unjudged, filter)?;
        Ok(page.with_caveats(unjudged.into_caveats()))
    }

    /// Each of the hosts in its latest run that passes the filter, by name.
    pub(super) fn latest_states(&mut self, hosts: &[String], filter: &Filter) -> Result<Vec<JoinedHost>> {
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let mut conditions = Conditions::default();
        let names = conditions.names_table(hosts);
        let run_key = if filter.only_failing {
            self.run_of_latest_failure(&mut conditions, filter)
        } else {
            self.latest_run(&mut conditions, filter)
        };
        conditions.add("h.name = latest.name AND r.run_key = latest.run_key");
        // The sum keeps the primary key from being used, which would read all of the run's hosts.
        conditions.add("h.started_at = r.ordered_at AND h.run_key + 0 = r.run_key");
        conditions.require_visible("h.team", &self.visibility);
        // These two apply to a host's latest state. They must not choose which run counts as its latest.
        conditions.equals_any("h.status", &filter.status);
        if let Some(time) = filter.not_seen_since {
            conditions.compare("h.started_at", "<", time);
        }

        let tables = "latest CROSS JOIN runs r CROSS JOIN run_hosts h";
        let select = JoinedHost::select(tables, &mut conditions, &self.visibility);
        let sql = format!(
            "{names}, latest AS MATERIALIZED (SELECT name, {run_key} AS run_key FROM names) \
             {select} WHERE {} ORDER BY h.name",
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// Makes the expression for the key of the latest run of `names.name`. A dry run leaves a host as it was, so it counts
    /// only if the host has no real run or the filter asks for dry ones.
    fn latest_run(&self, conditions: &mut Conditions, filter: &Filter) -> String {
        let passes = conditions.subclause(|inner| {
            inner.add("h.name = names.name AND r.run_key = h.run_key");
            inner.require_visible("h.team", &self.visibility);
            inner.filter_runs(filter, &self.visibility);
            inner.filter_period("h.started_at", filter);
        });
        let runs = format!(
            "SELECT h.run_key FROM run_hosts h CROSS JOIN runs r WHERE {}",
            passes.unwrap_or_default()
        );
        let latest = format!("({runs} {NEWEST_FIRST} LIMIT 1)");
        if filter.mentions_check_mode() {
            return latest;
        }
        format!("coalesce(({runs} AND {IS_DRY_RUN} = 0 {NEWEST_FIRST} LIMIT 1), {latest})")
    }

    /// In a list of failing hosts, each is shown as its latest open failure left it, whatever has run on it since.
    fn run_of_latest_failure(&self, conditions: &mut Conditions, filter: &Filter) -> String {
        let passes = conditions.subclause(|inner| inner.filter_open_failures(filter, &self.visibility));
        format!(
            "(SELECT f.run_key FROM open_failures f CROSS JOIN runs r WHERE f.host = names.name AND {} \
             ORDER BY f.ordered_at DESC, f.run_id DESC LIMIT 1)",
            passes.unwrap_or_default()
        )
    }

    pub(super) fn with_open_failure_counts(&mut self, states: Vec<JoinedHost>, place: &Filter) -> Result<Vec<RunHost>> {
        let mut hosts: Vec<RunHost> = states.into_iter().map(JoinedHost::into_host).collect();
        let (Some(first), Some(last)) = (hosts.first(), hosts.last()) else {
            return Ok(hosts);
        };
        let mut conditions = Conditions::default();
        conditions.compare("f.host", ">=", first.name.as_str());
        conditions.compare("f.host", "<=", last.name.as_str());
        conditions.filter_open_failures(place, &self.visibility);
        let sql = format!(
            "SELECT f.host, count(*) AS open_count FROM open_failures f CROSS JOIN runs r WHERE {} GROUP BY f.host",
            conditions.clause()
        );
        let rows: Vec<OpenFailureCount> = self.db.fetch_all(&sql, &conditions.parameters)?;

        let counts: HashMap<_, _> = rows.into_iter().map(|row| (row.host, row.open_count)).collect();
        for host in &mut hosts {
            host.open_failure_count = Some(counts.get(&host.name).copied().unwrap_or(0));
        }
        Ok(hosts)
    }
}
