//! The view that compares a run with another, by default the last one of its series that succeeded.

use serde::Serialize;

use crate::model::objects::{Run, RunRef};
use crate::report::comparison::{CompareError, Comparison, compare};
use crate::server::extract::RunPath;
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, ENDED_STATUSES, Reader};

const MAX_ROWS_PER_LIST: usize = 100;
const MAX_EARLIER_RUNS: usize = 10;

#[derive(Serialize)]
struct ComparisonView {
    comparison: Option<Comparison>,
    /// Why there is no comparison.
    error: Option<String>,
    has_differences: bool,
    /// The runs of its series before it, which are offered as baselines.
    earlier_runs: Vec<Run>,
    max_rows: usize,
}

impl TemplateContext for ComparisonView {
    const TEMPLATE: &str = "run/comparison.html";
}

pub async fn page(mut request: StoreRequest, RunPath(run): RunPath) -> PageResult {
    let against = request.page.query.read("against", str::parse);
    request
        .respond_for(run, move |reader, run, budget| load(reader, run, against, budget))
        .await
}

fn load(reader: &mut Reader, run: &Run, against: Option<RunRef>, budget: SizeBudget) -> store::Result<ComparisonView> {
    let mut view = ComparisonView {
        comparison: None,
        error: None,
        has_differences: false,
        earlier_runs: reader.runs_before(run, &ENDED_STATUSES, MAX_EARLIER_RUNS)?,
        max_rows: budget.scale(MAX_ROWS_PER_LIST),
    };
    match compare(reader, run.reference(), against) {
        Ok(comparison) => {
            view.has_differences = comparison.has_differences();
            view.comparison = Some(comparison);
        }
        // Without a run to compare with, the page still shows its form, so that the user can name another.
        Err(
            error @ (CompareError::NoBaseline(_)
            | CompareError::Store(store::Error::NoSuchRun(_) | store::Error::Deleted(_))),
        ) => {
            view.error = Some(error.to_string());
        }
        Err(CompareError::Store(error)) => return Err(error),
    }
    Ok(view)
}
