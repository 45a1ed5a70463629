//! The routes that list plays and tasks.

use axum::Json;

use super::JsonResult;
use crate::model::objects::{Play, Task};
use crate::query::filter::{Tasks, TasksOfRun, Unfiltered};
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::extract::{Listing, RunPath};

/// A run's plays, in order.
#[utoipa::path(
    get,
    path = "/runs/{run}/plays",
    params(RunPath, Listing<Unfiltered>),
    responses((status = OK, body = Page<Play>)),
)]
pub async fn list_plays_of_run(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<Unfiltered>,
) -> JsonResult<Page<Play>> {
    let plays = access
        .with_reader(move |reader| reader.plays(run, &list.paging))
        .await?;
    Ok(Json(plays))
}

/// A run's tasks and handlers, in order.
#[utoipa::path(
    get,
    path = "/runs/{run}/tasks",
    params(RunPath, Listing<TasksOfRun>),
    responses((status = OK, body = Page<Task>)),
)]
pub async fn list_tasks_of_run(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<TasksOfRun>,
) -> JsonResult<Page<Task>> {
    let tasks = access
        .with_reader(move |reader| reader.tasks_of_run(run, &list.filter, &list.paging))
        .await?;
    Ok(Json(tasks))
}

/// Tasks across runs, newest first.
#[utoipa::path(
    get,
    path = "/tasks",
    params(Listing<Tasks>),
    responses((status = OK, body = Page<Task>)),
)]
pub async fn list_tasks(access: Access, list: Listing<Tasks>) -> JsonResult<Page<Task>> {
    let tasks = access
        .with_reader(move |reader| reader.tasks(&list.filter, &list.paging))
        .await?;
    Ok(Json(tasks))
}
