//! The inventory groups of hosts. Each inventory's word counts as of the latest run in which it selected the host.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::Reader;
use crate::db::row;
use crate::query::filter::Filter;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::selected::SelectedHosts;

/// A cache that holds more hosts than this is emptied.
const MAX_CACHED_HOSTS: usize = 200_000;

/// Ansible puts every host in this group.
const ALL_GROUP: &str = "all";

/// Keeps the selections that it has read, since one run has the groups of many hosts.
#[derive(Default)]
pub struct SelectionCache {
    by_run: HashMap<RunKey, SelectedHosts>,
    host_count: usize,
}

row! {
    struct Membership {
        host: String,
        run_key: RunKey,
        inventory: Option<String>,
        ordered_at: i64,
    }
}

impl Reader<'_> {
    /// The groups of those of the hosts whose groups some run in the filter's place has recorded.
    pub(super) fn groups_of(&mut self, hosts: &[String], filter: &Filter) -> Result<HashMap<String, BTreeSet<String>>> {
        let mut conditions = Conditions::default();
        conditions.filter_runs(&filter.place(), &self.visibility);
        let sql = format!(
            "SELECT l.host, l.run_key, r.inventory, l.ordered_at FROM latest_runs l CROSS JOIN runs r \
             WHERE l.is_inventory = 1 AND r.run_key = l.run_key AND {} AND l.host IN",
            conditions.clause()
        );
        let mut memberships: Vec<Membership> =
            self.db
                .fetch_all_in(&sql, &conditions.parameters, hosts.iter().cloned())?;
        memberships.sort_by_key(|membership| std::cmp::Reverse((membership.ordered_at, membership.run_key)));

        // An ad-hoc command has no repository, so it gives the very same inventory another identity.
        let mut seen = HashSet::new();
        memberships.retain(|membership| seen.insert((membership.host.clone(), membership.inventory.clone())));

        let mut groups_by_host: HashMap<String, BTreeSet<String>> = HashMap::new();
        for Membership { host, run_key, .. } in memberships {
            let selected = self.selected_hosts(run_key)?.by_name.get(&host);
            if let Some(groups) = selected.and_then(|selected| selected.groups.as_ref()) {
                let all_groups = groups_by_host.entry(host).or_default();
                all_groups.extend(groups.iter().cloned());
                all_groups.insert(ALL_GROUP.to_owned());
            }
        }
        Ok(groups_by_host)
    }

    pub(super) fn selected_hosts(&mut self, key: RunKey) -> Result<&SelectedHosts> {
        let cache = &mut self.selection_cache;
        if cache.host_count > MAX_CACHED_HOSTS && !cache.by_run.contains_key(&key) {
            *cache = SelectionCache::default();
        }
        match cache.by_run.entry(key) {
            Entry::Occupied(cached) => Ok(cached.into_mut()),
            Entry::Vacant(entry) => {
                let selected = SelectedHosts::load(&mut *self.db, key)?;
                cache.host_count += selected.by_name.len();
                Ok(entry.insert(selected))
            }
        }
    }
}
