//! Checks the results that the search index has found against the search itself, which also yields their snippets.
//!
//! The index holds only which words a text has, and not where. So it cannot tell a phrase from its scattered words.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use super::Reader;
use super::candidates::Candidate;
use super::result_rows::StoredResult;
use super::walk::overlapping_period;
use super::window::Window;
use crate::db::values;
use crate::model::objects::{Detail, ResultSummary};
use crate::model::status::{Status, Vocabulary};
use crate::model::subjects::{Module, ResultHead, changed_parts};
use crate::query::fields::{self, Field};
use crate::query::filter::Filter;
use crate::query::search::{Search, Snippet};
use crate::query::words::PARTLY_INDEXED_TERM;
use crate::store::conditions::NAMES_PER_QUERY;
use crate::store::details::DetailCache;
use crate::store::error::Result;
use crate::store::rows::search_index::TextId;

/// If the results that were first fetched do not fill the window, further ones are fetched this many at a time.
const RESULTS_PER_STEP: usize = 200;

/// Finds the snippets of one run's results. Those that share a text are checked only once.
struct SnippetFinder<'a> {
    searches: &'a [Search],
    details: DetailCache,
    /// For each check that has been made, the snippet if the text matched.
    checks: HashMap<Check, Option<Snippet>>,
}

/// One text against one of the searches.
#[derive(PartialEq, Eq, Hash)]
struct Check {
    text_number: u32,
    search_index: usize,
}

impl SnippetFinder<'_> {
    /// The snippet of the first search that matches the result.
    fn find(&mut self, reader: &mut Reader, result: &StoredResult) -> Result<Option<Snippet>> {
        for (search_index, search) in self.searches.iter().enumerate() {
            if !search.covers(&result.summary) {
                continue;
            }
            let key = Check {
                text_number: result.text_number,
                search_index,
            };
            let snippet = match self.checks.entry(key) {
                Entry::Occupied(checked) => checked.into_mut(),
                Entry::Vacant(unchecked) => unchecked.insert(check(reader, result, search, &mut self.details)?),
            };
            if snippet.is_some() {
                return Ok(snippet.clone());
            }
        }
        Ok(None)
    }
}

/// Looks in the result's message and task name, and only if that is not enough opens its detail too.
fn check(
    reader: &mut Reader,
    result: &StoredResult,
    search: &Search,
    details: &mut DetailCache,
) -> Result<Option<Snippet>> {
    let message = Field::new("message", result.summary.message.clone().unwrap_or_default());
    if search.is_only_a_place() {
        return Ok(Some(Snippet::around(&message, 0)));
    }
    if search.scope.is_whole_message {
        return Ok(search.is_whole_of(&message.text).then(|| Snippet::around(&message, 0)));
    }

    let mut row_fields = vec![message];
    if let Some(task) = &result.summary.task {
        row_fields.push(Field::new("task", task.clone()));
    }
    if let Some(snippet) = search.find_snippet(&row_fields) {
        return Ok(Some(snippet));
    }

    let detail = details.detail(&mut *reader.db, result.detail_number)?;
    let mut all_fields = fields::of_detail(&detail);
    all_fields.push(subject_field(&result.summary, &detail));
    all_fields.extend(row_fields);
    Ok(search.find_snippet(&all_fields))
}

fn subject_field(result: &ResultSummary, detail: &Detail) -> Field {
    let head = ResultHead {
        host: &result.host,
        delegated_to: result.delegated_to.as_deref(),
        status: result.status,
        changed: result.changed,
    };
    let module = Module::of_task(result.action.as_deref(), result.task.as_deref());
    let parts = changed_parts(&head, detail, detail.payload_members().as_ref());
    let subjects: Vec<_> = parts.iter().flat_map(|part| part.subjects(module).names).collect();
    fields::of_subjects(&subjects)
}

/// Where no index has narrowed a search of failures, this keeps it from reading every other result too.
fn with_failing_statuses(filter: &Filter) -> Cow<'_, Filter> {
    let wants_only_failures = filter.searches.iter().all(|search| search.scope.only_failures);
    if !wants_only_failures || !filter.status.is_empty() {
        return Cow::Borrowed(filter);
    }
    let statuses = Status::ALL.iter().copied().filter(|status| status.went_wrong());
    Cow::Owned(Filter {
        status: statuses.collect(),
        ..filter.clone()
    })
}

impl Reader<'_> {
    /// Counts the runs that pass the filter's conditions on runs, and have a text of which the index holds only a part.
    pub fn partly_indexed_run_count(&mut self, filter: &Filter) -> Result<i64> {
        let dialect = self.db.dialect();
        let query = dialect.search.term(PARTLY_INDEXED_TERM);
        let sql = format!("SELECT rowid FROM search_index WHERE {}", dialect.search.matches);
        let texts: Vec<TextId> = self.db.fetch_column(&sql, &values![query])?;
        if texts.is_empty() {
            return Ok(0);
        }

        let mut conditions = overlapping_period(filter);
        conditions.filter_runs(filter, &self.visibility);
        conditions.is_among("r.run_key", texts.iter().map(|text| text.run_key.0), dialect);
        let sql = format!("SELECT count(*) FROM runs r WHERE {}", conditions.clause());
        Ok(self.db.fetch_value(&sql, &conditions.parameters)?)
    }

    /// Those of the words that are the name of a host in any run.
    pub fn host_names_among(&mut self, words: &BTreeSet<String>) -> Result<Vec<String>> {
        let words: Vec<String> = words.iter().cloned().collect();
        let mut names = Vec::new();
        for some_words in words.chunks(NAMES_PER_QUERY) {
            names.extend(self.hosts_in_place(some_words, &Filter::default())?);
        }
        Ok(names)
    }

    /// The run's results in the window that pass the filter, each with its snippet if the filter has a search.
    pub(super) fn matching_results(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        window: Window,
    ) -> Result<Vec<StoredResult>> {
        if filter.searches.is_empty() {
            return self.result_rows(candidate, filter, window);
        }
        let row_filter = match candidate.texts {
            Some(_) => Cow::Borrowed(filter),
            None => with_failing_statuses(filter),
        };
        let mut finder = SnippetFinder {
            searches: &filter.searches,
            details: DetailCache::new(candidate.run.key),
            checks: HashMap::new(),
        };
        let mut matching = Vec::new();
        let mut step = window;
        loop {
            let results = self.result_rows(candidate, &row_filter, step)?;
            let is_last_step = results.len() < step.limit;
            for mut result in results {
                step.after = Some(result.summary.number);
                let Some(snippet) = finder.find(self, &result)? else {
                    continue;
                };
                result.summary.snippet = Some(snippet.text);
                result.summary.snippet_field = Some(snippet.field.to_owned());
                matching.push(result);
                if matching.len() == window.limit {
                    return Ok(matching);
                }
            }
            if is_last_step {
                return Ok(matching);
            }
            step.limit = RESULTS_PER_STEP;
        }
    }
}
