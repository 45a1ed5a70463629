//! Hosts' latest facts: all of one host's, and one fact of many hosts.
//!
//! A `setup` with a filter or a subset gathers only some facts, so each has the value of the latest gathering that has
//! it. Nothing is taken from before a gathering of all facts, because what that one lacks is gone from the host.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Reader;
use crate::db::{FromRow, row, values};
use crate::model::facts::{FactKey, Facts};
use crate::model::id::RunId;
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::store::conditions::Conditions;
use crate::store::details::DetailCache;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::facts::{FactSet, GatheringRow, facts_of_payload};

/// A host's facts come from at most this many of its latest gatherings.
const MAX_GATHERINGS: usize = 1000;

const NEWEST_FIRST: &str = "ORDER BY g.ordered_at DESC, r.id DESC, g.number DESC";

pub struct MergedFacts {
    pub facts: Facts,
    pub newest_run: RunId,
    /// The oldest run from which a fact is taken.
    pub oldest_run: RunId,
}

pub enum LatestFact {
    Value(Value),
    /// All of the host's facts were gathered, and this is not among them.
    Absent,
    /// No run has gathered it.
    Unknown,
}

row! {
    pub(super) struct Gathering {
        pub row: GatheringRow,
        pub run_key: RunKey,
        pub run_id: RunId,
        pub run_started_at: Time,
        pub environment: Option<String>,
    }
}

row! {
    struct LatestSet {
        host: String,
        is_complete: bool,
        data: Vec<u8>,
    }
}

impl Reader<'_> {
    pub(super) fn merged_facts(&mut self, host: &str, filter: &Filter) -> Result<Option<MergedFacts>> {
        let gatherings = self.gatherings_of(host, filter, MAX_GATHERINGS)?;
        let Some(newest) = gatherings.first() else {
            return Ok(None);
        };
        let mut merged = MergedFacts {
            facts: Facts::new(),
            newest_run: newest.run_id,
            oldest_run: newest.run_id,
        };
        for gathering in &gatherings {
            for (name, value) in self.all_facts_of(gathering, &mut None)? {
                merged.facts.entry(name).or_insert_with(|| {
                    merged.oldest_run = gathering.run_id;
                    value
                });
            }
            if gathering.row.is_complete {
                break;
            }
        }
        Ok(Some(merged))
    }

    /// One fact of each of the hosts, in their order, from the runs in the filter's place.
    pub(super) fn latest_facts(&mut self, hosts: &[String], key: &FactKey, filter: &Filter) -> Result<Vec<LatestFact>> {
        let mut latest_sets = self.latest_sets(hosts, filter)?;
        let mut details = None;
        let mut facts = Vec::new();
        for host in hosts {
            let Some(latest) = latest_sets.remove(host) else {
                facts.push(LatestFact::Unknown);
                continue;
            };
            if key.is_steady() {
                let set = FactSet::decompress(&latest.data)?;
                let value = key.find(|name| set.get(name));
                if value.is_some() || latest.is_complete || key.has_parent(|name| set.get(name).is_some()) {
                    facts.push(value.map_or(LatestFact::Absent, LatestFact::Value));
                    continue;
                }
            }
            let limit = if latest.is_complete { 1 } else { MAX_GATHERINGS };
            let gatherings = self.gatherings_of(host, filter, limit)?;
            facts.push(self.search_gatherings(&gatherings, key, &mut details)?);
        }
        Ok(facts)
    }

    fn latest_sets(&mut self, hosts: &[String], filter: &Filter) -> Result<HashMap<String, LatestSet>> {
        if hosts.is_empty() {
            return Ok(HashMap::new());
        }
        let mut conditions = Conditions::default();
        let names = conditions.names_table(hosts);
        conditions.filter_runs(&filter.place(), &self.visibility);
        let of_latest = format!(
            "FROM gatherings g CROSS JOIN runs r WHERE g.host = names.name AND r.run_key = g.run_key AND {} {NEWEST_FIRST} LIMIT 1",
            conditions.clause()
        );
        let sql = format!(
            "{names} SELECT latest.host, latest.is_complete, \
                 (SELECT data FROM fact_sets WHERE digest = latest.fact_set) AS data \
             FROM names CROSS JOIN gatherings latest \
             WHERE latest.run_key = (SELECT g.run_key {of_latest}) AND latest.number = (SELECT g.number {of_latest})"
        );
        let rows: Vec<LatestSet> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(|row| (row.host.clone(), row)).collect())
    }

    fn search_gatherings(
        &mut self,
        gatherings: &[Gathering],
        key: &FactKey,
        details: &mut Option<DetailCache>,
    ) -> Result<LatestFact> {
        let mut searched_sets = HashSet::new();
        for gathering in gatherings {
            let is_searched = !searched_sets.insert(gathering.row.fact_set) && key.is_steady();
            if !is_searched {
                let facts = self.all_facts_of(gathering, details)?;
                if let Some(value) = key.find(|name| facts.get(name).map(|json| json.get())) {
                    return Ok(LatestFact::Value(value));
                }
                if key.has_parent(|name| facts.contains_key(name)) {
                    return Ok(LatestFact::Absent);
                }
            }
            if gathering.row.is_complete {
                return Ok(LatestFact::Absent);
            }
        }
        Ok(LatestFact::Unknown)
    }

    /// The host's gatherings in the filter's place, newest first.
    pub(super) fn gatherings_of(&mut self, host: &str, filter: &Filter, limit: usize) -> Result<Vec<Gathering>> {
        let mut conditions = Conditions::default();
        conditions.compare("g.host", "=", host);
        conditions.filter_runs(&filter.place(), &self.visibility);
        let sql = format!(
            "SELECT {}, g.run_key, r.id AS run_id, r.started_at AS run_started_at, r.environment \
             FROM gatherings g CROSS JOIN runs r WHERE r.run_key = g.run_key AND {} {NEWEST_FIRST} LIMIT {limit}",
            GatheringRow::select_list("g"),
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    fn all_facts_of(&mut self, gathering: &Gathering, details: &mut Option<DetailCache>) -> Result<Facts> {
        let sql = "SELECT detail_no FROM results WHERE run_key = ?1 AND number = ?2";
        let number = self
            .db
            .fetch_value(sql, &values![gathering.run_key, gathering.row.number])?;
        let detail = DetailCache::of_run(details, gathering.run_key).detail(&mut *self.db, number)?;
        Ok(detail.payload.as_ref().and_then(facts_of_payload).unwrap_or_default())
    }
}
