//! Hosts.

use super::Answer;
use crate::model::objects::{Change, HostDetail, RunHost};
use crate::query::filter::{ChangesOfHost, Hosts, HostsOfRun, RunsOfHost};
use crate::query::page::Page;
use crate::server::Shared;
use crate::server::extract::{Listing, NoParameters, RunPath, Segments};

/// A run's hosts, with Ansible's recap beside our own count.
#[utoipa::path(get, path = "/runs/{run}/hosts", params(RunPath, Listing<HostsOfRun>), responses((status = OK, body = Page<RunHost>)))]
pub async fn list_hosts_of_run(app: Shared, RunPath(run): RunPath, list: Listing<HostsOfRun>) -> Answer<Page<RunHost>> {
    app.ask(move |reader| reader.hosts_of_run(run, &list.filter, &list.paging))
        .await
}

/// Hosts by name, each as the latest run that passes the filters saw it.
#[utoipa::path(get, path = "/hosts", params(Listing<Hosts>), responses((status = OK, body = Page<RunHost>)))]
pub async fn list_hosts(app: Shared, list: Listing<Hosts>) -> Answer<Page<RunHost>> {
    app.ask(move |reader| reader.hosts(&list.filter, &list.paging)).await
}

/// One host's latest state and facts.
#[utoipa::path(get, path = "/hosts/{name}", params(("name" = String, Path)), responses((status = OK, body = HostDetail)))]
pub async fn get_host(app: Shared, Segments(name): Segments<String>, _: NoParameters) -> Answer<HostDetail> {
    app.ask(move |reader| reader.host(&name)).await
}

/// A host as each of its runs saw it, newest first.
#[utoipa::path(
    get, path = "/hosts/{name}/runs", params(("name" = String, Path), Listing<RunsOfHost>),
    responses((status = OK, body = Page<RunHost>)),
)]
pub async fn list_runs_of_host(
    app: Shared,
    Segments(name): Segments<String>,
    list: Listing<RunsOfHost>,
) -> Answer<Page<RunHost>> {
    app.ask(move |reader| reader.runs_of_host(&name, &list.filter, &list.paging))
        .await
}

/// What was changed on a host, with the diffs, newest first.
#[utoipa::path(
    get, path = "/hosts/{name}/changes", params(("name" = String, Path), Listing<ChangesOfHost>),
    responses((status = OK, body = Page<Change>)),
)]
pub async fn list_changes_of_host(
    app: Shared,
    Segments(name): Segments<String>,
    list: Listing<ChangesOfHost>,
) -> Answer<Page<Change>> {
    app.ask(move |reader| reader.changes(&name, &list.filter, &list.paging))
        .await
}
