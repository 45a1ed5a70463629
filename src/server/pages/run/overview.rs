//! A run's first page: its failures, its unfinished hosts, its recap, its charts and some of its tasks.

use serde::Serialize;

use super::growing::{TaskList, WantedPart, task_numbered};
use crate::model::objects::{Run, RunHost, Task};
use crate::model::status::{Outcome, RunStatus, Vocabulary};
use crate::query::filter::FailuresOfRun;
use crate::query::page::Paging;
use crate::report::failures::{Failures, failures};
use crate::server::extract::{Listing, RunPath};
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::components::grid_table::GridTable;
use crate::server::pages::components::recap::hosts_failed_first;
use crate::server::pages::components::timeline::Timeline;
use crate::server::pages::components::unfinished::Unfinished;
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_FAILURE_GROUPS: usize = 10;
const MAX_HOSTS: usize = 16;
const MAX_UNFINISHED_PER_OUTCOME: usize = 100;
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
    tasks: TaskList,
    unfinished: Option<Unfinished>,
    /// What became of the log that the reader has just uploaded.
    upload: Option<Outcome>,
}

impl TemplateContext for Overview {
    const TEMPLATE: &str = "run/overview.html";
}

pub async fn page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let listing = request.listing_of_run::<FailuresOfRun>(run).await?;
    let wanted_tasks = WantedPart::read(&mut request.page.query, &Paging::default())?;
    let upload = request.page.query.take("upload", Outcome::parse);
    request
        .respond_for(run, move |reader, run, budget| {
            let overview = load(reader, run, &listing, wanted_tasks, budget)?;
            Ok(Overview { upload, ..overview })
        })
        .await
}

/// The request's filter and cursor apply only to the failures.
fn load(
    reader: &mut Reader,
    run: &Run,
    listing: &Listing<FailuresOfRun>,
    wanted_tasks: WantedPart,
    budget: SizeBudget,
) -> store::Result<Overview> {
    let grid = GridTable::load_summary(reader, run, budget)?;
    let timeline = Timeline::load(reader, run, budget)?;
    let failures_paging = budget.page_at(&listing.paging, MAX_FAILURE_GROUPS);
    let earlier_successes = reader.runs_before(run, &[RunStatus::Succeeded], 1)?;

    Ok(Overview {
        failures: failures(reader, run, &listing.filter, &failures_paging)?,
        last_task: task_numbered(reader, run, run.task_count as u32)?,
        has_baseline: !earlier_successes.is_empty(),
        hosts: hosts_failed_first(reader, run, budget.scale(MAX_HOSTS))?,
        charts_fit_side_by_side: fit_side_by_side(&grid, &timeline),
        grid,
        timeline,
        tasks: TaskList::load(reader, run, wanted_tasks, budget.scale(MAX_TASKS))?,
        unfinished: Unfinished::load(reader, run, budget.scale(MAX_UNFINISHED_PER_OUTCOME))?,
        upload: None,
    })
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
