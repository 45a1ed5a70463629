//! The list of series, and the page of one: its runs, their durations, its open failures and its rollout.

use axum::http::StatusCode;
use serde::Serialize;

use super::budget::SizeBudget;
use super::components::column_chart::ChartColumn;
use super::components::open_failures::OpenFailureGroups;
use super::components::run_list::{RunRow, run_rows};
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::fleet::RolloutGroup;
use crate::model::objects::Run;
use crate::phrasing;
use crate::query::filter::{AllSeries, Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::report::rollout::rollout;
use crate::server::Problem;
use crate::server::extract::Segments;
use crate::store::{self, Reader};

const MAX_SERIES: usize = 50;
const MAX_RUNS_IN_ROW: usize = 20;
const MAX_RUNS_IN_STRIP: usize = 60;
const MAX_LISTED_RUNS: usize = 10;
const MAX_FAILURES: usize = 100;
const MAX_VERSIONS: usize = 30;

/// A series with its latest runs.
#[derive(Serialize)]
struct Series {
    label: Option<String>,
    latest: Run,
    /// The oldest is first. A column's value is its run's duration.
    columns: Vec<ChartColumn>,
    open_failure_count: i64,
}

impl Series {
    /// `runs` must not be empty, and the newest must be first.
    fn load(reader: &mut Reader, id: &str, runs: &[Run]) -> store::Result<Self> {
        Ok(Self {
            label: reader.series_label(&runs[0])?,
            latest: runs[0].clone(),
            columns: runs.iter().rev().map(duration_column).collect(),
            open_failure_count: reader.open_failure_count(&of_series(id))?,
        })
    }
}

#[derive(Serialize)]
struct ListPage {
    all_series: Page<Series>,
}

impl TemplateContext for ListPage {
    const TEMPLATE: &str = "series_list.html";
}

pub async fn list_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<AllSeries>().await?;
    request
        .respond(move |reader, budget| {
            let ids = reader.recent_series(&listing.filter, Paging::ALL.limit)?;
            let page = budget.page_at(&listing.paging, MAX_SERIES).part_of(ids)?;
            let all_series = page.try_map(|id| {
                let runs = reader.runs_of_series(&id, &Filter::default(), MAX_RUNS_IN_ROW)?;
                Series::load(reader, &id, &runs)
            })?;
            Ok(ListPage { all_series })
        })
        .await
}

#[derive(Serialize)]
struct SeriesPage {
    series: Series,
    /// The series of the same playbook's dry runs, which has its pending changes.
    dry_series_id: Option<String>,
    longest_ms: Option<i64>,
    rows: Vec<RunRow>,
    open_failures: OpenFailureGroups,
    /// A series of dry runs has none.
    rollout: Option<Page<RolloutGroup>>,
}

impl TemplateContext for SeriesPage {
    const TEMPLATE: &str = "series.html";
}

pub async fn page(request: StoreRequest, Segments(id): Segments<String>) -> PageResult {
    let wanted_id = id.clone();
    let read_runs = move |reader: &mut Reader| reader.runs_of_series(&wanted_id, &Filter::default(), MAX_RUNS_IN_STRIP);
    let runs = request.access.with_reader(read_runs).await?;
    if runs.is_empty() {
        return Err(Problem::new(StatusCode::NOT_FOUND, format!("there is no series {id}")));
    }
    request
        .respond(move |reader, budget| load(reader, &id, &runs, budget))
        .await
}

fn load(reader: &mut Reader, id: &str, runs: &[Run], budget: SizeBudget) -> store::Result<SeriesPage> {
    let latest = &runs[0];
    let filter = of_series(id);
    let mut versions = None;
    if !latest.metadata.is_dry_run() {
        versions = Some(rollout(reader, &filter, &budget.first_page(MAX_VERSIONS))?);
    }
    let listed_runs = runs.iter().take(budget.scale(MAX_LISTED_RUNS)).cloned().collect();
    Ok(SeriesPage {
        series: Series::load(reader, id, runs)?,
        dry_series_id: latest.metadata.series_id_in_mode(latest.team.as_ref(), true),
        longest_ms: runs.iter().filter_map(|run| run.duration_ms).max(),
        rows: run_rows(reader, listed_runs)?,
        open_failures: OpenFailureGroups::load(reader, &filter, &budget.first_page(MAX_FAILURES))?,
        rollout: versions,
    })
}

fn of_series(id: &str) -> Filter {
    Filter {
        series_id: vec![Pattern::exact(id)],
        ..Filter::default()
    }
}

fn duration_column(run: &Run) -> ChartColumn {
    let mut status = run.status.to_string();
    let mut tooltip = format!("Run {}: {}", run.id, run.status);
    if run.ran_on_no_host {
        status = "skipped".to_owned();
        tooltip.push_str(" on no host");
    }
    if run.metadata.is_narrowed() || run.metadata.host_limit.is_some() {
        tooltip.push_str(", partial");
    }
    if let Some(duration_ms) = run.duration_ms {
        tooltip.push_str(", ");
        tooltip.push_str(&phrasing::duration(duration_ms));
    }
    ChartColumn {
        value: run.duration_ms.unwrap_or(0) as f64,
        status,
        tooltip,
        run_id: run.id,
        task_number: None,
    }
}
