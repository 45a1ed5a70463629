//! Chooses hosts by their groups and facts, and says of which hosts that could not be told.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Reader;
use super::facts::LatestFact;
use crate::model::caveat::Caveat;
use crate::model::facts::FactKey;
use crate::phrasing::{plural, some_of};
use crate::query::filter::{FactFilter, Filter, Pattern};
use crate::store::conditions::NAMES_PER_QUERY;
use crate::store::error::Result;

const MAX_NAMED_HOSTS: usize = 5;

/// The hosts that were left out because it is not known whether they pass a filter.
#[derive(Default)]
pub struct Unjudged {
    without_groups: BTreeSet<String>,
    without_fact: BTreeMap<String, BTreeSet<String>>,
}

impl Unjudged {
    pub(super) fn add_without_fact(&mut self, key: &FactKey, host: String) {
        self.without_fact
            .entry(key.as_str().to_owned())
            .or_default()
            .insert(host);
    }

    /// Forgets the hosts that a later page will come to.
    pub fn keep_up_to(&mut self, last_name: &str) {
        for hosts in self.without_fact.values_mut().chain([&mut self.without_groups]) {
            hosts.retain(|host| host.as_str() <= last_name);
        }
    }

    pub fn into_caveats(self) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        if !self.without_groups.is_empty() {
            let text = format!(
                "No run has recorded the groups of {}.",
                describe_hosts(self.without_groups)
            );
            caveats.push(Caveat::new("no_groups", text));
        }
        for (key, hosts) in self.without_fact.into_iter().filter(|(_, hosts)| !hosts.is_empty()) {
            let text = format!("No run has gathered {key} from {}.", describe_hosts(hosts));
            caveats.push(Caveat::new("no_facts", text));
        }
        caveats
    }
}

pub(super) fn describe_hosts(hosts: BTreeSet<String>) -> String {
    let names: Vec<_> = hosts.into_iter().collect();
    format!(
        "{}: {}",
        plural(names.len(), "host"),
        some_of(&names, names.len(), MAX_NAMED_HOSTS)
    )
}

impl Reader<'_> {
    /// Keeps the hosts that pass the filter's groups and facts.
    pub fn choose_hosts(
        &mut self,
        hosts: Vec<String>,
        filter: &Filter,
        unjudged: &mut Unjudged,
    ) -> Result<Vec<String>> {
        if filter.group.is_empty() && filter.facts.is_empty() {
            return Ok(hosts);
        }
        let mut chosen = Vec::new();
        for step in hosts.chunks(NAMES_PER_QUERY) {
            let mut step = step.to_vec();
            if !filter.group.is_empty() {
                step = self.choose_by_groups(step, filter, unjudged)?;
            }
            for fact in &filter.facts {
                step = self.choose_by_fact(step, fact, filter, unjudged)?;
            }
            chosen.extend(step);
        }
        Ok(chosen)
    }

    /// Forgets the hosts that had no run in the filter's place, which nobody has asked about.
    pub(super) fn keep_hosts_in_place(&mut self, unjudged: &mut Unjudged, filter: &Filter) -> Result<()> {
        for hosts in unjudged.without_fact.values_mut().chain([&mut unjudged.without_groups]) {
            for step in Vec::from_iter(std::mem::take(hosts)).chunks(NAMES_PER_QUERY) {
                hosts.extend(self.hosts_in_place(step, filter)?);
            }
        }
        Ok(())
    }

    fn choose_by_groups(
        &mut self,
        hosts: Vec<String>,
        filter: &Filter,
        unjudged: &mut Unjudged,
    ) -> Result<Vec<String>> {
        let groups_by_host = self.groups_of(&hosts, filter)?;
        let mut chosen = Vec::new();
        for host in hosts {
            match groups_by_host.get(&host) {
                Some(groups) if groups.iter().any(|group| Pattern::allow(&filter.group, group)) => chosen.push(host),
                Some(_) => {}
                None => {
                    unjudged.without_groups.insert(host);
                }
            }
        }
        Ok(chosen)
    }

    fn choose_by_fact(
        &mut self,
        hosts: Vec<String>,
        fact: &FactFilter,
        filter: &Filter,
        unjudged: &mut Unjudged,
    ) -> Result<Vec<String>> {
        let values = self.latest_facts(&hosts, &fact.key, filter)?;
        let mut chosen = Vec::new();
        for (host, value) in hosts.into_iter().zip(values) {
            match value {
                LatestFact::Value(value) if has_value(&value, &fact.values) => chosen.push(host),
                LatestFact::Value(_) | LatestFact::Absent => {}
                LatestFact::Unknown => unjudged.add_without_fact(&fact.key, host),
            }
        }
        Ok(chosen)
    }
}

/// A list has a value if one of its elements does.
fn has_value(value: &Value, patterns: &[Pattern]) -> bool {
    match value {
        Value::String(text) => Pattern::allow(patterns, text),
        Value::Array(elements) => elements.iter().any(|element| has_value(element, patterns)),
        // Ansible prints `True`, and JSON has `true`.
        Value::Bool(flag)
            if patterns
                .iter()
                .any(|pattern| pattern.text.eq_ignore_ascii_case(&flag.to_string())) =>
        {
            true
        }
        other => Pattern::allow(patterns, &other.to_string()),
    }
}
