//! The pages of one run. Each has the run as its `run` variable, beside the variables of its own view.

pub mod comparison;
pub mod console;
mod growing;
pub mod lists;
pub mod overview;
pub mod result;
pub mod source;

use serde::Serialize;

use super::budget::SizeBudget;
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::objects::{Run, RunDetail, RunRef};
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

impl StoreRequest {
    /// Reads the run, and responds with the view that `load_view` makes of it. While the page comes out too large,
    /// `load_view` is called again with half the budget.
    async fn respond_for<View: TemplateContext>(
        mut self,
        mut run: RunRef,
        load_view: impl Fn(&mut Reader, &Run, SizeBudget) -> store::Result<View> + Send + 'static,
    ) -> PageResult {
        // The page's links and updates must stay with this run when another has become the last.
        if matches!(run, RunRef::Last) {
            let uuid = self
                .access
                .with_reader(|reader| reader.run(RunRef::Last))
                .await?
                .run
                .uuid;
            self.page.path = self.page.path.replacen("last", &uuid.to_string(), 1);
            run = RunRef::Uuid(uuid);
        }
        self.respond(move |reader, budget| {
            let detail = reader.run(run)?;
            let view = load_view(reader, &detail.run, budget)?;
            Ok(RunPage { run: detail, view })
        })
        .await
    }
}
