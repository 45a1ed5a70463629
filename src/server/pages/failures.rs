//! The page of open failures, and the form that dismisses one.

use axum::body::Body;
use axum::response::IntoResponse;
use serde::Serialize;

use super::components::open_failures::OpenFailureGroups;
use super::form::Form;
use super::request::{PageResult, redirect_within_site};
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::query::filter::OpenFailures;
use crate::server::access::Access;

const MAX_FAILURES: usize = 300;

#[derive(Serialize)]
struct FailuresPage {
    failures: OpenFailureGroups,
}

impl TemplateContext for FailuresPage {
    const TEMPLATE: &str = "failures.html";
}

pub async fn page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<OpenFailures>().await?;
    request
        .respond(move |reader, budget| {
            let failures =
                OpenFailureGroups::load(reader, &listing.filter, &budget.page_at(&listing.paging, MAX_FAILURES))?;
            Ok(FailuresPage { failures })
        })
        .await
}

pub async fn dismiss(access: Access, body: Body) -> PageResult {
    let form = Form::read(body).await?;
    access.dismiss_failure(form.field("id").to_owned()).await?;
    Ok(redirect_within_site(form.field("next")).into_response())
}
