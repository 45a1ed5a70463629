//! The page that searches the results of all runs.

use serde::Serialize;

use super::budget::SizeBudget;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::objects::{ResultSummary, Run};
use crate::model::status::RunStatus;
use crate::query::fields::Field;
use crate::query::filter::{Filter, Results};
use crate::query::page::Paging;
use crate::query::search::Search;
use crate::server::app::AppState;
use crate::server::extract::Listing;
use crate::store::{self, Reader};

const MAX_RESULTS: usize = 100;
const MAX_ABORTED_RUNS: usize = 10;

#[derive(Serialize)]
struct SearchPage {
    /// The error that aborts a run belongs to no result, so such runs are searched and listed separately.
    aborted_runs: Vec<AbortedRun>,
    /// Each group is one task's results on the hosts that reported the same thing.
    result_groups: Vec<Vec<ResultSummary>>,
    next_cursor: Option<String>,
}

impl TemplateContext for SearchPage {
    const TEMPLATE: &str = "search.html";
}

#[derive(Serialize)]
struct AbortedRun {
    run: Run,
    /// The part of the run's error that matches.
    snippet: String,
}

pub async fn page(app: AppState, request: PageRequest, listing: Listing<Results>) -> PageResult {
    request
        .respond_from_store(&app, move |reader, budget| {
            load(reader, &listing.filter, &listing.paging, budget)
        })
        .await
}

fn load(reader: &mut Reader, filter: &Filter, paging: &Paging, budget: SizeBudget) -> store::Result<SearchPage> {
    let results = reader.results(filter, &budget.page_at(paging, MAX_RESULTS))?;

    let is_first_page = paging.cursor.is_none();
    let searches_any_status = !filter.searches.is_empty() && filter.status.is_empty();
    let aborted_runs = if is_first_page && searches_any_status {
        find_aborted_runs(reader, filter, budget)?
    } else {
        Vec::new()
    };

    let result_groups = results
        .items
        .chunk_by(report_the_same)
        .map(|group| group.to_vec())
        .collect();

    Ok(SearchPage {
        aborted_runs,
        result_groups,
        next_cursor: results.next,
    })
}

/// Finds the aborted runs whose error matches one of the filter's searches.
fn find_aborted_runs(reader: &mut Reader, filter: &Filter, budget: SizeBudget) -> store::Result<Vec<AbortedRun>> {
    let aborted_only = Filter {
        run_status: vec![RunStatus::Aborted],
        ..filter.clone()
    };
    let candidates = reader.runs(&aborted_only, &budget.first_page(MAX_ABORTED_RUNS))?;

    let mut aborted_runs = Vec::new();
    for run in candidates.items {
        if let Some(snippet) = error_snippet(&run, &filter.searches) {
            aborted_runs.push(AbortedRun { run, snippet });
        }
    }
    Ok(aborted_runs)
}

/// Returns the text around the first of `searches` that matches the run's error.
fn error_snippet(run: &Run, searches: &[Search]) -> Option<String> {
    let fields = [Field::new("error", run.error.clone()?)];
    let snippet = searches.iter().find_map(|search| search.find_snippet(&fields))?;
    Some(snippet.text)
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
