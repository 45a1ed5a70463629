//! The view that shows a run's results in the form of Ansible's own output.

use serde::Serialize;

use super::growing::{Growth, WantedPart, earlier_cursor, task_numbered};
use crate::model::objects::{ResultSummary, Run, RunHost, Task};
use crate::query::filter::{Filter, Unfiltered};
use crate::query::page::{Page, Paging};
use crate::server::extract::RunPath;
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::components::recap::hosts_failed_first;
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_RESULTS: usize = 500;
const MAX_RECAP_HOSTS: usize = 200;

#[derive(Serialize)]
struct ConsoleView {
    results: Page<ResultSummary>,
    /// The result before this page's first, whose play and task may go on here.
    earlier_result: Option<ResultSummary>,
    earlier_cursor: Option<String>,
    last_cursor: Option<String>,
    growth: Option<Growth>,
    /// The last task of a run that did not reach its recap, if no host has a result for it.
    silent_task: Option<Task>,
    /// The recap follows the last result, so this is empty on every page but the last.
    recap_hosts: Vec<RunHost>,
}

impl TemplateContext for ConsoleView {
    const TEMPLATE: &str = "run/console.html";
}

pub async fn page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<Unfiltered>(run).await?;
    let wanted = WantedPart::read(&mut request.page.query, &listing.paging)?;
    request
        .respond_for(run, move |reader, run, budget| load(reader, run, wanted, budget))
        .await
}

fn load(reader: &mut Reader, run: &Run, wanted: WantedPart, budget: SizeBudget) -> store::Result<ConsoleView> {
    let page_size = budget.scale(MAX_RESULTS);
    let start = wanted.start(run, run.counts.total(), page_size);
    let results = reader.results_of_run(run.reference(), &Filter::default(), &Paging::past(start, page_size))?;
    let end = results.items.last().map_or(start, |last| last.number);

    let mut earlier_result = None;
    if start > 0 {
        let mut earlier = reader.results_of_run(run.reference(), &Filter::default(), &Paging::past(start - 1, 1))?;
        earlier_result = earlier.items.pop();
    }
    let mut recap_hosts = Vec::new();
    let mut silent_task = None;
    if results.next.is_none() {
        recap_hosts = hosts_failed_first(reader, run, budget.scale(MAX_RECAP_HOSTS))?;
        if !run.status.has_finished() {
            silent_task = task_numbered(reader, run, run.task_count as u32)?.filter(|task| task.counts.total() == 0);
        }
    }

    Ok(ConsoleView {
        growth: wanted.growth(run, end.saturating_add(1), results.next.is_some()),
        results,
        earlier_result,
        earlier_cursor: earlier_cursor(start, page_size),
        last_cursor: earlier_cursor(run.counts.total() as u32, page_size),
        silent_task,
        recap_hosts,
    })
}
