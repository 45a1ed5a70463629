//! Runs: listed, shown, renamed, deleted and exported.

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::Answer;
use super::imports::NDJSON;
use crate::model::limits::MIB;
use crate::model::objects::{Run, RunDetail};
use crate::model::run_metadata::check_naming;
use crate::model::status::{Format, Vocabulary};
use crate::query::filter::Runs;
use crate::query::page::Page;
use crate::report::export;
use crate::server::body::{Spooled, whole};
use crate::server::extract::{Listing, NoParameters, RunPath, only_parameter};
use crate::server::{Problem, Shared, pages};
use crate::store::{NameEdit, RunEdit};

/// Runs, newest first.
#[utoipa::path(get, path = "/runs", params(Listing<Runs>), responses((status = OK, body = Page<Run>)))]
pub async fn list_runs(app: Shared, list: Listing<Runs>) -> Answer<Page<Run>> {
    app.ask(move |reader| reader.runs(&list.filter, &list.paging)).await
}

/// One run, with its command line's arguments.
#[utoipa::path(get, path = "/runs/{run}", params(RunPath), responses((status = OK, body = RunDetail)))]
pub async fn get_run(app: Shared, RunPath(run): RunPath, _: NoParameters) -> Answer<RunDetail> {
    app.ask(move |reader| reader.run(run)).await
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with \"name\" or \"labels\"")]
struct RunChange {
    /// Null removes the name.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>)]
    name: NameEdit,
    /// Replaces all labels.
    labels: Option<Vec<String>>,
}

fn given<'de, D: Deserializer<'de>>(field: D) -> Result<NameEdit, D::Error> {
    Ok(Option::deserialize(field)?.map_or(NameEdit::Remove, NameEdit::Set))
}

/// Changes a run's name or labels.
#[utoipa::path(patch, path = "/runs/{run}", params(RunPath), request_body = RunChange, responses((status = OK, body = RunDetail)))]
pub async fn rename_run(app: Shared, RunPath(run): RunPath, _: NoParameters, body: Body) -> Answer<RunDetail> {
    let body = whole(body, MIB, |_| Ok(())).await?;
    let RunChange { name, labels } =
        serde_json::from_slice(&body).map_err(|error| Problem::bad_request(format!("the body: {error}")))?;
    let new_name = if let NameEdit::Set(name) = &name {
        Some(name.as_str())
    } else {
        None
    };
    check_naming(new_name, labels.as_deref().unwrap_or_default()).map_err(Problem::bad_request)?;
    app.with_store(move |store| store.rename(run, RunEdit { name, labels }))
        .await
        .map(Json)
}

/// Deletes a run for good. Its events are refused from then on, and imports pass it over.
#[utoipa::path(delete, path = "/runs/{run}", params(RunPath), responses((status = NO_CONTENT, description = "Deleted")))]
pub async fn delete_run(app: Shared, RunPath(run): RunPath, _: NoParameters) -> Result<StatusCode, Problem> {
    app.with_store(move |store| store.delete(run))
        .await
        .map(|()| StatusCode::NO_CONTENT)
}

/// The run as events, which import into an equal run, or its results for another program.
#[utoipa::path(
    get, path = "/runs/{run}/export",
    params(RunPath, ("format" = Option<Format>, Query, description = "By default `events`")),
    responses((status = OK, content((String = "application/x-ndjson"), (String = "application/xml"), (String = "text/csv"), (String = "text/html")))),
)]
pub async fn export_run(app: Shared, RunPath(run): RunPath, parts: Parts) -> Result<Response, Problem> {
    let format = only_parameter(&parts, "format", Format::from_word)?.unwrap_or(Format::Events);
    app.with_store(move |store| {
        let (mut reply, reader) = (Spooled::new()?, &mut store.reader()?);
        let (run, out) = (reader.run(run)?.run, &mut reply.0);
        let (written, content_type, extension) = match format {
            Format::Events => (reader.replay(run.reference(), out), NDJSON, "jsonl"),
            Format::Junit => (export::junit(reader, &run, out), "application/xml", "xml"),
            Format::Csv => (export::csv(reader, &run, out), "text/csv; charset=utf-8", "csv"),
            Format::Html => (
                pages::export::html(reader, run.reference(), out),
                "text/html; charset=utf-8",
                "html",
            ),
        };
        written?;
        let file = format!("attachment; filename=\"playlog-run-{}.{extension}\"", run.id);
        Ok((
            [(header::CONTENT_DISPOSITION, file)],
            reply.into_response(content_type)?,
        )
            .into_response())
    })
    .await
}
