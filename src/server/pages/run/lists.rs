//! The views of a run that page through a list: its tasks, results, hosts, grid and details.

use serde::Serialize;

use super::growing::{TaskList, WantedPart};
use crate::model::limits::MAX_NAME_BYTES;
use crate::model::objects::{ResultSummary, Run, RunHost};
use crate::model::status::Status;
use crate::query::filter::{Grid, HostsOfRun, Pattern, ResultsOfRun, Unfiltered, parse_position};
use crate::query::page::Page;
use crate::report::failures::results_alike;
use crate::report::grid;
use crate::server::extract::{RunPath, SEARCH_PARAMETER};
use crate::server::pages::components::all_statuses_except;
use crate::server::pages::components::attachments::Attachments;
use crate::server::pages::components::grid_table::{GridTable, MAX_GRID_COLUMNS};
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_TASKS: usize = 400;
const MAX_RESULTS: usize = 300;
const MAX_HOSTS: usize = 300;
const MAX_GRID_ROWS: usize = 100;
const MAX_ATTACHMENTS_PER_LIST: usize = 300;

#[derive(Serialize)]
struct TasksView {
    tasks: TaskList,
}

impl TemplateContext for TasksView {
    const TEMPLATE: &str = "run/tasks.html";
}

pub async fn tasks_page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<Unfiltered>(run).await?;
    let wanted = WantedPart::read(&mut request.page.query, &listing.paging)?;
    request
        .respond_for(run, move |reader, run, budget| {
            let tasks = TaskList::load(reader, run, wanted, budget.scale(MAX_TASKS))?;
            Ok(TasksView { tasks })
        })
        .await
}

#[derive(Serialize)]
struct ResultsView {
    results: Page<ResultSummary>,
    hides_skipped: bool,
    /// A search does not read the names of hosts, so the page offers this one if it was searched for.
    searched_host: Option<String>,
}

impl TemplateContext for ResultsView {
    const TEMPLATE: &str = "run/results.html";
}

/// Skipped results are hidden unless the request names a status or a task's number.
pub async fn results_page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let mut listing = request.listing_of_run::<ResultsOfRun>(run).await?;
    let failed_like = request.page.query.read("failed_like", parse_position);
    let search = request.page.query.read_text(SEARCH_PARAMETER);
    let hides_skipped = listing.filter.status.is_empty() && listing.filter.task_numbers.is_empty();
    if hides_skipped {
        listing.filter.status = all_statuses_except(&[Status::Skipped]);
    }

    request
        .respond_for(run, move |reader, run, budget| {
            let mut filter = listing.filter.clone();
            if let Some(number) = failed_like {
                filter.result_numbers = results_alike(reader, run, number)?;
            }
            let paging = budget.page_at(&listing.paging, MAX_RESULTS);
            Ok(ResultsView {
                results: reader.results_of_run(run.reference(), &filter, &paging)?,
                hides_skipped,
                searched_host: host_named(reader, run, search.as_deref())?,
            })
        })
        .await
}

/// Finds the run's host that has this name, or this short name.
fn host_named(reader: &mut Reader, run: &Run, name: Option<&str>) -> store::Result<Option<String>> {
    let Some(name) = name.filter(|name| name.len() <= MAX_NAME_BYTES) else {
        return Ok(None);
    };
    let with_domain = Pattern {
        text: format!("{name}.*"),
        is_exact: false,
    };
    let hosts = reader.hosts_matching(run.reference(), &[Pattern::exact(name), with_domain])?;
    Ok(hosts.into_iter().next().map(|host| host.name))
}

#[derive(Serialize)]
struct HostsView {
    hosts: Page<RunHost>,
}

impl TemplateContext for HostsView {
    const TEMPLATE: &str = "run/hosts.html";
}

pub async fn hosts_page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<HostsOfRun>(run).await?;
    request
        .respond_for(run, move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, MAX_HOSTS);
            let hosts = reader.hosts_of_run(run.reference(), &listing.filter, &paging)?;
            Ok(HostsView { hosts })
        })
        .await
}

#[derive(Serialize)]
struct GridView {
    grid: GridTable,
    next_cursor: Option<String>,
}

impl TemplateContext for GridView {
    const TEMPLATE: &str = "run/grid.html";
}

/// Tasks that every host skipped are hidden unless the request names a status.
pub async fn grid_page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<Grid>(run).await?;
    let mut filter = listing.filter;
    if filter.status.is_empty() {
        filter.status = all_statuses_except(&[Status::Skipped]);
    }

    request
        .respond_for(run, move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, grid::row_limit(run, MAX_GRID_ROWS));
            let tasks = reader.tasks_of_run(run.reference(), &filter, &paging)?;
            let grid = grid::task_grid(reader, run, tasks.items, &filter.host, MAX_GRID_COLUMNS)?;
            Ok(GridView {
                grid: GridTable::new(grid),
                next_cursor: tasks.next,
            })
        })
        .await
}

#[derive(Serialize)]
struct DetailsView {
    attachments: Attachments,
    next_cursor: Option<String>,
}

impl TemplateContext for DetailsView {
    const TEMPLATE: &str = "run/details.html";
}

pub async fn details_page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<Unfiltered>(run).await?;
    request
        .respond_for(run, move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, MAX_ATTACHMENTS_PER_LIST);
            let attachments = Attachments::load(reader, run, &paging)?;
            Ok(DetailsView {
                next_cursor: attachments.next_cursor().map(str::to_owned),
                attachments,
            })
        })
        .await
}
