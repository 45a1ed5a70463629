//! The routes that list results, and show one in full.

use axum::Json;

use super::JsonResult;
use crate::model::objects::{ResultDetail, ResultSummary};
use crate::query::filter::{Results, ResultsOfRun, Searched};
use crate::query::page::Page;
use crate::report::search::{SearchAnswer, answer_search};
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, NumberPath, RunPath, Segments};

/// A run's results, in order.
#[utoipa::path(
    get,
    path = "/runs/{run}/results",
    params(RunPath, Listing<ResultsOfRun>),
    responses((status = OK, body = Page<ResultSummary>)),
)]
pub async fn list_results_of_run(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<ResultsOfRun>,
) -> JsonResult<Page<ResultSummary>> {
    let results = access
        .with_reader(move |reader| reader.results_of_run(run, &list.filter, &list.paging))
        .await?;
    Ok(Json(results))
}

/// One result, with its payload, items, retries and diff.
#[utoipa::path(
    get,
    path = "/runs/{run}/results/{number}",
    params(RunPath, NumberPath),
    responses((status = OK, body = ResultDetail)),
)]
pub async fn get_result(
    access: Access,
    RunPath(run): RunPath,
    Segments(path): Segments<NumberPath>,
    _: NoParameters,
) -> JsonResult<ResultDetail> {
    let result = access
        .with_reader(move |reader| reader.result(run, path.number))
        .await?;
    Ok(Json(result))
}

/// Results across runs, newest first.
#[utoipa::path(
    get,
    path = "/results",
    params(Listing<Results>),
    responses((status = OK, body = Page<ResultSummary>)),
)]
pub async fn list_results(access: Access, list: Listing<Results>) -> JsonResult<Page<ResultSummary>> {
    let results = access
        .with_reader(move |reader| reader.results(&list.filter, &list.paging))
        .await?;
    Ok(Json(results))
}

/// The results that `/results` lists, with what was looked for and when, how often and where it was seen.
#[utoipa::path(
    get,
    path = "/search",
    params(Listing<Searched>),
    responses((status = OK, body = SearchAnswer)),
)]
pub async fn search(access: Access, list: Listing<Searched>) -> JsonResult<SearchAnswer> {
    let answer = access
        .with_reader(move |reader| answer_search(reader, &list.filter, &list.paging, &list.search_notes))
        .await?;
    Ok(Json(answer))
}
