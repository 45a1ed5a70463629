//! A host's facts, merged by key from the runs that gathered them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Reader;
use super::details::DetailCache;
use crate::db::{row, values};
use crate::model::event::Json;
use crate::model::id::RunId;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;

/// Facts are merged from at most this many of a host's latest runs that gathered any.
const MAX_RUNS: usize = 500;
/// In one run, they are merged from at most this many of its last fact-gathering results.
const MAX_RESULTS_PER_RUN: usize = 50;

type Facts = BTreeMap<String, Json>;

pub struct MergedFacts {
    pub facts: Facts,
    pub newest_run: RunId,
    /// The oldest run from which a fact is taken.
    pub oldest_run: RunId,
}

row! {
    /// A host in a run that gathered its facts.
    struct FactSource {
        run_id: RunId,
        run_key: RunKey,
        host_number: u32,
    }
}

#[derive(Deserialize)]
struct SetupPayload {
    ansible_facts: Facts,
}

impl Reader<'_> {
    /// Gives each fact its latest value, since a `setup` with a filter or a subset gathers only some. It goes back no
    /// further than a gathering of all facts, because what that one lacks is gone from the host.
    pub(super) fn merged_facts(&mut self, host: &str) -> Result<Option<MergedFacts>> {
        let mut conditions = Conditions::default();
        conditions.compare("h.name", "=", host);
        conditions.require_visible("h.team", &self.visibility);
        let sql = format!(
            "SELECT r.id AS run_id, h.run_key, h.number AS host_number FROM run_hosts h JOIN runs r ON r.run_key = h.run_key \
             WHERE {} AND h.has_facts = 1 AND r.id IS NOT NULL \
             ORDER BY h.started_at DESC, r.id DESC LIMIT {MAX_RUNS}",
            conditions.clause()
        );
        let sources: Vec<FactSource> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let Some(newest) = sources.first() else {
            return Ok(None);
        };

        let mut merged = MergedFacts {
            facts: Facts::new(),
            newest_run: newest.run_id,
            oldest_run: newest.run_id,
        };
        for source in &sources {
            let has_found_all = self.add_older_facts(&mut merged, source)?;
            if has_found_all {
                break;
            }
        }
        Ok(Some(merged))
    }

    /// Adds the facts of one run that `merged` lacks. Returns whether the run gathered all facts.
    fn add_older_facts(&mut self, merged: &mut MergedFacts, source: &FactSource) -> Result<bool> {
        let sql = format!(
            "SELECT detail_no FROM results {index_hint} WHERE run_key = ?1 AND host_no = ?2 AND facts = 1 \
             ORDER BY number DESC LIMIT {MAX_RESULTS_PER_RUN}",
            index_hint = (self.db.dialect().index_hint)("results_with_facts")
        );
        let newest_first: Vec<Option<u32>> = self
            .db
            .fetch_column(&sql, &values![source.run_key, source.host_number])?;

        let mut details = DetailCache::new(source.run_key);
        let mut has_found_all = false;
        for detail_number in newest_first {
            let Some(payload) = details.detail(self, detail_number)?.payload else {
                continue;
            };
            let Ok(SetupPayload { ansible_facts }) = serde_json::from_str(payload.get()) else {
                continue;
            };
            has_found_all |= is_complete(&ansible_facts);
            for (key, value) in ansible_facts {
                merged.facts.entry(key).or_insert_with(|| {
                    merged.oldest_run = source.run_id;
                    value
                });
            }
        }
        Ok(has_found_all)
    }
}

/// `setup` names its subsets in a fact, which a filter removes like any other.
fn is_complete(facts: &Facts) -> bool {
    let subsets = facts
        .get("gather_subset")
        .and_then(|json| serde_json::from_str::<Vec<String>>(json.get()).ok());
    subsets.is_some_and(|subsets| subsets == ["all"]) && facts.contains_key("module_setup")
}
