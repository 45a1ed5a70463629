//! The table of tasks by hosts. A report holds its cells by column, and HTML needs them by row.

use serde::Serialize;

use crate::model::objects::Run;
use crate::report::grid::{self, Cell, Column, TaskGrid};
use crate::server::pages::budget::SizeBudget;
use crate::store::{self, Reader};

pub const MAX_GRID_COLUMNS: usize = 30;
const MAX_SUMMARY_ROWS: usize = 24;

#[derive(Serialize)]
pub struct GridTable {
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// The number of hosts for which there was no column left.
    other_host_count: usize,
}

#[derive(Serialize)]
pub struct Row {
    task_number: u32,
    pub task_name: Option<String>,
    /// There is one for each column, which is `None` if that host has no result.
    cells: Vec<Option<Cell>>,
}

impl GridTable {
    /// Loads a short table that prefers the tasks which failed or changed something.
    pub fn load_summary(reader: &mut Reader, run: &Run, budget: SizeBudget) -> store::Result<Self> {
        let max_rows = grid::row_limit(run, budget.scale(MAX_SUMMARY_ROWS));
        let tasks = grid::notable_tasks(reader, run, max_rows)?;
        let grid = grid::task_grid(reader, run, tasks, &[], budget.scale(MAX_GRID_COLUMNS))?;
        Ok(Self::new(grid))
    }

    pub fn new(grid: TaskGrid) -> Self {
        let mut rows = Vec::new();
        for (row_index, task) in grid.tasks.into_iter().enumerate() {
            rows.push(Row {
                task_number: task.number,
                task_name: task.kind.name,
                cells: grid.columns.iter().map(|column| column.cells[row_index]).collect(),
            });
        }

        Self {
            columns: grid.columns,
            rows,
            other_host_count: grid.other_host_count,
        }
    }
}
