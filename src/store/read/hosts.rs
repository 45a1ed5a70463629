//! Hosts: those of one run, each as its latest run left it, and one host's history.

use super::Reader;
use super::filters::IS_DRY_RUN;
use super::host_choice::Unjudged;
use super::window::{RunPosition, RunScope, Window};
use crate::db::{FromRow, row};
use crate::model::access::Visibility;
use crate::model::id::RunId;
use crate::model::objects::{HostDetail, RunHost, RunRef};
use crate::model::time::Time;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::store::conditions::{Conditions, NAMES_PER_QUERY};
use crate::store::error::{Error, Result};
use crate::store::rows::parts::HostRow;

const HOSTS_WITH_RUNS: &str = "run_hosts h JOIN runs r ON r.run_key = h.run_key";
const NEWEST_FIRST: &str = "ORDER BY h.started_at DESC, r.id DESC";

row! {
    pub struct JoinedHost {
        row: HostRow,
        run_id: RunId,
        run_started_at: Time,
        series: Option<String>,
        series_id: Option<String>,
        series_label: Option<String>,
        check_mode: Option<bool>,
    }
}

impl JoinedHost {
    /// The beginning of a query, up to its WHERE.
    fn select(conditions: &mut Conditions, visibility: &Visibility) -> String {
        let series_label = conditions.series_label(visibility);
        format!(
            "SELECT {}, r.id AS run_id, r.started_at AS run_started_at, r.series, r.series_id, \
             {series_label} AS series_label, r.check_mode FROM {HOSTS_WITH_RUNS}",
            HostRow::select_list("h")
        )
    }

    pub fn into_host(self) -> RunHost {
        let counted_recap = self.row.totals().tally.as_recap();
        RunHost {
            name: self.row.name,
            run_id: self.run_id,
            started_at: self.run_started_at,
            series: self.series,
            series_id: self.series_id,
            series_label: self.series_label,
            check_mode: self.check_mode,
            status: self.row.status,
            counts: self.row.counts,
            counted_recap,
            recap: self.row.recap,
            recap_carried: self.row.carried,
            open_failure_count: None,
        }
    }
}

row! {
    struct HostName {
        name: String,
        is_matching: bool,
    }
}

impl Reader<'_> {
    /// A run's hosts, in the order in which they first appeared.
    pub fn hosts_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        let run = self.find_scope(run)?;
        let hosts = self.hosts_in(run, filter, Window::of_page(paging)?)?;
        let page = paging.page(hosts, |host| host.row.number);
        Ok(page.map(JoinedHost::into_host))
    }

    pub(super) fn hosts_in(&mut self, run: RunScope, filter: &Filter, window: Window) -> Result<Vec<JoinedHost>> {
        let mut conditions = Conditions::default();
        conditions.matches_any("h.name", &filter.host);
        conditions.equals_any("h.status", &filter.status);
        let select = JoinedHost::select(&mut conditions, &self.visibility);
        let sql = format!("{select} {}", window.clauses("h", run, &mut conditions));
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// All hosts by name, each as it was in its latest run that passes the filter.
    pub fn hosts(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        let mut after: String = paging.after()?.unwrap_or_default();
        let mut hosts = Vec::new();
        let mut unjudged = Unjudged::default();
        while hosts.len() < paging.rows_to_fetch()
            && let Some(names) = self.next_hosts_in_place(&mut after, filter)?
        {
            for name in self.choose_hosts(names, filter, &mut unjudged)? {
                if hosts.len() < paging.rows_to_fetch()
                    && let Some(host) = self.state_to_list(&name, filter)?
                    && is_in_wanted_state(&host, filter)
                {
                    hosts.push(self.with_open_failure_count(host, &filter.place())?);
                }
            }
        }

        let page = paging.page(hosts, |host| host.name.clone());
        if page.next.is_some()
            && let Some(last) = page.items.last()
        {
            unjudged.keep_up_to(&last.name);
        }
        Ok(page.with_caveats(unjudged.into_caveats()))
    }

    /// Takes the next few names after `after`, which it moves on. It gives those that match the filter's names and had a
    /// run in its place, or `None` when no name is left.
    pub(super) fn next_hosts_in_place(&mut self, after: &mut String, filter: &Filter) -> Result<Option<Vec<String>>> {
        let names = self.next_host_names(after, &filter.host)?;
        let Some(last) = names.last() else {
            return Ok(None);
        };
        after.clone_from(&last.name);
        let matching: Vec<_> = names
            .into_iter()
            .filter(|host| host.is_matching)
            .map(|host| host.name)
            .collect();
        if matching.is_empty() {
            return Ok(Some(matching));
        }

        let mut conditions = Conditions::default();
        let names = conditions.names_table(&matching);
        conditions.require_visible("h.team", &self.visibility);
        conditions.filter_runs(&filter.place(), &self.visibility);
        let sql = format!(
            "{names} SELECT name FROM names WHERE (SELECT h.number FROM run_hosts h CROSS JOIN runs r \
             WHERE h.name = names.name AND r.run_key = h.run_key AND {} LIMIT 1) IS NOT NULL",
            conditions.clause()
        );
        let mut in_place: Vec<String> = self.db.fetch_column(&sql, &conditions.parameters)?;
        in_place.sort();
        Ok(Some(in_place))
    }

    /// The next few names after this one. Those that match no pattern are given too, so that the caller can go past them.
    fn next_host_names(&mut self, after: &str, patterns: &[Pattern]) -> Result<Vec<HostName>> {
        let Visibility::Teams(teams) = self.visibility.clone() else {
            return self.next_host_names_in(&Visibility::Everything, after, patterns);
        };
        // An index has the names in order only within one team.
        let mut names = Vec::new();
        for team in &teams {
            names.extend(self.next_host_names_in(&Visibility::of(Some(team)), after, patterns)?);
        }
        names.sort_by(|first, second| first.name.cmp(&second.name));
        names.dedup_by(|first, second| first.name == second.name);
        names.truncate(NAMES_PER_QUERY);
        Ok(names)
    }

    /// The query hops through an index from each name to the next, so unlike DISTINCT its cost does not grow with the
    /// history.
    fn next_host_names_in(&mut self, part: &Visibility, after: &str, patterns: &[Pattern]) -> Result<Vec<HostName>> {
        let mut conditions = Conditions::default();
        let after = conditions.bind(after);
        let is_visible = conditions.subclause(|inner| inner.require_visible("h.team", part));
        let next_name = format!(
            "SELECT min(h.name) FROM run_hosts h WHERE {} AND h.name >",
            is_visible.as_deref().unwrap_or("TRUE")
        );
        conditions.matches_any("name", patterns);
        let sql = format!(
            "WITH RECURSIVE names (name, position) AS ( \
                 SELECT ({next_name} {after}), 1 \
                 UNION ALL SELECT ({next_name} names.name), position + 1 \
                 FROM names WHERE names.name IS NOT NULL AND position < {NAMES_PER_QUERY}) \
             SELECT name, {} AS is_matching FROM names WHERE name IS NOT NULL ORDER BY position",
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// A host as it was in each of its runs, newest first.
    pub fn runs_of_host(&mut self, name: &str, filter: &Filter, paging: &Paging) -> Result<Page<RunHost>> {
        self.require_host(name)?;
        let mut conditions = Conditions::default();
        conditions.equals_any("h.status", &filter.status);
        if let Some(position) = paging.after::<RunPosition>()? {
            // The index can serve this comparison, and not the exact one that follows.
            conditions.compare("h.started_at", "<=", position.ordered_at_ms);
            position.require_older(&mut conditions, "h.started_at");
        }
        let states = self.newest_states(name, conditions, filter, paging.rows_to_fetch())?;
        let page = paging.page(states, |host| RunPosition::new(host.row.run_ordered_at, host.run_id));
        Ok(page.map(JoinedHost::into_host))
    }

    /// A host as its latest run left it, with the latest value of each of its facts. Of the filter, only its place counts.
    pub fn host(&mut self, name: &str, filter: &Filter) -> Result<HostDetail> {
        let place = filter.place();
        let latest = self.latest_state(name, &place)?;
        let latest = latest.ok_or_else(|| Error::NoSuchHost(name.to_owned()))?;
        let host = self.with_open_failure_count(latest, &place)?;
        let merged = self.merged_facts(name, &place)?;
        let groups = self.groups_of(&[name.to_owned()], &place)?.remove(name);
        Ok(HostDetail {
            host,
            groups: groups.map(Vec::from_iter),
            facts_run_id: merged.as_ref().map(|merged| merged.newest_run),
            facts_oldest_run_id: merged.as_ref().map(|merged| merged.oldest_run),
            facts: merged.map(|merged| merged.facts),
        })
    }

    /// It is an error if no run has the host.
    pub(super) fn require_host(&mut self, name: &str) -> Result<()> {
        match self.latest_state(name, &Filter::default())? {
            Some(_) => Ok(()),
            None => Err(Error::NoSuchHost(name.to_owned())),
        }
    }

    fn with_open_failure_count(&mut self, host: JoinedHost, place: &Filter) -> Result<RunHost> {
        let mut conditions = Conditions::default();
        conditions.compare("f.host", "=", host.row.name.as_str());
        conditions.require_visible("f.team", &self.visibility);
        conditions.filter_runs(place, &self.visibility);
        let sql = format!(
            "SELECT count(DISTINCT f.failure_id) FROM undismissed_failures f CROSS JOIN runs r \
             WHERE r.run_key = f.run_key AND {} AND f.closed_by IS NULL AND f.dry_run = 0",
            conditions.clause()
        );
        Ok(RunHost {
            open_failure_count: Some(self.db.fetch_value(&sql, &conditions.parameters)?),
            ..host.into_host()
        })
    }

    /// In a list of failing hosts, each is shown as its latest open failure left it, whatever has run on it since.
    fn state_to_list(&mut self, name: &str, filter: &Filter) -> Result<Option<JoinedHost>> {
        if !filter.only_failing {
            return self.latest_state(name, filter);
        }

        let of_host = Filter {
            host: vec![Pattern::exact(name)],
            ..filter.clone()
        };
        let Some(failure) = self.open_failures(&of_host, &Paging::first(1))?.items.pop() else {
            return Ok(None);
        };
        let mut conditions = Conditions::default();
        conditions.compare("r.id", "=", failure.last_run_id);
        conditions.compare("h.name", "=", name);
        conditions.add("h.started_at = r.ordered_at");
        let select = JoinedHost::select(&mut conditions, &self.visibility);
        let sql = format!("{select} WHERE {}", conditions.clause());
        Ok(self.db.fetch_first(&sql, &conditions.parameters)?)
    }

    /// A dry run leaves a host as it was, so it counts only if the host has no real run or the filter asks for dry ones.
    fn latest_state(&mut self, name: &str, filter: &Filter) -> Result<Option<JoinedHost>> {
        if !filter.mentions_check_mode() {
            let mut real_runs = Conditions::default();
            real_runs.compare(IS_DRY_RUN, "=", false);
            if let Some(state) = self.newest_states(name, real_runs, filter, 1)?.pop() {
                return Ok(Some(state));
            }
        }
        Ok(self.newest_states(name, Conditions::default(), filter, 1)?.pop())
    }

    /// The host in each of its newest runs that meet `conditions` and pass the filter.
    fn newest_states(
        &mut self,
        name: &str,
        mut conditions: Conditions,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<JoinedHost>> {
        conditions.compare("h.name", "=", name);
        conditions.require_visible("h.team", &self.visibility);
        conditions.filter_runs(filter, &self.visibility);
        conditions.filter_period("h.started_at", filter);
        let limit = conditions.bind(limit as i64);
        let select = JoinedHost::select(&mut conditions, &self.visibility);
        let sql = format!("{select} WHERE {} {NEWEST_FIRST} LIMIT {limit}", conditions.clause());
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }
}

/// These filters apply to a host's latest state. They must not choose which run counts as its latest.
fn is_in_wanted_state(host: &JoinedHost, filter: &Filter) -> bool {
    let has_wanted_status = filter.status.is_empty() || filter.status.contains(&host.row.status);
    let is_old_enough = filter.not_seen_since.is_none_or(|time| host.row.run_ordered_at < time);
    has_wanted_status && is_old_enough
}
