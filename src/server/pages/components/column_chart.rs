//! The columns of a chart that shows a value run by run. `macros/charts.html` scales and draws them.

use serde::Serialize;

use crate::model::id::RunId;

#[derive(Serialize)]
pub struct ChartColumn {
    /// The height, in any unit that the chart's columns share.
    pub value: f64,
    /// The status of a run or a result. It is the CSS class that colours the column.
    pub status: String,
    pub tooltip: String,
    /// The column links to this run.
    pub run_id: RunId,
    /// If present, the column links to this task's results in the run.
    pub task_number: Option<u32>,
}
