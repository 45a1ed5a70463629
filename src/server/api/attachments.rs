//! The routes for what is attached to a run: its notices, records and source files.

use axum::Json;

use super::JsonResult;
use crate::model::objects::{RunNotice, RunRecord, SourceFile};
use crate::query::filter::Unfiltered;
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, NumberPath, RunPath, Segments};

/// The warnings, deprecations and errors that Ansible printed.
#[utoipa::path(
    get,
    path = "/runs/{run}/notices",
    params(RunPath, Listing<Unfiltered>),
    responses((status = OK, body = Page<RunNotice>)),
)]
pub async fn list_notices(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<Unfiltered>,
) -> JsonResult<Page<RunNotice>> {
    let notices = access
        .with_reader(move |reader| reader.notices(run, &list.paging))
        .await?;
    Ok(Json(notices))
}

/// What the playbook attached with `set_stats`.
#[utoipa::path(
    get,
    path = "/runs/{run}/records",
    params(RunPath, Listing<Unfiltered>),
    responses((status = OK, body = Page<RunRecord>)),
)]
pub async fn list_records(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<Unfiltered>,
) -> JsonResult<Page<RunRecord>> {
    let records = access
        .with_reader(move |reader| reader.records(run, &list.paging))
        .await?;
    Ok(Json(records))
}

/// The playbook, and the files of the tasks that ran.
#[utoipa::path(
    get,
    path = "/runs/{run}/files",
    params(RunPath, Listing<Unfiltered>),
    responses((status = OK, body = Page<SourceFile>)),
)]
pub async fn list_files(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<Unfiltered>,
) -> JsonResult<Page<SourceFile>> {
    let files = access
        .with_reader(move |reader| reader.files(run, &list.paging))
        .await?;
    Ok(Json(files))
}

/// One file, with its content.
#[utoipa::path(
    get,
    path = "/runs/{run}/files/{number}",
    params(RunPath, NumberPath),
    responses((status = OK, body = SourceFile)),
)]
pub async fn get_file(
    access: Access,
    RunPath(run): RunPath,
    Segments(path): Segments<NumberPath>,
    _: NoParameters,
) -> JsonResult<SourceFile> {
    let file = access.with_reader(move |reader| reader.file(run, path.number)).await?;
    Ok(Json(file))
}
