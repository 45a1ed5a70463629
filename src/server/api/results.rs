//! Results.

use super::Answer;
use crate::model::objects::{ResultDetail, ResultSummary};
use crate::query::filter::{Results, ResultsOfRun};
use crate::query::page::Page;
use crate::server::Shared;
use crate::server::extract::{Listing, NoParameters, NumberedEvent, RunPath, Segments};

/// A run's results, in order.
#[utoipa::path(
    get, path = "/runs/{run}/results", params(RunPath, Listing<ResultsOfRun>),
    responses((status = OK, body = Page<ResultSummary>)),
)]
pub async fn list_results_of_run(
    app: Shared,
    RunPath(run): RunPath,
    list: Listing<ResultsOfRun>,
) -> Answer<Page<ResultSummary>> {
    app.ask(move |reader| reader.results_of_run(run, &list.filter, &list.paging))
        .await
}

/// One result, with its payload, items, retries and diff.
#[utoipa::path(get, path = "/runs/{run}/results/{number}", params(RunPath, NumberedEvent), responses((status = OK, body = ResultDetail)))]
pub async fn get_result(
    app: Shared,
    RunPath(run): RunPath,
    Segments(part): Segments<NumberedEvent>,
    _: NoParameters,
) -> Answer<ResultDetail> {
    app.ask(move |reader| reader.result(run, part.number)).await
}

/// Results across runs, newest first.
#[utoipa::path(get, path = "/results", params(Listing<Results>), responses((status = OK, body = Page<ResultSummary>)))]
pub async fn list_results(app: Shared, list: Listing<Results>) -> Answer<Page<ResultSummary>> {
    app.ask(move |reader| reader.results(&list.filter, &list.paging)).await
}
