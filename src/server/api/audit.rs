//! The route that reads the audit trail. No route writes to it.

use axum::Json;

use super::JsonResult;
use crate::model::access::AuditEntry;
use crate::query::filter::AuditTrail;
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::extract::Listing;

/// Who did what, newest first. An admin of a team gets that team's entries.
#[utoipa::path(
    get,
    path = "/audit",
    params(Listing<AuditTrail>),
    responses((status = OK, body = Page<AuditEntry>)),
)]
pub async fn list_audit_entries(access: Access, list: Listing<AuditTrail>) -> JsonResult<Page<AuditEntry>> {
    let entries = access
        .with_reader(move |reader| reader.audit_trail(&list.filter, &list.paging))
        .await?;
    Ok(Json(entries))
}
