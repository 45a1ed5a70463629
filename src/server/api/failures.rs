//! The routes that list and dismiss open failures.

use axum::Json;
use axum::http::StatusCode;

use super::JsonResult;
use crate::query::filter::OpenFailures;
use crate::report::failures::{OpenFailureList, open_failures};
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, Segments};
use crate::server::problem::Problem;

/// What is still failing, by series, host and task. The latest come first.
#[utoipa::path(
    get,
    path = "/failures",
    params(Listing<OpenFailures>),
    responses((status = OK, body = OpenFailureList)),
)]
pub async fn list_open_failures(access: Access, list: Listing<OpenFailures>) -> JsonResult<OpenFailureList> {
    let failures = access
        .with_reader(move |reader| open_failures(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(failures))
}

/// Dismisses an open failure, as for a host that was retired. It opens again if the host fails again.
#[utoipa::path(
    delete,
    path = "/failures/{id}",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "Dismissed")),
)]
pub async fn dismiss_failure(
    access: Access,
    Segments(id): Segments<String>,
    _: NoParameters,
) -> Result<StatusCode, Problem> {
    access.dismiss_failure(id).await?;
    Ok(StatusCode::NO_CONTENT)
}
