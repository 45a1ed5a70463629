//! Answers that take more than a list: why a run failed, what changed, and what to fix.

use axum::http::request::Parts;

use super::Answer;
use crate::query::filter::{FailuresOfRun, Insights};
use crate::query::page::Page;
use crate::report::comparison::{Comparison, compare};
use crate::report::failures::{Failures, failures};
use crate::report::insights::{Drift, Flaky, Slow, insights};
use crate::server::Shared;
use crate::server::extract::{Listing, RunPath, only_parameter};
use axum::Json;

/// A run's failures, grouped where hosts failed the same way, each with since when.
#[utoipa::path(get, path = "/runs/{run}/failures", params(RunPath, Listing<FailuresOfRun>), responses((status = OK, body = Failures)))]
pub async fn list_failures(app: Shared, RunPath(run): RunPath, list: Listing<FailuresOfRun>) -> Answer<Failures> {
    app.ask(move |reader| {
        let run = reader.run(run)?.run;
        failures(reader, &run, &list.filter, &list.paging)
    })
    .await
}

/// What differs from another run.
#[utoipa::path(
    get, path = "/runs/{run}/diff",
    params(RunPath, ("against" = Option<String>, Query, description = "A run; by default the last of its series that succeeded before it")),
    responses((status = OK, body = Comparison)),
)]
pub async fn compare_runs(app: Shared, RunPath(run): RunPath, parts: Parts) -> Answer<Comparison> {
    let against = only_parameter(&parts, "against", str::parse)?;
    let Json(compared) = app.ask(move |reader| Ok(compare(reader, run, against))).await?;
    Ok(Json(compared?))
}

/// Tasks that report a change on the same host run after run.
#[utoipa::path(get, path = "/insights/drift", params(Listing<Insights>), responses((status = OK, body = Page<Drift>)))]
pub async fn list_drift(app: Shared, list: Listing<Insights>) -> Answer<Page<Drift>> {
    app.ask(move |reader| insights(reader, &list.filter, &list.paging))
        .await
}

/// Tasks that fail and pass in turn, or need retries.
#[utoipa::path(get, path = "/insights/flaky", params(Listing<Insights>), responses((status = OK, body = Page<Flaky>)))]
pub async fn list_flaky(app: Shared, list: Listing<Insights>) -> Answer<Page<Flaky>> {
    app.ask(move |reader| insights(reader, &list.filter, &list.paging))
        .await
}

/// Slow tasks, by their total time.
#[utoipa::path(get, path = "/insights/slow", params(Listing<Insights>), responses((status = OK, body = Page<Slow>)))]
pub async fn list_slow(app: Shared, list: Listing<Insights>) -> Answer<Page<Slow>> {
    app.ask(move |reader| insights(reader, &list.filter, &list.paging))
        .await
}
