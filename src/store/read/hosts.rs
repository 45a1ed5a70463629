//! The hosts of one run, and one host with its history.

use super::Reader;
use super::window::{RunPosition, RunScope, Window};
use crate::db::{FromRow, row};
use crate::model::access::Visibility;
use crate::model::id::RunId;
use crate::model::objects::{HostDetail, RunHost, RunRef};
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::{Error, Result};
use crate::store::rows::parts::HostRow;

pub(super) const HOSTS_WITH_RUNS: &str = "run_hosts h JOIN runs r ON r.run_key = h.run_key";
pub(super) const NEWEST_FIRST: &str = "ORDER BY h.started_at DESC, r.id DESC";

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
    /// The beginning of a query, up to its WHERE. The tables must have the host `h` and its run `r`.
    pub(super) fn select(tables: &str, conditions: &mut Conditions, visibility: &Visibility) -> String {
        let series_label = conditions.series_label(visibility);
        format!(
            "SELECT {}, r.id AS run_id, r.started_at AS run_started_at, r.series, r.series_id, \
             {series_label} AS series_label, r.check_mode FROM {tables}",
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
        let select = JoinedHost::select(HOSTS_WITH_RUNS, &mut conditions, &self.visibility);
        let sql = format!("{select} {}", window.clauses("h", run, &mut conditions));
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
        let latest = self.latest_states(&[name.to_owned()], &place)?;
        let host = self.with_open_failure_counts(latest, &place)?.pop();
        let host = host.ok_or_else(|| Error::NoSuchHost(name.to_owned()))?;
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
        match self.hosts_in_place(&[name.to_owned()], &Filter::default())?.first() {
            Some(_) => Ok(()),
            None => Err(Error::NoSuchHost(name.to_owned())),
        }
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
        let select = JoinedHost::select(HOSTS_WITH_RUNS, &mut conditions, &self.visibility);
        let sql = format!("{select} WHERE {} {NEWEST_FIRST} LIMIT {limit}", conditions.clause());
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }
}
