//! Answers "have we seen this before?".
//!
//! `reading` turns what a user typed or pasted into searches, and `reduction` decides which words of a pasted failure
//! those have. `summary` counts what they find.

mod objects;
mod reading;
mod reduction;
mod summary;

pub use objects::{AbortedRun, SearchAnswer, SearchSummary, Sighting};
pub use reading::Reading;

use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// One page of the results that pass the filter. The first page of a search has a summary, which repeats the `notes`.
pub fn answer_search(reader: &mut Reader, filter: &Filter, paging: &Paging, notes: &[String]) -> Result<SearchAnswer> {
    let page = reader.results(filter, paging)?;
    let mut summary = None;
    if paging.cursor.is_none() && !filter.searches.is_empty() {
        summary = Some(summary::summarize(reader, filter, &page, notes)?);
    }
    Ok(SearchAnswer {
        summary,
        items: page.items,
        next: page.next,
    })
}

#[cfg(test)]
mod tests;
