//! The rows of a list of runs.

use serde::Serialize;

use super::status_bar::StatusBar;
use crate::model::objects::{ResultSummary, Run};
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{self, Reader};

#[derive(Serialize)]
pub struct RunRow {
    run: Run,
    first_failure: Option<ResultSummary>,
    status_bar: StatusBar,
}

pub fn run_rows(reader: &mut Reader, runs: Vec<Run>) -> store::Result<Vec<RunRow>> {
    let mut rows = Vec::new();
    for run in runs {
        rows.push(RunRow {
            first_failure: first_failure(reader, &run)?,
            status_bar: StatusBar::new(run.counts),
            run,
        });
    }
    Ok(rows)
}

fn first_failure(reader: &mut Reader, run: &Run) -> store::Result<Option<ResultSummary>> {
    if !run.counts.has_failure() {
        return Ok(None);
    }
    let mut failures = reader.results_of_run(
        run.reference(),
        &Filter::of_statuses(&Status::FAILURES),
        &Paging::first(1),
    )?;
    Ok(failures.items.pop())
}
