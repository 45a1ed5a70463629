//! The search index. It has a row of terms for each distinct text of a task, and only narrows a search: what it gives
//! is checked against the result itself, which also yields the snippet. So it needs no word positions.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use super::blocks::OpenBlocks;
use super::conditions::Conditions;
use super::results::StoredResult;
use super::runs::Window;
use super::walk::{Candidate, nearby};
use super::{Reader, Result};
use crate::db::{Driver, values};
use crate::query::fields::output;
use crate::query::filter::Filter;
use crate::query::search::{Field, Search};

/// A text has the number of the first result that holds it, and only results this near share it.
pub(super) const SHARING_SPAN: u32 = 1024;
/// The text number of the error that aborted a run.
pub(super) const RUN_ERROR: u32 = 0;
const ROWS_PER_DELETE: u64 = 10_000;
const RESULTS_PER_STEP: usize = 200;

/// A run's texts lie together in the index.
fn row_id(run_key: i64, text: u32) -> i64 {
    run_key << 32 | i64::from(text)
}

pub(super) fn add(db: &mut dyn Driver, run_key: i64, texts: Vec<(u32, String)>) -> Result<()> {
    let worded = texts.iter().filter(|(_, terms)| !terms.is_empty());
    let rows: Vec<_> = worded
        .flat_map(|(number, terms)| values![row_id(run_key, *number), terms.trim_end()])
        .collect();
    Ok(db.insert_all("search_index", "rowid, terms", &rows)?)
}

/// Deletes some of a run's rows, and says whether that was all.
pub(super) fn remove_some(db: &mut dyn Driver, run_key: i64) -> Result<bool> {
    let sql = format!(
        "DELETE FROM search_index WHERE rowid IN \
         (SELECT rowid FROM search_index WHERE rowid BETWEEN ?1 AND ?2 LIMIT {ROWS_PER_DELETE})"
    );
    Ok(db.execute(&sql, &values![row_id(run_key, 0), row_id(run_key, u32::MAX)])? < ROWS_PER_DELETE)
}

impl Reader<'_> {
    /// Keeps the runs that may match one of the searches, and notes the texts that may.
    pub(super) fn narrow_by_search(&mut self, runs: &mut Vec<Candidate>, searches: &[Search]) -> Result<()> {
        if searches.is_empty() {
            return Ok(());
        }
        let (dialect, mut texts) = (self.db.dialect(), HashMap::<_, BTreeSet<_>>::new());
        for terms in searches
            .iter()
            .map(Search::index_terms)
            .filter(|terms| !terms.is_empty())
        {
            for keys in nearby(runs) {
                let mut conditions = Conditions::default();
                conditions.bind(dialect.search.query(&terms));
                conditions.add(dialect.search.has_terms);
                conditions.compare("rowid >=", Some(row_id(keys[0], 0)));
                conditions.compare("rowid <=", Some(row_id(keys[keys.len() - 1], u32::MAX)));
                conditions.among("(rowid >> 32)", keys, dialect);
                let sql = format!("SELECT rowid FROM search_index WHERE {}", conditions.clause());
                for id in self.db.column::<i64>(&sql, &conditions.parameters)? {
                    texts.entry(id >> 32).or_default().insert(id as u32);
                }
            }
        }
        runs.iter_mut()
            .for_each(|candidate| candidate.texts = texts.remove(&candidate.run.key));
        runs.retain(|candidate| candidate.texts.is_some());
        Ok(())
    }

    /// The results that pass the filter, with their snippets if it has a search.
    pub(super) fn found_in(&mut self, run: &Candidate, filter: &Filter, window: Window) -> Result<Vec<StoredResult>> {
        if run.texts.is_none() {
            return self.results_in(run, filter, window);
        }
        let (mut found, mut snippets, mut blocks) = (Vec::new(), HashMap::new(), OpenBlocks::of(run.run.key));
        let mut step = window;
        loop {
            let results = self.results_in(run, filter, step)?;
            let is_last_step = results.len() < step.limit;
            for mut result in results {
                step.beyond = Some(result.summary.number);
                let verdict = match snippets.entry(result.text) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(place) => place.insert(self.snippet(&result, &filter.searches, &mut blocks)?),
                };
                if let Some((field, snippet)) = verdict {
                    (result.summary.snippet, result.summary.snippet_field) =
                        (Some(snippet.clone()), Some((*field).into()));
                    found.push(result);
                }
                if found.len() == window.limit {
                    return Ok(found);
                }
            }
            if is_last_step {
                return Ok(found);
            }
            step.limit = RESULTS_PER_STEP;
        }
    }

    fn snippet(
        &mut self,
        result: &StoredResult,
        searches: &[Search],
        blocks: &mut OpenBlocks,
    ) -> Result<Option<Field>> {
        let named = [("message", &result.summary.message), ("task", &result.summary.task)];
        let mut fields: Vec<_> = named
            .into_iter()
            .filter_map(|(name, text)| Some((name, text.clone()?)))
            .collect();
        let snippet = |fields: &[Field]| searches.iter().find_map(|search| search.snippet(fields));
        if let Some(from_row) = snippet(&fields) {
            return Ok(Some(from_row));
        }
        fields.splice(..0, output(&blocks.detail(self, result.detail)?));
        Ok(snippet(&fields))
    }
}
