//! The routes that list, show, change and delete runs.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::JsonResult;
use crate::model::access::Team;
use crate::model::limits::MIB;
use crate::model::naming::validate_naming;
use crate::model::objects::{Run, RunDetail};
use crate::query::filter::Runs;
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::body::read_all;
use crate::server::extract::{Listing, NoParameters, RunPath};
use crate::server::problem::Problem;
use crate::store::{Edit, RunEdit};

const MAX_CHANGE_BYTES: usize = MIB;

/// Runs, newest first.
#[utoipa::path(
    get,
    path = "/runs",
    params(Listing<Runs>),
    responses((status = OK, body = Page<Run>)),
)]
pub async fn list_runs(access: Access, list: Listing<Runs>) -> JsonResult<Page<Run>> {
    let runs = access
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
pub async fn get_run(access: Access, RunPath(run): RunPath, _: NoParameters) -> JsonResult<RunDetail> {
    let detail = access.with_reader(move |reader| reader.run(run)).await?;
    Ok(Json(detail))
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with \"name\", \"labels\" or \"team\"")]
struct RunChange {
    /// Null removes the name.
    #[serde(default, deserialize_with = "deserialize_edit")]
    #[schema(value_type = Option<String>)]
    name: Edit<String>,
    /// Replaces all labels.
    labels: Option<Vec<String>>,
    /// Moves the run to this team, or with null to none. Only an admin with no team may.
    #[serde(default, deserialize_with = "deserialize_edit")]
    #[schema(value_type = Option<String>)]
    team: Edit<Team>,
}

/// Reads a field that is present. One that is left out gets the default, which keeps the run's value.
fn deserialize_edit<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Edit<T>, D::Error> {
    match Option::deserialize(field)? {
        Some(value) => Ok(Edit::Set(value)),
        None => Ok(Edit::Remove),
    }
}

/// Changes a run's name, labels or team.
#[utoipa::path(
    patch,
    path = "/runs/{run}",
    params(RunPath),
    request_body = RunChange,
    responses((status = OK, body = RunDetail)),
)]
pub async fn rename_run(access: Access, RunPath(run): RunPath, _: NoParameters, body: Body) -> JsonResult<RunDetail> {
    let json = read_all(body, MAX_CHANGE_BYTES).await?;
    let edit = parse_edit(&json)?;
    let detail = access.edit_run(run, edit).await?;
    Ok(Json(detail))
}

/// Parses a [`RunChange`], and checks that its name and labels are within the limits.
fn parse_edit(json: &[u8]) -> Result<RunEdit, Problem> {
    let RunChange { name, labels, team } =
        serde_json::from_slice(json).map_err(|error| Problem::bad_request(format!("the body: {error}")))?;

    let new_name = match &name {
        Edit::Set(name) => Some(name.as_str()),
        _ => None,
    };
    let new_labels = labels.as_deref().unwrap_or_default();
    validate_naming(new_name, new_labels).map_err(Problem::bad_request)?;

    Ok(RunEdit {
        name,
        labels,
        team,
        record: None,
    })
}

/// Deletes a run for good. Its events are refused from then on, and imports pass it over.
#[utoipa::path(
    delete,
    path = "/runs/{run}",
    params(RunPath),
    responses((status = NO_CONTENT, description = "Deleted")),
)]
pub async fn delete_run(access: Access, RunPath(run): RunPath, _: NoParameters) -> Result<StatusCode, Problem> {
    access.delete_run(run).await?;
    Ok(StatusCode::NO_CONTENT)
}
