//! How a host's steady facts have changed from one gathering to the next.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::Reader;
use super::facts::Gathering;
use crate::model::caveat::Caveat;
use crate::model::facts::FactKey;
use crate::model::fleet::FactChange;
use crate::model::id::RunId;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::store::error::Result;
use crate::store::rows::facts::{FactSet, FactSetDigest};

/// This is half a year of gathering every half hour.
const MAX_GATHERINGS: usize = 10_000;
/// The newest few gatherings often fill a page, so those are compared first, and this many times more at each step.
const STEP_GROWTH: usize = 8;

/// What is known of a host in one environment. The same name in another may be another machine.
#[derive(Default)]
struct Known {
    facts: Map<String, Value>,
    /// These three are of the last gathering, so that the same again need not be read.
    last_set: Option<FactSetDigest>,
    last_set_names: Vec<String>,
    is_complete: bool,
    /// The latest run that gathered each fact.
    run_by_name: HashMap<String, RunId>,
    /// A fact that is not known did not exist when this run gathered all of them.
    last_complete_run: Option<RunId>,
}

struct Difference {
    key: String,
    before: Value,
    after: Value,
}

impl Reader<'_> {
    /// Newest first.
    pub fn fact_history(&mut self, host: &str, filter: &Filter, paging: &Paging) -> Result<Page<FactChange>> {
        let gatherings = self.gatherings_of(host, filter, MAX_GATHERINGS)?;
        if gatherings.is_empty() {
            self.require_host(host)?;
        }

        let wanted_count = paging.offset()?.saturating_add(paging.rows_to_fetch());
        let mut count = STEP_GROWTH;
        loop {
            let is_whole_history = count >= gatherings.len();
            let newest = &gatherings[..count.min(gatherings.len())];
            let changes = self.fact_changes(newest, is_whole_history, filter)?;
            if is_whole_history || changes.len() >= wanted_count {
                return Ok(paging.part_of(changes)?.with_caveats(caveat_for(gatherings.len())));
            }
            count *= STEP_GROWTH;
        }
    }

    /// The newest changes, as far back as these gatherings show all of them.
    fn fact_changes(
        &mut self,
        gatherings: &[Gathering],
        is_whole_history: bool,
        filter: &Filter,
    ) -> Result<Vec<FactChange>> {
        let mut known_by_environment: HashMap<Option<String>, Known> = HashMap::new();
        let mut changes = Vec::new();
        for gathering in gatherings.iter().rev() {
            let known = known_by_environment.entry(gathering.environment.clone()).or_default();
            let mut found = Vec::new();
            if known.last_set != Some(gathering.row.fact_set) || known.is_complete != gathering.row.is_complete {
                let facts = FactSet::load(&mut *self.db, gathering.row.fact_set)?.facts()?;
                let parsed = facts
                    .into_iter()
                    .map(|(name, json)| (name, serde_json::from_str(json.get()).unwrap_or_default()));
                found = known.take_in(parsed.collect(), gathering);
            }
            changes.extend(found.into_iter().rev().filter(|change| is_wanted(change, filter)));
            // Until all facts have been gathered, what is known depends on the gatherings that were left out.
            if !is_whole_history && known.last_complete_run.is_none() {
                changes.clear();
            }
            known.note_gathered_by(gathering);
        }
        changes.reverse();
        Ok(changes)
    }
}

impl Known {
    /// Updates the facts, and gives the changes by their keys.
    fn take_in(&mut self, mut gathered: Map<String, Value>, gathering: &Gathering) -> Vec<FactChange> {
        let is_complete = gathering.row.is_complete;
        self.last_set = Some(gathering.row.fact_set);
        self.last_set_names = gathered.keys().cloned().collect();
        let mut names: BTreeSet<String> = gathered.keys().cloned().collect();
        if is_complete {
            names.extend(self.facts.keys().cloned());
        }

        let mut changes = Vec::new();
        for name in names {
            let before = self.facts.remove(&name);
            let after = gathered.remove(&name);
            let previous_run = if before.is_some() {
                self.run_by_name.get(&name).copied()
            } else {
                self.last_complete_run
            };
            if let Some(previous_run_id) = previous_run {
                let mut differences = Vec::new();
                compare(&name, before.as_ref(), after.as_ref(), &mut differences);
                changes.extend(differences.into_iter().map(|difference| FactChange {
                    key: difference.key,
                    before: difference.before,
                    after: difference.after,
                    run_id: gathering.run_id,
                    at: gathering.run_started_at,
                    previous_run_id,
                    environment: gathering.environment.clone(),
                }));
            }
            if let Some(after) = after {
                self.facts.insert(name, after);
            }
        }
        self.is_complete = is_complete;
        changes
    }

    fn note_gathered_by(&mut self, gathering: &Gathering) {
        for name in &self.last_set_names {
            match self.run_by_name.get_mut(name) {
                Some(run) => *run = gathering.run_id,
                None => {
                    self.run_by_name.insert(name.clone(), gathering.run_id);
                }
            }
        }
        if gathering.row.is_complete {
            self.last_complete_run = Some(gathering.run_id);
        }
    }
}

/// Two objects are compared member by member, and anything else as a whole.
fn compare(key: &str, before: Option<&Value>, after: Option<&Value>, differences: &mut Vec<Difference>) {
    if before == after {
        return;
    }
    if let (Some(Value::Object(before)), Some(Value::Object(after))) = (before, after) {
        let members: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        for member in members {
            compare(
                &format!("{key}.{member}"),
                before.get(member),
                after.get(member),
                differences,
            );
        }
        return;
    }
    differences.push(Difference {
        key: key.to_owned(),
        before: before.cloned().unwrap_or_default(),
        after: after.cloned().unwrap_or_default(),
    });
}

fn is_wanted(change: &FactChange, filter: &Filter) -> bool {
    let is_in_period =
        filter.since.is_none_or(|since| change.at >= since) && filter.until.is_none_or(|until| change.at < until);
    let spellings = FactKey::new(&change.key).spellings();
    is_in_period && spellings.iter().any(|key| Pattern::allow(&filter.fact_keys, key))
}

fn caveat_for(gathering_count: usize) -> Option<Caveat> {
    let (reason, text) = match gathering_count {
        0 => (
            "no_facts",
            "No run has gathered its facts. A log shows them only at -vvv or more.".to_owned(),
        ),
        1 => (
            "one_gathering",
            "Its facts were gathered only once, so there is nothing to compare.".to_owned(),
        ),
        MAX_GATHERINGS => (
            "too_many",
            format!("Only its latest {MAX_GATHERINGS} gatherings were compared."),
        ),
        _ => return None,
    };
    Some(Caveat::new(reason, text))
}
