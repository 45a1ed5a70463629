//! The views of a run that page through a list: its tasks, results, hosts, grid and details.

use serde::Serialize;

use super::RunPageRequest;
use crate::model::objects::{ResultSummary, RunHost};
use crate::model::status::Status;
use crate::query::filter::{Grid, HostsOfRun, ResultsOfRun, Unfiltered};
use crate::query::page::Page;
use crate::report::grid;
use crate::server::extract::Listing;
use crate::server::pages::components::all_statuses_except;
use crate::server::pages::components::attachments::Attachments;
use crate::server::pages::components::grid_table::{GridTable, MAX_GRID_COLUMNS};
use crate::server::pages::components::task_list::{TaskListRow, task_list_rows};
use crate::server::pages::request::PageResult;
use crate::server::pages::templating::TemplateContext;

const MAX_TASKS: usize = 400;
const MAX_RESULTS: usize = 300;
const MAX_HOSTS: usize = 300;
const MAX_GRID_ROWS: usize = 100;
const MAX_ATTACHMENTS_PER_LIST: usize = 300;

#[derive(Serialize)]
struct TasksView {
    task_rows: Vec<TaskListRow>,
    next_cursor: Option<String>,
}

impl TemplateContext for TasksView {
    const TEMPLATE: &str = "run/tasks.html";
}

pub async fn tasks_page(request: RunPageRequest, listing: Listing<Unfiltered>) -> PageResult {
    request
        .respond(move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, MAX_TASKS);
            let tasks = reader.tasks_of_run(run.reference(), &listing.filter, &paging)?;
            Ok(TasksView {
                task_rows: task_list_rows(run, tasks.items),
                next_cursor: tasks.next,
            })
        })
        .await
}

#[derive(Serialize)]
struct ResultsView {
    results: Page<ResultSummary>,
    hides_skipped: bool,
}

impl TemplateContext for ResultsView {
    const TEMPLATE: &str = "run/results.html";
}

/// Skipped results are hidden unless the request names a status or a task's number.
pub async fn results_page(request: RunPageRequest, mut listing: Listing<ResultsOfRun>) -> PageResult {
    let hides_skipped = listing.filter.status.is_empty() && listing.filter.task_numbers.is_empty();
    if hides_skipped {
        listing.filter.status = all_statuses_except(&[Status::Skipped]);
    }

    request
        .respond(move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, MAX_RESULTS);
            let results = reader.results_of_run(run.reference(), &listing.filter, &paging)?;
            Ok(ResultsView { results, hides_skipped })
        })
        .await
}

#[derive(Serialize)]
struct HostsView {
    hosts: Page<RunHost>,
}

impl TemplateContext for HostsView {
    const TEMPLATE: &str = "run/hosts.html";
}

pub async fn hosts_page(request: RunPageRequest, listing: Listing<HostsOfRun>) -> PageResult {
    request
        .respond(move |reader, run, budget| {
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
pub async fn grid_page(request: RunPageRequest, listing: Listing<Grid>) -> PageResult {
    let mut filter = listing.filter;
    if filter.status.is_empty() {
        filter.status = all_statuses_except(&[Status::Skipped]);
    }

    request
        .respond(move |reader, run, budget| {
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

pub async fn details_page(request: RunPageRequest, listing: Listing<Unfiltered>) -> PageResult {
    request
        .respond(move |reader, run, budget| {
            let paging = budget.page_at(&listing.paging, MAX_ATTACHMENTS_PER_LIST);
            let attachments = Attachments::load(reader, run, &paging)?;
            Ok(DetailsView {
                next_cursor: attachments.next_cursor().map(str::to_owned),
                attachments,
            })
        })
        .await
}
