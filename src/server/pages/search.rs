//! The page that searches the results of all runs.

use serde::Serialize;

use super::budget::SizeBudget;
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::objects::ResultSummary;
use crate::query::filter::{MAX_COUNTED, Searched};
use crate::report::search::{SearchSummary, answer_search};
use crate::server::extract::Listing;
use crate::store::{self, Reader};

const MAX_RESULTS: usize = 100;
const MAX_ABORTED_RUNS: usize = 100;
const MAX_HOSTS: usize = 50;

#[derive(Serialize)]
struct SearchPage {
    /// Only the first page of a search has one.
    summary: Option<SearchSummary>,
    /// Each group is one task's results on the hosts that reported the same thing.
    result_groups: Vec<Vec<ResultSummary>>,
    next_cursor: Option<String>,
    is_oldest_first: bool,
    max_counted: usize,
}

impl TemplateContext for SearchPage {
    const TEMPLATE: &str = "search.html";
}

pub async fn page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Searched>().await?;
    request
        .respond(move |reader, budget| load(reader, &listing, budget))
        .await
}

fn load(reader: &mut Reader, listing: &Listing<Searched>, budget: SizeBudget) -> store::Result<SearchPage> {
    let paging = budget.page_at(&listing.paging, MAX_RESULTS);
    let mut answer = answer_search(reader, &listing.filter, &paging, &listing.search_notes)?;
    if let Some(summary) = &mut answer.summary {
        summary.aborted_runs.truncate(budget.scale(MAX_ABORTED_RUNS));
        summary.hosts.truncate(budget.scale(MAX_HOSTS));
    }

    let result_groups = answer
        .items
        .chunk_by(report_the_same)
        .map(|group| group.to_vec())
        .collect();

    Ok(SearchPage {
        summary: answer.summary,
        result_groups,
        next_cursor: answer.next,
        is_oldest_first: listing.filter.is_oldest_first,
        max_counted: MAX_COUNTED,
    })
}

/// Whether two results are of the same task in the same run, and have the same status and text.
fn report_the_same(left: &ResultSummary, right: &ResultSummary) -> bool {
    left.run_id == right.run_id
        && left.task_number == right.task_number
        && left.status == right.status
        && snippet_or_message(left) == snippet_or_message(right)
}

fn snippet_or_message(result: &ResultSummary) -> Option<&str> {
    match result.snippet.as_deref() {
        None | Some("") => result.message.as_deref(),
        Some(snippet) => Some(snippet),
    }
}
