//! The list of runs, which is the site's first page.

use serde::Serialize;

use super::components::column_chart::ChartColumn;
use super::components::status_bar::StatusBar;
use super::components::{FAILURE_STATUSES, status_filter};
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::objects::{ResultSummary, Run};
use crate::model::status::RunStatus;
use crate::phrasing;
use crate::query::filter::{Filter, Runs};
use crate::query::page::Paging;
use crate::server::access::Access;
use crate::server::extract::Listing;
use crate::store::{self, Reader};

const MAX_RUNS: usize = 50;

#[derive(Serialize)]
struct RunsPage {
    /// The newest run is first.
    rows: Vec<RunRow>,
    next_cursor: Option<String>,
    /// The same runs by duration, oldest first.
    chart: Vec<ChartColumn>,
    succeeded_count: usize,
    /// This counts the whole history's, whatever the filter.
    open_failure_count: i64,
}

impl TemplateContext for RunsPage {
    const TEMPLATE: &str = "runs.html";
}

#[derive(Serialize)]
struct RunRow {
    run: Run,
    first_failure: Option<ResultSummary>,
    status_bar: StatusBar,
}

pub async fn page(access: Access, request: PageRequest, listing: Listing<Runs>) -> PageResult {
    request
        .respond_from_store(&access, move |reader, budget| {
            load(reader, &listing.filter, &budget.page_at(&listing.paging, MAX_RUNS))
        })
        .await
}

fn load(reader: &mut Reader, filter: &Filter, paging: &Paging) -> store::Result<RunsPage> {
    let runs = reader.runs(filter, paging)?;
    let chart = runs.items.iter().rev().map(duration_column).collect();
    let succeeded_count = runs
        .items
        .iter()
        .filter(|run| run.status == RunStatus::Succeeded && !run.ran_on_no_host)
        .count();

    let mut rows = Vec::new();
    for run in runs.items {
        rows.push(RunRow {
            first_failure: first_failure(reader, &run)?,
            status_bar: StatusBar::new(run.counts),
            run,
        });
    }

    Ok(RunsPage {
        rows,
        next_cursor: runs.next,
        chart,
        succeeded_count,
        open_failure_count: reader.open_failure_count(&Filter::default())?,
    })
}

fn first_failure(reader: &mut Reader, run: &Run) -> store::Result<Option<ResultSummary>> {
    if run.counts.failed + run.counts.unreachable == 0 {
        return Ok(None);
    }
    let mut failures = reader.results_of_run(run.reference(), &status_filter(&FAILURE_STATUSES), &Paging::first(1))?;
    Ok(failures.items.pop())
}

fn duration_column(run: &Run) -> ChartColumn {
    let title = match run.metadata.title() {
        None | Some("") => "unnamed",
        Some(title) => title,
    };
    let duration_ms = run.duration_ms.unwrap_or(0);

    let mut tooltip = format!("Run {}, {title}: {}", run.id, run.status);
    if run.ran_on_no_host {
        tooltip.push_str(" on no host");
    }
    if duration_ms != 0 {
        tooltip.push_str(", ");
        tooltip.push_str(&phrasing::duration(duration_ms));
    }

    ChartColumn {
        // The square root keeps one very long run from flattening all the others.
        value: (duration_ms as f64).sqrt(),
        status: run.status.to_string(),
        tooltip,
        run_id: run.id,
        task_number: None,
    }
}
