//! The list of tasks across runs. When it is filtered by a task's name, it also charts that task's duration.

use serde::Serialize;

use super::components::column_chart::ChartColumn;
use super::components::worst_status;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::objects::Task;
use crate::model::status::Status;
use crate::phrasing;
use crate::query::filter::Tasks;
use crate::query::page::Page;
use crate::server::app::AppState;
use crate::server::extract::Listing;

const MAX_TASKS: usize = 60;

#[derive(Serialize)]
struct TaskHistoryPage {
    /// The newest task is first.
    rows: Vec<TaskRow>,
    next_cursor: Option<String>,
    /// It is `None` if no task on the page has a duration.
    chart: Option<DurationChart>,
}

impl TemplateContext for TaskHistoryPage {
    const TEMPLATE: &str = "task_history.html";
}

#[derive(Serialize)]
struct TaskRow {
    task: Task,
    status: Status,
}

#[derive(Serialize)]
struct DurationChart {
    /// The oldest task is first.
    columns: Vec<ChartColumn>,
    shortest_ms: i64,
    median_ms: i64,
    longest_ms: i64,
}

pub async fn page(app: AppState, request: PageRequest, listing: Listing<Tasks>) -> PageResult {
    request
        .respond_from_store(&app, move |reader, budget| {
            let tasks = reader.tasks(&listing.filter, &budget.page_at(&listing.paging, MAX_TASKS))?;
            Ok(TaskHistoryPage::new(tasks))
        })
        .await
}

impl TaskHistoryPage {
    fn new(tasks: Page<Task>) -> Self {
        let chart = DurationChart::new(&tasks.items);

        let mut rows = Vec::new();
        for task in tasks.items {
            let status = worst_status(task.counts);
            rows.push(TaskRow { task, status });
        }

        Self {
            rows,
            next_cursor: tasks.next,
            chart,
        }
    }
}

impl DurationChart {
    fn new(tasks_newest_first: &[Task]) -> Option<Self> {
        let mut durations: Vec<i64> = tasks_newest_first.iter().filter_map(|task| task.duration_ms).collect();
        if durations.is_empty() {
            return None;
        }
        durations.sort_unstable();

        Some(Self {
            columns: tasks_newest_first.iter().rev().filter_map(duration_column).collect(),
            shortest_ms: durations[0],
            median_ms: durations[durations.len() / 2],
            longest_ms: durations[durations.len() - 1],
        })
    }
}

/// Returns `None` if the task's duration is not known.
fn duration_column(task: &Task) -> Option<ChartColumn> {
    let duration_ms = task.duration_ms?;
    Some(ChartColumn {
        value: duration_ms as f64,
        status: worst_status(task.counts).to_string(),
        tooltip: format!("Run {}: {}", task.run_id, phrasing::duration(duration_ms)),
        run_id: task.run_id,
        task_number: Some(task.number),
    })
}
