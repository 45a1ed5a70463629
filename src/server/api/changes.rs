//! The routes that list what was changed, and what is pending.

use std::io;

use axum::Json;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::JsonResult;
use crate::model::changes::{PendingChange, PendingGroup, SubjectChange};
use crate::model::status::{ListFormat, Vocabulary};
use crate::query::filter::{Changes, Filter, PendingChanges};
use crate::query::page::{MAX_LIMIT, Page, Paging};
use crate::report::export::changes_as_csv;
use crate::server::access::Access;
use crate::server::app::AppState;
use crate::server::extract::{Listing, take_parameter};
use crate::server::problem::Problem;
use crate::server::reply::CSV;

/// A table has no place for what it could not know, so each caveat is a header.
const CAVEAT_HEADER: HeaderName = HeaderName::from_static("playlog-caveat");

/// What was changed on which machine, newest first. As CSV it is the whole list, and not one page.
#[utoipa::path(
    get,
    path = "/changes",
    params(Listing<Changes>, ("format" = Option<ListFormat>, Query, description = "By default `json`")),
    responses((status = OK, content((Page<SubjectChange> = "application/json"), (String = "text/csv")))),
)]
pub async fn list_changes(app: AppState, access: Access, mut parts: Parts) -> Result<Response, Problem> {
    let format = take_parameter(&mut parts, "format", ListFormat::parse)?;
    let Listing { filter, paging, .. } = Listing::<Changes>::from_request_parts(&mut parts, &app).await?;
    if format == Some(ListFormat::Csv) {
        return stream_as_csv(access, filter, paging.cursor).await;
    }
    let page = access
        .with_reader(move |reader| reader.subject_changes(&filter, &paging))
        .await?;
    Ok(Json(page).into_response())
}

/// Each page is read in a transaction of its own, so a slow client holds no connection to the database. If one fails,
/// the body breaks off, which a client notices.
async fn stream_as_csv(access: Access, filter: Filter, cursor: Option<String>) -> Result<Response, Problem> {
    let first = read_page(&access, &filter, cursor).await?;
    let head = changes_as_csv(&first.items, true).map_err(Problem::internal)?;
    let rest = stream::try_unfold(first.next, move |cursor| {
        let access = access.clone();
        let filter = filter.clone();
        async move {
            if cursor.is_none() {
                return Ok(None);
            }
            let page = read_page(&access, &filter, cursor).await.map_err(io::Error::other)?;
            Ok::<_, io::Error>(Some((changes_as_csv(&page.items, false)?, page.next)))
        }
    });

    let headers = [
        (header::CONTENT_TYPE, CSV),
        (
            header::CONTENT_DISPOSITION,
            "attachment; filename=\"playlog-changes.csv\"",
        ),
    ];
    let mut response = (headers, Body::from_stream(stream::iter([Ok(head)]).chain(rest))).into_response();
    for caveat in first.caveats {
        let text = HeaderValue::from_str(&caveat.explanation).map_err(Problem::internal)?;
        response.headers_mut().append(CAVEAT_HEADER, text);
    }
    Ok(response)
}

async fn read_page(access: &Access, filter: &Filter, cursor: Option<String>) -> Result<Page<SubjectChange>, Problem> {
    let filter = filter.clone();
    let paging = Paging {
        limit: MAX_LIMIT,
        cursor,
    };
    access
        .with_reader(move |reader| reader.subject_changes(&filter, &paging))
        .await
}

/// What dry runs would change on each host, and no later run has applied.
#[utoipa::path(get, path = "/pending", params(Listing<PendingChanges>), responses((status = OK, body = Page<PendingChange>)))]
pub async fn list_pending(access: Access, list: Listing<PendingChanges>) -> JsonResult<Page<PendingChange>> {
    let changes = access
        .with_reader(move |reader| reader.pending_changes(&list.filter, &list.paging))
        .await?;
    Ok(Json(changes))
}

/// The same, with the hosts that have the same diff grouped.
#[utoipa::path(get, path = "/pending/groups", params(Listing<PendingChanges>), responses((status = OK, body = Page<PendingGroup>)))]
pub async fn list_pending_groups(access: Access, list: Listing<PendingChanges>) -> JsonResult<Page<PendingGroup>> {
    let groups = access
        .with_reader(move |reader| reader.pending_groups(&list.filter, &list.paging))
        .await?;
    Ok(Json(groups))
}
