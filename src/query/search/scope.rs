//! Which results a search is about, apart from the words that they hold.

use super::{Search, Snippet};
use crate::model::objects::{ResultSummary, Run};
use crate::query::fields::Field;

/// The default is every result.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// A result that passed counts only if an earlier attempt of it failed.
    pub only_failures: bool,
    pub place: Option<Place>,
    /// The result's message must have the search's words and no others.
    pub is_whole_message: bool,
}

/// Where a task is written. The folder is left out, since each checkout has another.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub file_name: String,
    pub line: u32,
}

impl Search {
    /// Whether the result is in the search's scope. Its text is still to be checked.
    pub fn covers(&self, result: &ResultSummary) -> bool {
        let has_failed = result.status.went_wrong() || result.retry_count > 0;
        if self.scope.only_failures && !has_failed {
            return false;
        }
        let Some(place) = &self.scope.place else {
            return true;
        };
        match (&result.path, result.line) {
            (Some(path), Some(line)) => line == place.line && path.rsplit('/').next() == Some(&place.file_name),
            // Many logs do not show where a task is, and then its words have to be enough.
            _ => self.has_words(),
        }
    }
}

/// The snippet of the first of the searches that matches the error which aborted the run.
pub fn error_snippet(searches: &[Search], run: &Run) -> Option<Snippet> {
    let fields = [Field::new("error", run.error.clone()?)];
    searches
        .iter()
        .filter(|search| !search.scope.is_whole_message)
        .find_map(|search| search.find_snippet(&fields))
}
