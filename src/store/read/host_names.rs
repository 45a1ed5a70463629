//! Goes through the names of all hosts, a few at a time.
//!
//! A query hops through an index from each name to the next, so unlike DISTINCT its cost does not grow with the history.

use super::Reader;
use crate::db::row;
use crate::model::access::Visibility;
use crate::query::filter::{Filter, Pattern};
use crate::store::conditions::{Conditions, NAMES_PER_QUERY};
use crate::store::error::Result;

/// The rows `h` that have the names. Each of these has an index.
#[derive(Clone, Copy)]
struct Source {
    table: &'static str,
    column: &'static str,
    condition: &'static str,
}

const ALL_HOSTS: Source = Source {
    table: "run_hosts",
    column: "h.name",
    condition: "TRUE",
};
/// The hosts that some run has left neither ok nor changed.
const HOSTS_ONCE_NOT_OK: Source = Source {
    condition: "h.status > 1",
    ..ALL_HOSTS
};
const FAILING_HOSTS: Source = Source {
    table: "failures",
    column: "h.host",
    condition: "h.is_latest = 1",
};

/// A place in the order of names.
pub(super) struct HostNames {
    source: Source,
    pub last_name: String,
    step_size: usize,
}

impl HostNames {
    pub fn after(last_name: String) -> Self {
        Self {
            source: ALL_HOSTS,
            last_name,
            step_size: NAMES_PER_QUERY,
        }
    }

    /// Passes over the hosts that a smaller index shows not to be in the state that the filter asks for.
    pub fn narrow_for_list(&mut self, filter: &Filter, visibility: &Visibility) {
        let wants_ok_hosts = filter.status.is_empty() || filter.status.iter().any(|status| status.has_succeeded());
        if filter.only_failing {
            self.source = FAILING_HOSTS;
        } else if !wants_ok_hosts && matches!(visibility, Visibility::Everything) {
            self.source = HOSTS_ONCE_NOT_OK;
        }
    }

    pub fn shorten_steps(&mut self, step_size: usize) {
        self.step_size = self.step_size.min(step_size);
    }
}

row! {
    struct HostName {
        name: String,
        is_matching: bool,
    }
}

impl Reader<'_> {
    /// Takes the next few names, and gives those that match a pattern. It gives `None` when no name is left.
    pub(super) fn next_host_names(
        &mut self,
        place: &mut HostNames,
        patterns: &[Pattern],
    ) -> Result<Option<Vec<String>>> {
        // An index has the names in order only within one team.
        let parts = match &self.visibility {
            Visibility::Teams(teams) => teams.iter().map(|team| Visibility::of(Some(team))).collect(),
            Visibility::Everything => vec![Visibility::Everything],
        };
        let mut names = Vec::new();
        for part in &parts {
            names.extend(self.next_host_names_in(part, place, patterns)?);
        }
        names.sort_by(|first, second| first.name.cmp(&second.name));
        names.dedup_by(|first, second| first.name == second.name);
        names.truncate(place.step_size);

        let Some(last) = names.last() else {
            return Ok(None);
        };
        place.last_name.clone_from(&last.name);
        let matching = names.into_iter().filter(|host| host.is_matching);
        Ok(Some(matching.map(|host| host.name).collect()))
    }

    fn next_host_names_in(
        &mut self,
        part: &Visibility,
        place: &HostNames,
        patterns: &[Pattern],
    ) -> Result<Vec<HostName>> {
        let Source {
            table,
            column,
            condition,
        } = place.source;
        let mut conditions = Conditions::default();
        let after = conditions.bind(place.last_name.as_str());
        let is_wanted = conditions.subclause(|inner| {
            inner.add(condition);
            inner.require_visible("h.team", part);
        });
        let next_name = format!(
            "SELECT min({column}) FROM {table} h WHERE {} AND {column} >",
            is_wanted.unwrap_or_default()
        );
        conditions.matches_any("name", patterns);
        let sql = format!(
            "WITH RECURSIVE names (name, position) AS ( \
                 SELECT ({next_name} {after}), 1 \
                 UNION ALL SELECT ({next_name} names.name), position + 1 \
                 FROM names WHERE names.name IS NOT NULL AND position < {}) \
             SELECT name, {} AS is_matching FROM names WHERE name IS NOT NULL",
            place.step_size,
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// Keeps those of a few hosts that had a run in the filter's place.
    pub(super) fn hosts_in_place(&mut self, hosts: &[String], filter: &Filter) -> Result<Vec<String>> {
        if hosts.is_empty() {
            return Ok(Vec::new());
        }
        let mut conditions = Conditions::default();
        let names = conditions.names_table(hosts);
        conditions.require_visible("h.team", &self.visibility);
        conditions.filter_runs(&filter.place(), &self.visibility);
        let sql = format!(
            "{names} SELECT name FROM names WHERE (SELECT h.number FROM run_hosts h CROSS JOIN runs r \
             WHERE h.name = names.name AND r.run_key = h.run_key AND {} LIMIT 1) IS NOT NULL",
            conditions.clause()
        );
        Ok(self.db.fetch_column(&sql, &conditions.parameters)?)
    }
}
