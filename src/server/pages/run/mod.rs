//! The pages of one run. Each has the run as its `run` variable, beside the variables of its own view.

pub mod comparison;
pub mod console;
pub mod lists;
pub mod overview;
pub mod result;
pub mod source;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Serialize;

use super::budget::SizeBudget;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::objects::{Run, RunDetail, RunRef};
use crate::query::filter::parse_count;
use crate::server::Problem;
use crate::server::access::Access;
use crate::server::app::App;
use crate::server::extract::{RunPath, optional_parameter};
use crate::store::{self, Reader};

#[derive(Serialize)]
struct RunPage<View> {
    run: RunDetail,
    #[serde(flatten)]
    view: View,
}

impl<View: TemplateContext> TemplateContext for RunPage<View> {
    const TEMPLATE: &'static str = View::TEMPLATE;
}

/// A request for a page under `/runs/{run}`.
pub struct RunPageRequest {
    access: Access,
    request: PageRequest,
    run: RunRef,
}

impl FromRequestParts<Arc<App>> for RunPageRequest {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let RunPath(run) = RunPath::from_request_parts(parts, app).await?;
        let Ok(request) = PageRequest::from_request_parts(parts, app).await;
        Ok(Self {
            access: Access::from_request_parts(parts, app).await?,
            request,
            run,
        })
    }
}

impl RunPageRequest {
    /// Reads the run, and responds with the view that `load_view` makes of it. While the page comes out too large,
    /// `load_view` is called again with half the budget.
    async fn respond<View: TemplateContext>(
        self,
        load_view: impl Fn(&mut Reader, &Run, SizeBudget) -> store::Result<View> + Send + 'static,
    ) -> PageResult {
        self.request
            .respond_from_store(&self.access, move |reader, budget| {
                let detail = reader.run(self.run)?;
                let view = load_view(reader, &detail.run, budget)?;
                Ok(RunPage { run: detail, view })
            })
            .await
    }
}

/// Reads a page's only query parameter, which is the number of a line or a loop item, counted from 1.
fn position_parameter(parts: &Parts, name: &str) -> Result<Option<usize>, Problem> {
    optional_parameter(parts, name, |text| parse_count(text, u32::MAX as usize))
}
