//! A run's notices, records and source files.

use super::Answer;
use crate::model::objects::{RunNotice, RunRecord, SourceFile};
use crate::query::filter::Unfiltered;
use crate::query::page::Page;
use crate::server::Shared;
use crate::server::extract::{Listing, NoParameters, NumberedEvent, RunPath, Segments};

/// The warnings, deprecations and errors that Ansible printed.
#[utoipa::path(get, path = "/runs/{run}/notices", params(RunPath, Listing<Unfiltered>), responses((status = OK, body = Page<RunNotice>)))]
pub async fn list_notices(app: Shared, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Answer<Page<RunNotice>> {
    app.ask(move |reader| reader.notices(run, &list.paging)).await
}

/// What the playbook attached with `set_stats`.
#[utoipa::path(get, path = "/runs/{run}/records", params(RunPath, Listing<Unfiltered>), responses((status = OK, body = Page<RunRecord>)))]
pub async fn list_records(app: Shared, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Answer<Page<RunRecord>> {
    app.ask(move |reader| reader.records(run, &list.paging)).await
}

/// The playbook, and the files of the tasks that ran.
#[utoipa::path(get, path = "/runs/{run}/files", params(RunPath, Listing<Unfiltered>), responses((status = OK, body = Page<SourceFile>)))]
pub async fn list_files(app: Shared, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Answer<Page<SourceFile>> {
    app.ask(move |reader| reader.files(run, &list.paging)).await
}

/// One file, with its content.
#[utoipa::path(get, path = "/runs/{run}/files/{number}", params(RunPath, NumberedEvent), responses((status = OK, body = SourceFile)))]
pub async fn get_file(
    app: Shared,
    RunPath(run): RunPath,
    Segments(part): Segments<NumberedEvent>,
    _: NoParameters,
) -> Answer<SourceFile> {
    app.ask(move |reader| reader.file(run, part.number)).await
}
