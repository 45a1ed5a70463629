//! The routes whose answers are computed from several queries: why a run failed, what changed, and what to fix.

use axum::Json;
use axum::http::request::Parts;

use super::JsonResult;
use crate::model::fleet::UnfinishedHost;
use crate::model::objects::RunRef;
use crate::model::status::{FailOn, Vocabulary};
use crate::query::filter::{FailuresOfRun, Insights, Unfiltered};
use crate::query::page::Page;
use crate::report::check::{Check, check};
use crate::report::comparison::{Comparison, compare};
use crate::report::failures::{Failures, failures};
use crate::report::insights::{Drift, Flaky, InsightPage, Slow, insights};
use crate::report::retry::{RetryCommand, retry};
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, RunPath, optional_parameter, query_of, query_parameters};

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

/// The hosts that a run did not take to its end: the failed, the unreachable, the interrupted and those not started.
#[utoipa::path(
    get,
    path = "/runs/{run}/unfinished",
    params(RunPath, Listing<Unfiltered>),
    responses((status = OK, body = Page<UnfinishedHost>)),
)]
pub async fn list_unfinished(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<Unfiltered>,
) -> JsonResult<Page<UnfinishedHost>> {
    let hosts = access
        .with_reader(move |reader| reader.unfinished_hosts(run, &list.paging))
        .await?;
    Ok(Json(hosts))
}

/// The command that runs the playbook again on the run's unfinished hosts. Nothing is run.
#[utoipa::path(get, path = "/runs/{run}/retry", params(RunPath), responses((status = OK, body = RetryCommand)))]
pub async fn get_retry(access: Access, RunPath(run): RunPath, _: NoParameters) -> JsonResult<RetryCommand> {
    Ok(Json(access.with_reader(move |reader| retry(reader, run)).await?))
}

/// Whether a run passes, for a CI job.
#[utoipa::path(
    get,
    path = "/runs/{run}/check",
    params(
        RunPath,
        ("fail_on" = Option<String>, Query, description = "`failed` (the default), `changed` or `no-hosts`, joined by commas"),
        ("plan" = Option<String>, Query, description = "A dry run that must have foreseen each change"),
    ),
    responses((status = OK, body = Check)),
)]
pub async fn check_run(access: Access, RunPath(run): RunPath, parts: Parts) -> JsonResult<Check> {
    let mut fail_on = Vec::new();
    let mut plan = None;
    for parameter in query_parameters(query_of(&parts)) {
        parameter.require_known(&["fail_on", "plan"])?;
        if parameter.name == "plan" {
            plan = Some(parameter.parse_with(str::parse::<RunRef>)?);
        } else {
            fail_on.extend(
                parameter.parse_with(|words| words.split(',').map(FailOn::parse).collect::<Result<Vec<_>, _>>())?,
            );
        }
    }
    if fail_on.is_empty() {
        fail_on.push(FailOn::Failed);
    }
    Ok(Json(
        access
            .with_reader(move |reader| check(reader, run, &fail_on, plan))
            .await?,
    ))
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
