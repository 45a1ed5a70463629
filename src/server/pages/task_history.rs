//! The list of tasks across runs. When it is filtered by a task's name, it also charts how long each such task takes.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use serde::Serialize;

use super::budget::SizeBudget;
use super::components::column_chart::ChartColumn;
use super::components::worst_status;
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::id::RunId;
use crate::model::objects::{RunRef, Task};
use crate::model::status::Status;
use crate::phrasing;
use crate::query::filter::{Filter, TaskHistory};
use crate::query::page::Paging;
use crate::report::TaskName;
use crate::report::insights::{RunTime, Selection, Series, Statistics, TaskDurations};
use crate::store::{self, Reader};

const MAX_TASKS: usize = 60;
const MAX_CHARTS: usize = 10;
const MAX_CHARTED_SERIES: usize = 5;

#[derive(Serialize)]
struct TaskHistoryPage {
    /// The newest task is first.
    rows: Vec<TaskRow>,
    next_cursor: Option<String>,
    /// Only the first page of a list that is filtered by a task's name has these.
    durations: Option<DurationCharts>,
}

impl TemplateContext for TaskHistoryPage {
    const TEMPLATE: &str = "task_history.html";
}

#[derive(Serialize)]
struct TaskRow {
    task: Task,
    status: Status,
    is_in_check_mode: bool,
    run: RunOfRow,
}

#[derive(Clone, Serialize)]
struct RunOfRow {
    series_id: Option<String>,
    series_label: Option<String>,
    is_dry: bool,
}

#[derive(Serialize)]
struct DurationCharts {
    charts: Vec<DurationChart>,
    /// Whether the list has further tasks or series, for which there was no room.
    has_more: bool,
}

/// One task of one series.
#[derive(Serialize)]
struct DurationChart {
    name: TaskName,
    series_label: String,
    /// There is one for each run, oldest first.
    columns: Vec<ChartColumn>,
    statistics: Statistics,
    tendency: String,
}

pub async fn page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<TaskHistory>().await?;
    request
        .respond(move |reader, budget| load(reader, &listing.filter, &listing.paging, budget))
        .await
}

fn load(reader: &mut Reader, filter: &Filter, paging: &Paging, budget: SizeBudget) -> store::Result<TaskHistoryPage> {
    let tasks = reader.tasks(filter, &budget.page_at(paging, MAX_TASKS))?;
    let rows = rows_of(reader, tasks.items)?;

    let mut durations = None;
    if !filter.task.is_empty() && paging.cursor.is_none() && !rows.is_empty() {
        durations = Some(DurationCharts::load(reader, &rows, filter, budget)?);
    }
    Ok(TaskHistoryPage {
        rows,
        next_cursor: tasks.next,
        durations,
    })
}

fn rows_of(reader: &mut Reader, tasks: Vec<Task>) -> store::Result<Vec<TaskRow>> {
    let mut runs: HashMap<RunId, RunOfRow> = HashMap::new();
    let mut rows = Vec::new();
    for task in tasks {
        let run = match runs.entry(task.run_id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(RunOfRow::load(reader, task.run_id)?),
        };
        rows.push(TaskRow {
            status: worst_status(task.counts),
            is_in_check_mode: task.check_mode.unwrap_or(run.is_dry),
            run: run.clone(),
            task,
        });
    }
    Ok(rows)
}

impl RunOfRow {
    fn load(reader: &mut Reader, id: RunId) -> store::Result<Self> {
        let run = reader.run(RunRef::Id(id))?.run;
        Ok(Self {
            series_label: reader.series_label(&run)?,
            is_dry: run.metadata.is_dry_run(),
            series_id: run.series_id,
        })
    }
}

impl DurationCharts {
    /// Charts the tasks that pass the filter, in the series that the rows belong to.
    fn load(reader: &mut Reader, rows: &[TaskRow], filter: &Filter, budget: SizeBudget) -> store::Result<Self> {
        let mut series_ids: Vec<&str> = Vec::new();
        for row in rows {
            let counts_for_durations = !row.run.is_dry || filter.mentions_check_mode();
            if let Some(series_id) = row.run.series_id.as_deref()
                && counts_for_durations
                && !series_ids.contains(&series_id)
            {
                series_ids.push(series_id);
            }
        }
        let mut has_more = series_ids.len() > MAX_CHARTED_SERIES;
        series_ids.truncate(MAX_CHARTED_SERIES);

        let mut all_series = Vec::new();
        for series_id in series_ids {
            all_series.extend(Selection::read_one(reader, series_id, filter)?);
        }

        let mut tasks = Vec::new();
        for series in &all_series {
            let durations = TaskDurations::of_series(series).into_iter();
            tasks.extend(durations.filter(|task| task.is_selected).map(|task| (series, task)));
        }
        // A name also matches in another case or behind a role, but the task of that very name is the one meant.
        tasks.sort_by_cached_key(|(_, durations)| {
            let name = durations.task.kind.name.as_ref();
            let has_very_name = filter.task.iter().any(|pattern| Some(&pattern.text) == name);
            Reverse((has_very_name, durations.statistics().total_ms))
        });
        has_more |= tasks.len() > budget.scale(MAX_CHARTS);
        tasks.truncate(budget.scale(MAX_CHARTS));

        let charts = tasks.iter().map(|(series, task)| DurationChart::new(series, task));
        Ok(Self {
            charts: charts.collect(),
            has_more,
        })
    }
}

impl DurationChart {
    fn new(series: &Series, durations: &TaskDurations) -> Self {
        Self {
            name: TaskName::from(durations.task),
            series_label: series.label.clone(),
            columns: durations.times.iter().map(duration_column).collect(),
            statistics: durations.statistics(),
            tendency: durations.tendency().description,
        }
    }
}

/// The column links to the task's results, or to the run if they are spread over several batches.
fn duration_column(time: &RunTime) -> ChartColumn {
    let mut tooltip = format!("Run {}: {}", time.run.id, phrasing::duration(time.duration_ms));
    let task_number = match time.batch_count {
        1 => Some(time.task_number),
        count => {
            tooltip.push_str(&format!(" in {count} batches"));
            None
        }
    };
    ChartColumn {
        value: time.duration_ms as f64,
        status: worst_status(time.counts).to_string(),
        tooltip,
        run_id: time.run.id,
        task_number,
    }
}
