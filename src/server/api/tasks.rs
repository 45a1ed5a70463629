//! Plays and tasks.

use super::Answer;
use crate::model::objects::{Play, Task};
use crate::query::filter::{Tasks, TasksOfRun, Unfiltered};
use crate::query::page::Page;
use crate::server::Shared;
use crate::server::extract::{Listing, RunPath};

/// A run's plays, in order.
#[utoipa::path(get, path = "/runs/{run}/plays", params(RunPath, Listing<Unfiltered>), responses((status = OK, body = Page<Play>)))]
pub async fn list_plays_of_run(app: Shared, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Answer<Page<Play>> {
    app.ask(move |reader| reader.plays(run, &list.paging)).await
}

/// A run's tasks and handlers, in order.
#[utoipa::path(get, path = "/runs/{run}/tasks", params(RunPath, Listing<TasksOfRun>), responses((status = OK, body = Page<Task>)))]
pub async fn list_tasks_of_run(app: Shared, RunPath(run): RunPath, list: Listing<TasksOfRun>) -> Answer<Page<Task>> {
    app.ask(move |reader| reader.tasks_of_run(run, &list.filter, &list.paging))
        .await
}

/// Tasks across runs, newest first.
#[utoipa::path(get, path = "/tasks", params(Listing<Tasks>), responses((status = OK, body = Page<Task>)))]
pub async fn list_tasks(app: Shared, list: Listing<Tasks>) -> Answer<Page<Task>> {
    app.ask(move |reader| reader.tasks(&list.filter, &list.paging)).await
}
