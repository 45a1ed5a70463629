//! The routes that tell the state of hosts: their facts, their versions, and who is behind.

use axum::Json;

use super::JsonResult;
use crate::model::facts::FactKey;
use crate::model::fleet::{FactChange, FactCount, OverdueHost, RolloutGroup};
use crate::query::filter::{FactCounts, FactHistory, Overdue, Rollout};
use crate::query::page::Page;
use crate::report::rollout::{overdue, rollout};
use crate::server::access::Access;
use crate::server::extract::{Listing, Segments};
use crate::server::problem::Problem;

/// Counts hosts by their latest value of a fact. Dots lead into a nested one.
#[utoipa::path(
    get,
    path = "/facts/{key}",
    params(("key" = String, Path), Listing<FactCounts>),
    responses((status = OK, body = Page<FactCount>)),
)]
pub async fn count_by_fact(
    access: Access,
    Segments(key): Segments<String>,
    list: Listing<FactCounts>,
) -> JsonResult<Page<FactCount>> {
    let key = FactKey::new(&key);
    let counts = access
        .with_reader(move |reader| reader.fact_counts(&key, &list.filter, &list.paging))
        .await?;
    Ok(Json(counts))
}

/// How a host's facts have changed, newest first. Clocks, uptime and free space are left out.
#[utoipa::path(
    get,
    path = "/hosts/{name}/facts/history",
    params(("name" = String, Path), Listing<FactHistory>),
    responses((status = OK, body = Page<FactChange>)),
)]
pub async fn list_fact_history(
    access: Access,
    Segments(name): Segments<String>,
    list: Listing<FactHistory>,
) -> JsonResult<Page<FactChange>> {
    let changes = access
        .with_reader(move |reader| reader.fact_history(&name, &list.filter, &list.paging))
        .await?;
    Ok(Json(changes))
}

/// Each series' hosts, grouped by the commit and the recorded variables of the run that they last completed.
#[utoipa::path(get, path = "/rollout", params(Listing<Rollout>), responses((status = OK, body = Page<RolloutGroup>)))]
pub async fn list_rollout(access: Access, list: Listing<Rollout>) -> JsonResult<Page<RolloutGroup>> {
    let groups = access
        .with_reader(move |reader| rollout(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(groups))
}

/// The hosts that have not completed a series lately, or ever. It needs `series`, `series_id` or `playbook`.
#[utoipa::path(get, path = "/overdue", params(Listing<Overdue>), responses((status = OK, body = Page<OverdueHost>)))]
pub async fn list_overdue(access: Access, list: Listing<Overdue>) -> JsonResult<Page<OverdueHost>> {
    let filter = &list.filter;
    if filter.series.is_empty() && filter.series_id.is_empty() && filter.playbook.is_empty() {
        return Err(Problem::bad_request(
            "name the series, with series, series_id or playbook",
        ));
    }
    let hosts = access
        .with_reader(move |reader| overdue(reader, &list.filter, &list.paging))
        .await?;
    Ok(Json(hosts))
}
