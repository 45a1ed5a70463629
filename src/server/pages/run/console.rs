//! The view that shows a run's results in the form of Ansible's own output.

use serde::Serialize;

use super::RunPageRequest;
use crate::model::objects::{ResultSummary, Run, RunHost};
use crate::model::status::RunStatus;
use crate::query::filter::{Filter, Unfiltered};
use crate::query::page::{Page, Paging};
use crate::server::extract::Listing;
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::components::recap::hosts_failed_first;
use crate::server::pages::request::PageResult;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_RESULTS: usize = 500;
const MAX_RECAP_HOSTS: usize = 200;

#[derive(Serialize)]
struct ConsoleView {
    results: Page<ResultSummary>,
    previous_cursor: Option<String>,
    last_cursor: Option<String>,
    /// The recap follows the last result, so this is empty on every page but the last.
    recap_hosts: Vec<RunHost>,
}

impl TemplateContext for ConsoleView {
    const TEMPLATE: &str = "run/console.html";
}

pub async fn page(request: RunPageRequest, listing: Listing<Unfiltered>) -> PageResult {
    request
        .respond(move |reader, run, budget| load(reader, run, &listing.paging, budget))
        .await
}

fn load(reader: &mut Reader, run: &Run, requested: &Paging, budget: SizeBudget) -> store::Result<ConsoleView> {
    let page_size = budget.scale(MAX_RESULTS);
    let last_page = page_ending_at(run.counts.total() as u32, page_size);

    // A run in progress opens at its end, where new results appear.
    let paging = if run.status == RunStatus::Running && requested.cursor.is_none() {
        last_page.clone()
    } else {
        budget.page_at(requested, MAX_RESULTS)
    };
    let results = reader.results_of_run(run.reference(), &Filter::default(), &paging)?;

    let previous_cursor = match results.items.first() {
        Some(first) if first.number > 1 => page_ending_at(first.number - 1, page_size).cursor,
        _ => None,
    };
    let recap_hosts = if results.next.is_none() {
        hosts_failed_first(reader, run, budget.scale(MAX_RECAP_HOSTS))?
    } else {
        Vec::new()
    };

    Ok(ConsoleView {
        results,
        previous_cursor,
        last_cursor: last_page.cursor,
        recap_hosts,
    })
}

/// Selects the `page_size` results that end with result `last_number`, or the first page if there are not that many.
fn page_ending_at(last_number: u32, page_size: usize) -> Paging {
    let results_before_page = last_number.saturating_sub(page_size as u32);
    Paging::past(results_before_page, page_size)
}
