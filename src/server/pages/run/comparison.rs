//! The view that compares a run with another, by default the last one of its series that succeeded.

use axum::http::request::Parts;
use serde::Serialize;

use super::RunPageRequest;
use crate::model::objects::{Run, RunRef};
use crate::report::comparison::{CompareError, Comparison, compare};
use crate::server::extract::optional_parameter;
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::request::PageResult;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_ROWS_PER_LIST: usize = 100;

#[derive(Default, Serialize)]
struct ComparisonView {
    comparison: Option<Comparison>,
    /// Why there is no comparison.
    error: Option<String>,
    has_differences: bool,
    max_rows: usize,
}

impl TemplateContext for ComparisonView {
    const TEMPLATE: &str = "run/comparison.html";
}

pub async fn page(request: RunPageRequest, parts: Parts) -> PageResult {
    let against = optional_parameter(&parts, "against", str::parse)?;
    request
        .respond(move |reader, run, budget| load(reader, run, against, budget))
        .await
}

fn load(reader: &mut Reader, run: &Run, against: Option<RunRef>, budget: SizeBudget) -> store::Result<ComparisonView> {
    match compare(reader, run.reference(), against) {
        Ok(comparison) => Ok(ComparisonView {
            has_differences: comparison.has_differences(),
            comparison: Some(comparison),
            error: None,
            max_rows: budget.scale(MAX_ROWS_PER_LIST),
        }),
        // Without a run to compare with, the page still shows its form, so that the user can name another.
        Err(error @ (CompareError::NoBaseline(_) | CompareError::Store(store::Error::NoSuchRun(_)))) => {
            Ok(ComparisonView {
                error: Some(error.to_string()),
                ..ComparisonView::default()
            })
        }
        Err(CompareError::Store(error)) => Err(error),
    }
}
