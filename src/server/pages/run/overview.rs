//! A run's first page: its failures, its recap, its charts and its first tasks.

use serde::Serialize;

use super::RunPageRequest;
use crate::model::objects::{Run, RunHost, Task};
use crate::model::status::RunStatus;
use crate::query::filter::{FailuresOfRun, Filter};
use crate::query::page::Paging;
use crate::report::failures::{Failures, failures};
use crate::server::extract::Listing;
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::components::grid_table::GridTable;
use crate::server::pages::components::recap::hosts_failed_first;
use crate::server::pages::components::task_list::{TaskListRow, task_list_rows};
use crate::server::pages::components::timeline::Timeline;
use crate::server::pages::request::PageResult;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_FAILURE_GROUPS: usize = 10;
const MAX_HOSTS: usize = 16;
const MAX_TASKS: usize = 100;
/// A chart with more hosts or longer task names than these needs the page's whole width.
const MAX_HALF_WIDTH_COLUMNS: usize = 6;
const MAX_HALF_WIDTH_NAME_CHARS: usize = 36;

#[derive(Serialize)]
struct Overview {
    failures: Failures,
    /// The task that started last, which is where an unfinished run stands.
    last_task: Option<Task>,
    /// Whether an earlier run of the series succeeded, with which this one can be compared.
    has_baseline: bool,
    hosts: Vec<RunHost>,
    grid: GridTable,
    timeline: Timeline,
    charts_fit_side_by_side: bool,
    task_rows: Vec<TaskListRow>,
    listed_task_count: usize,
    next_tasks_cursor: Option<String>,
}

impl TemplateContext for Overview {
    const TEMPLATE: &str = "run/overview.html";
}

pub async fn page(request: RunPageRequest, listing: Listing<FailuresOfRun>) -> PageResult {
    request
        .respond(move |reader, run, budget| load(reader, run, &listing, budget))
        .await
}

/// The request's filter and cursor apply only to the failures.
fn load(
    reader: &mut Reader,
    run: &Run,
    listing: &Listing<FailuresOfRun>,
    budget: SizeBudget,
) -> store::Result<Overview> {
    let grid = GridTable::load_summary(reader, run, budget)?;
    let timeline = Timeline::load(reader, run, budget)?;
    let failures_paging = budget.page_at(&listing.paging, MAX_FAILURE_GROUPS);
    let tasks = reader.tasks_of_run(run.reference(), &Filter::default(), &budget.first_page(MAX_TASKS))?;
    let earlier_successes = reader.runs_before(run, &[RunStatus::Succeeded], 1)?;

    Ok(Overview {
        failures: failures(reader, run, &listing.filter, &failures_paging)?,
        last_task: last_task(reader, run)?,
        has_baseline: !earlier_successes.is_empty(),
        hosts: hosts_failed_first(reader, run, budget.scale(MAX_HOSTS))?,
        charts_fit_side_by_side: fit_side_by_side(&grid, &timeline),
        grid,
        timeline,
        listed_task_count: tasks.items.len(),
        task_rows: task_list_rows(run, tasks.items),
        next_tasks_cursor: tasks.next,
    })
}

fn last_task(reader: &mut Reader, run: &Run) -> store::Result<Option<Task>> {
    let second_last_number = (run.task_count as u32).saturating_sub(1);
    let paging = Paging::past(second_last_number, 1);
    let mut tasks = reader.tasks_of_run(run.reference(), &Filter::default(), &paging)?;
    Ok(tasks.items.pop())
}

/// Whether there are two charts, and each can be read at half the page's width.
fn fit_side_by_side(grid: &GridTable, timeline: &Timeline) -> bool {
    if timeline.rows.is_empty() || grid.columns.is_empty() || grid.columns.len() > MAX_HALF_WIDTH_COLUMNS {
        return false;
    }

    let grid_fits = grid.rows.iter().all(|row| is_short_name(row.task_name.as_deref()));
    let timeline_fits = timeline
        .rows
        .iter()
        .filter(|row| row.is_task())
        .all(|row| is_short_name(row.name.as_deref()));
    grid_fits && timeline_fits
}

fn is_short_name(task_name: Option<&str>) -> bool {
    task_name.unwrap_or_default().chars().count() <= MAX_HALF_WIDTH_NAME_CHARS
}
