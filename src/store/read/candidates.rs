//! Uses indexes to drop, from a list of runs, those that cannot have what a filter asks for.

use std::collections::{BTreeSet, HashMap};

use super::Reader;
use super::window::RunScope;
use crate::db::{Dialect, FromRow, row};
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::search::{IndexQuery, IndexTerm, Search};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::{KindId, RunKey};
use crate::store::rows::search_index::TextId;

/// Runs whose keys are no further apart than this are looked up in one range of an index.
const MAX_KEY_GAP: i64 = 32;
/// A filter that matches this many kinds of task soon fills a page, so it is quicker to try it on each run.
const MAX_KINDS: usize = 2000;

/// A run that may have what a filter asks for, and what the indexes have shown about where.
pub struct Candidate {
    pub run: RunScope,
    /// These are the numbers of the texts that may match a search, if they have been looked up.
    pub texts: Option<BTreeSet<u32>>,
    /// These are the numbers of the tasks that pass the filter, if they have been looked up.
    pub tasks: Option<Vec<u32>>,
}

impl From<RunScope> for Candidate {
    fn from(run: RunScope) -> Self {
        Self {
            run,
            texts: None,
            tasks: None,
        }
    }
}

/// Run keys that are close together, in ascending order. There is at least one.
struct KeyGroup(Vec<RunKey>);

impl KeyGroup {
    fn split(candidates: &[Candidate]) -> Vec<Self> {
        let mut keys: Vec<_> = candidates.iter().map(|candidate| candidate.run.key).collect();
        keys.sort_unstable();
        let groups = keys.chunk_by(|key, next| next.0 - key.0 <= MAX_KEY_GAP);
        groups.map(|group| Self(group.to_vec())).collect()
    }

    fn lowest(&self) -> RunKey {
        self.0[0]
    }

    fn highest(&self) -> RunKey {
        self.0[self.0.len() - 1]
    }
}

row! {
    struct TaskOfRun {
        run_key: RunKey,
        number: u32,
    }
}

impl Reader<'_> {
    /// The kinds of task that pass the filter. It is `None` if the filter does not ask about kinds, or matches too many.
    pub(super) fn matching_kinds(&mut self, filter: &Filter) -> Result<Option<Vec<KindId>>> {
        let mut conditions = Conditions::default();
        let Some(is_matching) = conditions.subclause(|inner| inner.filter_kinds(filter)) else {
            return Ok(None);
        };
        let sql = format!("SELECT k.id FROM task_kinds k WHERE {is_matching} LIMIT {MAX_KINDS}");
        let kinds = self.db.fetch_column(&sql, &conditions.parameters)?;
        if kinds.len() == MAX_KINDS {
            return Ok(None);
        }
        Ok(Some(kinds))
    }

    /// Keeps the runs that have a task of these kinds with a result of one of these statuses, and notes those tasks.
    pub(super) fn narrow_by_kinds(
        &mut self,
        candidates: &mut Vec<Candidate>,
        kinds: &[KindId],
        statuses: &[Status],
    ) -> Result<()> {
        let mut tasks_by_run: HashMap<RunKey, Vec<u32>> = HashMap::new();
        for keys in KeyGroup::split(candidates) {
            let mut conditions = Conditions::default();
            conditions.is_among("t.kind_id", kinds.iter().map(|kind| kind.0), self.db.dialect());
            conditions.compare("t.run_key", ">=", keys.lowest());
            conditions.compare("t.run_key", "<=", keys.highest());
            conditions.has_result_with_status("t", statuses);
            let sql = format!(
                "SELECT {} FROM tasks t WHERE {}",
                TaskOfRun::select_list("t"),
                conditions.clause()
            );
            for task in self.db.fetch_all::<TaskOfRun>(&sql, &conditions.parameters)? {
                tasks_by_run.entry(task.run_key).or_default().push(task.number);
            }
        }
        for candidate in candidates.iter_mut() {
            candidate.tasks = tasks_by_run.remove(&candidate.run.key);
        }
        candidates.retain(|candidate| candidate.tasks.is_some());
        Ok(())
    }

    /// Keeps the runs that have a text which may match one of the searches, and notes those texts. It keeps all if
    /// there is no search, or one that needs no words.
    pub(super) fn narrow_by_search(&mut self, candidates: &mut Vec<Candidate>, searches: &[Search]) -> Result<()> {
        if searches.is_empty() || searches.iter().any(Search::is_only_a_place) {
            return Ok(());
        }
        let mut texts_by_run: HashMap<RunKey, BTreeSet<u32>> = HashMap::new();
        for search in searches.iter().filter(|search| search.has_words()) {
            let query = full_text_query(&search.index_query(), self.db.dialect());
            for keys in KeyGroup::split(candidates) {
                for text in self.matching_texts(&query, &keys)? {
                    texts_by_run.entry(text.run_key).or_default().insert(text.number);
                }
            }
        }
        for candidate in candidates.iter_mut() {
            candidate.texts = texts_by_run.remove(&candidate.run.key);
        }
        candidates.retain(|candidate| candidate.texts.is_some());
        Ok(())
    }

    fn matching_texts(&mut self, query: &str, keys: &KeyGroup) -> Result<Vec<TextId>> {
        let dialect = self.db.dialect();
        let mut conditions = Conditions::default();
        // The dialect's condition takes its query from the first parameter.
        conditions.bind(query);
        conditions.add(dialect.search.matches);
        conditions.compare("rowid", ">=", TextId::lowest_of(keys.lowest()));
        conditions.compare("rowid", "<=", TextId::highest_of(keys.highest()));
        conditions.is_among(TextId::RUN_KEY_SQL, keys.0.iter().map(|key| key.0), dialect);
        let sql = format!("SELECT rowid FROM search_index WHERE {}", conditions.clause());
        Ok(self.db.fetch_column(&sql, &conditions.parameters)?)
    }
}

pub(super) fn full_text_query(query: &IndexQuery, dialect: &Dialect) -> String {
    let alternatives: Vec<String> = query.alternatives.iter().map(|terms| all_of(terms, dialect)).collect();
    dialect.search.any_of(&alternatives)
}

fn all_of(terms: &[IndexTerm], dialect: &Dialect) -> String {
    let mut parts = Vec::new();
    for term in terms {
        if term.is_prefix {
            parts.push(dialect.search.prefix(term.text));
        } else {
            parts.push(dialect.search.term(term.text));
        }
    }
    dialect.search.all_of(&parts)
}
