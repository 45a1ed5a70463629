//! The routes that list, show, rename and delete runs.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::JsonResult;
use crate::model::limits::MIB;
use crate::model::objects::{Run, RunDetail};
use crate::model::run_metadata::validate_naming;
use crate::query::filter::Runs;
use crate::query::page::Page;
use crate::server::app::AppState;
use crate::server::body::read_all;
use crate::server::extract::{Listing, NoParameters, RunPath};
use crate::server::problem::Problem;
use crate::store::{NameEdit, RunEdit};

const MAX_CHANGE_BYTES: usize = MIB;

/// Runs, newest first.
#[utoipa::path(
    get,
    path = "/runs",
    params(Listing<Runs>),
    responses((status = OK, body = Page<Run>)),
)]
pub async fn list_runs(app: AppState, list: Listing<Runs>) -> JsonResult<Page<Run>> {
    let runs = app
        .with_reader(move |reader| reader.runs(&list.filter, &list.paging))
        .await?;
    Ok(Json(runs))
}

/// One run, with its command line's arguments.
#[utoipa::path(
    get,
    path = "/runs/{run}",
    params(RunPath),
    responses((status = OK, body = RunDetail)),
)]
pub async fn get_run(app: AppState, RunPath(run): RunPath, _: NoParameters) -> JsonResult<RunDetail> {
    let detail = app.with_reader(move |reader| reader.run(run)).await?;
    Ok(Json(detail))
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with \"name\" or \"labels\"")]
struct RunChange {
    /// Null removes the name.
    #[serde(default, deserialize_with = "deserialize_name")]
    #[schema(value_type = Option<String>)]
    name: NameEdit,
    /// Replaces all labels.
    labels: Option<Vec<String>>,
}

/// Reads a `name` that is present. One that is left out gets the default, which keeps the run's name.
fn deserialize_name<'de, D: Deserializer<'de>>(field: D) -> Result<NameEdit, D::Error> {
    match Option::<String>::deserialize(field)? {
        Some(name) => Ok(NameEdit::Set(name)),
        None => Ok(NameEdit::Remove),
    }
}

/// Changes a run's name or labels.
#[utoipa::path(
    patch,
    path = "/runs/{run}",
    params(RunPath),
    request_body = RunChange,
    responses((status = OK, body = RunDetail)),
)]
pub async fn rename_run(app: AppState, RunPath(run): RunPath, _: NoParameters, body: Body) -> JsonResult<RunDetail> {
    let json = read_all(body, MAX_CHANGE_BYTES).await?;
    let edit = parse_edit(&json)?;
    let detail = app.with_store(move |store| store.edit_run(run, edit)).await?;
    Ok(Json(detail))
}

/// Parses a [`RunChange`], and checks that its name and labels are within the limits.
fn parse_edit(json: &[u8]) -> Result<RunEdit, Problem> {
    let RunChange { name, labels } =
        serde_json::from_slice(json).map_err(|error| Problem::bad_request(format!("the body: {error}")))?;

    let new_name = match &name {
        NameEdit::Set(name) => Some(name.as_str()),
        _ => None,
    };
    let new_labels = labels.as_deref().unwrap_or_default();
    validate_naming(new_name, new_labels).map_err(Problem::bad_request)?;

    Ok(RunEdit { name, labels })
}

/// Deletes a run for good. Its events are refused from then on, and imports pass it over.
#[utoipa::path(
    delete,
    path = "/runs/{run}",
    params(RunPath),
    responses((status = NO_CONTENT, description = "Deleted")),
)]
pub async fn delete_run(app: AppState, RunPath(run): RunPath, _: NoParameters) -> Result<StatusCode, Problem> {
    app.with_store(move |store| store.delete(run)).await?;
    Ok(StatusCode::NO_CONTENT)
}
