//! The routes that list hosts, and show one host's state and history.

use axum::Json;

use super::JsonResult;
use crate::model::objects::{Change, HostDetail, RunHost};
use crate::query::filter::Filter;
use crate::query::filter::{ChangesOfHost, Hosts, HostsOfRun, RunsOfHost};
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, RunPath, Segments};

/// A run's hosts, with Ansible's recap beside our own count.
#[utoipa::path(
    get,
    path = "/runs/{run}/hosts",
    params(RunPath, Listing<HostsOfRun>),
    responses((status = OK, body = Page<RunHost>)),
)]
pub async fn list_hosts_of_run(
    access: Access,
    RunPath(run): RunPath,
    list: Listing<HostsOfRun>,
) -> JsonResult<Page<RunHost>> {
    let hosts = access
        .with_reader(move |reader| reader.hosts_of_run(run, &list.filter, &list.paging))
        .await?;
    Ok(Json(hosts))
}

/// Hosts by name, each as the latest run that passes the filters saw it.
#[utoipa::path(
    get,
    path = "/hosts",
    params(Listing<Hosts>),
    responses((status = OK, body = Page<RunHost>)),
)]
pub async fn list_hosts(access: Access, list: Listing<Hosts>) -> JsonResult<Page<RunHost>> {
    let hosts = access
        .with_reader(move |reader| reader.hosts(&list.filter, &list.paging))
        .await?;
    Ok(Json(hosts))
}

/// One host's latest state and facts.
#[utoipa::path(
    get,
    path = "/hosts/{name}",
    params(("name" = String, Path)),
    responses((status = OK, body = HostDetail)),
)]
pub async fn get_host(access: Access, Segments(name): Segments<String>, _: NoParameters) -> JsonResult<HostDetail> {
    let host = access
        .with_reader(move |reader| reader.host(&name, &Filter::default()))
        .await?;
    Ok(Json(host))
}

/// A host as each of its runs saw it, newest first.
#[utoipa::path(
    get,
    path = "/hosts/{name}/runs",
    params(("name" = String, Path), Listing<RunsOfHost>),
    responses((status = OK, body = Page<RunHost>)),
)]
pub async fn list_runs_of_host(
    access: Access,
    Segments(name): Segments<String>,
    list: Listing<RunsOfHost>,
) -> JsonResult<Page<RunHost>> {
    let runs = access
        .with_reader(move |reader| reader.runs_of_host(&name, &list.filter, &list.paging))
        .await?;
    Ok(Json(runs))
}

/// What was changed on a host, with the diffs, newest first.
#[utoipa::path(
    get,
    path = "/hosts/{name}/changes",
    params(("name" = String, Path), Listing<ChangesOfHost>),
    responses((status = OK, body = Page<Change>)),
)]
pub async fn list_changes_of_host(
    access: Access,
    Segments(name): Segments<String>,
    list: Listing<ChangesOfHost>,
) -> JsonResult<Page<Change>> {
    let changes = access
        .with_reader(move |reader| reader.changes(&name, &list.filter, &list.paging))
        .await?;
    Ok(Json(changes))
}
