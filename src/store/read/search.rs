//! Checks the results that the search index has found against the search itself, which also yields their snippets.
//!
//! The index holds only which words a text has, and not where. So it cannot tell a phrase from its scattered words.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::Reader;
use super::candidates::Candidate;
use super::details::DetailCache;
use super::result_rows::StoredResult;
use super::window::Window;
use crate::query::fields::{self, Field};
use crate::query::filter::Filter;
use crate::query::search::{Search, Snippet};
use crate::store::error::Result;

/// If the results that were first fetched do not fill the window, further ones are fetched this many at a time.
const RESULTS_PER_STEP: usize = 200;

/// Finds the snippets of one run's results. Those that share a text are checked only once.
struct SnippetFinder<'a> {
    searches: &'a [Search],
    details: DetailCache,
    /// For the number of each text that has been checked, its snippet if it matched.
    checked_texts: HashMap<u32, Option<Snippet>>,
}

impl SnippetFinder<'_> {
    fn find(&mut self, reader: &mut Reader, result: &StoredResult) -> Result<Option<&Snippet>> {
        let snippet = match self.checked_texts.entry(result.text_number) {
            Entry::Occupied(checked) => checked.into_mut(),
            Entry::Vacant(unchecked) => unchecked.insert(check(reader, result, self.searches, &mut self.details)?),
        };
        Ok(snippet.as_ref())
    }
}

/// Looks in the result's message and task name, and only if that is not enough opens its detail too.
fn check(
    reader: &mut Reader,
    result: &StoredResult,
    searches: &[Search],
    details: &mut DetailCache,
) -> Result<Option<Snippet>> {
    let mut row_fields = Vec::new();
    if let Some(message) = &result.summary.message {
        row_fields.push(Field::new("message", message.clone()));
    }
    if let Some(task) = &result.summary.task {
        row_fields.push(Field::new("task", task.clone()));
    }
    if let Some(snippet) = first_snippet(searches, &row_fields) {
        return Ok(Some(snippet));
    }

    let mut all_fields = fields::of_detail(&details.detail(reader, result.detail_number)?);
    all_fields.extend(row_fields);
    Ok(first_snippet(searches, &all_fields))
}

/// The snippet of the first of the searches that matches these fields.
pub fn first_snippet(searches: &[Search], fields: &[Field]) -> Option<Snippet> {
    searches.iter().find_map(|search| search.find_snippet(fields))
}

impl Reader<'_> {
    /// The run's results in the window that pass the filter, each with its snippet if the filter has a search.
    pub(super) fn matching_results(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        window: Window,
    ) -> Result<Vec<StoredResult>> {
        if candidate.texts.is_none() {
            return self.result_rows(candidate, filter, window);
        }
        let mut finder = SnippetFinder {
            searches: &filter.searches,
            details: DetailCache::new(candidate.run.key),
            checked_texts: HashMap::new(),
        };
        let mut matching = Vec::new();
        let mut step = window;
        loop {
            let results = self.result_rows(candidate, filter, step)?;
            let is_last_step = results.len() < step.limit;
            for mut result in results {
                step.after = Some(result.summary.number);
                let Some(snippet) = finder.find(self, &result)? else {
                    continue;
                };
                result.summary.snippet = Some(snippet.text.clone());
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
