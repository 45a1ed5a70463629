//! Counts hosts by their latest value of one fact.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::Reader;
use super::facts::LatestFact;
use super::host_choice::{Unjudged, describe_hosts};
use super::host_names::HostNames;
use crate::model::caveat::Caveat;
use crate::model::facts::FactKey;
use crate::model::fleet::{FactCount, MAX_LISTED_HOSTS};
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::error::Result;

/// Counting stops at this many bytes of distinct values, as a large fact may differ on every host.
const MAX_VALUE_BYTES: usize = 16 * 1024 * 1024;

impl Reader<'_> {
    /// The hosts by their latest value of a fact, beginning with the commonest.
    pub fn fact_counts(&mut self, key: &FactKey, filter: &Filter, paging: &Paging) -> Result<Page<FactCount>> {
        let mut counts: HashMap<String, FactCount> = HashMap::new();
        let mut value_bytes = 0;
        let mut unjudged = Unjudged::default();
        let mut lacking = BTreeSet::new();
        let mut caveats = Vec::new();

        let mut names = HostNames::after(String::new());
        while let Some(hosts) = self.next_host_names(&mut names, &filter.host)? {
            let hosts = self.choose_hosts(hosts, filter, &mut unjudged)?;
            let values = self.latest_facts(&hosts, key, filter)?;
            for (host, value) in hosts.into_iter().zip(values) {
                match value {
                    LatestFact::Value(value) => value_bytes += count_host(&mut counts, value, host),
                    LatestFact::Absent => {
                        lacking.insert(host);
                    }
                    LatestFact::Unknown => unjudged.add_without_fact(key, host),
                }
            }
            if value_bytes > MAX_VALUE_BYTES {
                let text = format!(
                    "The values are too many to count past the host {}. Name a part of the fact, with a dot.",
                    names.last_name
                );
                caveats.push(Caveat::new("too_many", text));
                break;
            }
        }

        if !lacking.is_empty() {
            let text = format!(
                "{} is not among the facts of {}.",
                key.as_str(),
                describe_hosts(lacking)
            );
            caveats.push(Caveat::new("absent", text));
        }
        self.keep_hosts_in_place(&mut unjudged, filter)?;
        caveats.extend(unjudged.into_caveats());
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by(|(a_text, a), (b_text, b)| (b.host_count, a_text).cmp(&(a.host_count, b_text)));
        let page = paging.part_of(counts)?.map(|(_, count)| count);
        Ok(page.with_caveats(caveats))
    }
}

/// Gives the size of the value if it is a new one.
fn count_host(counts: &mut HashMap<String, FactCount>, mut value: Value, host: String) -> usize {
    value.sort_all_objects();
    let text = value.to_string();
    let new_bytes = if counts.contains_key(&text) { 0 } else { text.len() };
    let count = counts.entry(text).or_insert(FactCount {
        value,
        host_count: 0,
        hosts: Vec::new(),
    });
    count.host_count += 1;
    if count.hosts.len() < MAX_LISTED_HOSTS {
        count.hosts.push(host);
    }
    new_bytes
}
