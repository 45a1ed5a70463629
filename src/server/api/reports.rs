//! The routes whose answers are computed from several queries: why a run failed, what changed, and what to fix.

use axum::Json;
use axum::http::request::Parts;

use super::JsonResult;
use crate::model::objects::RunRef;
use crate::query::filter::{FailuresOfRun, Insights};
use crate::report::comparison::{Comparison, compare};
use crate::report::failures::{Failures, failures};
use crate::report::insights::{Drift, Flaky, InsightPage, Slow, insights};
use crate::server::access::Access;
use crate::server::extract::{Listing, RunPath, optional_parameter};

/// A run's failures, grouped where hosts failed the same way, each with since when.
#[utoipa::path(
    get,
    path = "/runs/{run}/failures",
    params(RunPath, Listing<FailuresOfRun>),
    responses((status = OK, body = Failures)),
)]
pub async fn list_failures(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<FailuresOfRun>,
) -> JsonResult<Failures> {
    let failures = access
        .with_reader(move |reader| {
            let run = reader.run(run)?.run;
            failures(reader, &run, &list.filter, &list.paging)
        })
        .await?;
    Ok(Json(failures))
}

/// What differs from another run.
#[utoipa::path(
    get,
    path = "/runs/{run}/diff",
    params(
        RunPath,
        (
            "against" = Option<String>,
            Query,
            description = "A run; by default the last of its series that succeeded before it",
        ),
    ),
    responses((status = OK, body = Comparison)),
)]
pub async fn compare_runs(access: Access, RunPath(run): RunPath, parts: Parts) -> JsonResult<Comparison> {
    let against = optional_parameter(&parts, "against", str::parse::<RunRef>)?;
    let comparison = access.with_reader(move |reader| compare(reader, run, against)).await?;
    Ok(Json(comparison))
}

/// Tasks that report a change on the same host run after run.
#[utoipa::path(
    get,
    path = "/insights/drift",
    params(Listing<Insights>),
    responses((status = OK, body = InsightPage<Drift>)),
)]
pub async fn list_drift(access: Access, list: Listing<Insights>) -> JsonResult<InsightPage<Drift>> {
    let tasks = access
        .with_reader(move |reader| insights(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(tasks))
}

/// Tasks that fail and pass in turn, or need retries.
#[utoipa::path(
    get,
    path = "/insights/flaky",
    params(Listing<Insights>),
    responses((status = OK, body = InsightPage<Flaky>)),
)]
pub async fn list_flaky(access: Access, list: Listing<Insights>) -> JsonResult<InsightPage<Flaky>> {
    let tasks = access
        .with_reader(move |reader| insights(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(tasks))
}

/// The tasks that got slower, and then the slow ones by their total time.
#[utoipa::path(
    get,
    path = "/insights/slow",
    params(Listing<Insights>),
    responses((status = OK, body = InsightPage<Slow>)),
)]
pub async fn list_slow(access: Access, list: Listing<Insights>) -> JsonResult<InsightPage<Slow>> {
    let tasks = access
        .with_reader(move |reader| insights(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(tasks))
}
