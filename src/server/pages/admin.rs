//! The pages for admins: the tokens and the audit trail of their teams.

use axum::body::Body;
use axum::response::IntoResponse;
use serde::Serialize;

use super::form::Form;
use super::request::{PageResult, redirect_within_site};
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::access::{AuditAction, AuditEntry, Team, Token};
use crate::model::status::Vocabulary;
use crate::query::filter::{AuditTrail, Pattern, Tokens};
use crate::query::page::Page;
use crate::server::access::Access;

const MAX_TOKENS: usize = 200;
const MAX_AUDIT_ENTRIES: usize = 100;

#[derive(Serialize)]
struct TokensPage {
    rows: Page<TokenRow>,
}

impl TemplateContext for TokensPage {
    const TEMPLATE: &str = "tokens.html";
}

#[derive(Clone, Serialize)]
struct TokenRow {
    token: Token,
    is_valid: bool,
}

/// The tokens that work come first, and among them the newest.
pub async fn tokens_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Tokens>().await?;
    let mut rows = Vec::new();
    for token in request.access.tokens().await?.into_iter().rev() {
        let team = token.settings.grant.team.as_ref().map_or("", Team::as_str);
        if Pattern::allow(&listing.filter.team, team) {
            let is_valid = token.is_valid();
            rows.push(TokenRow { token, is_valid });
        }
    }
    rows.sort_by_key(|row| !row.is_valid);

    request
        .respond(move |_, budget| {
            let rows = budget.page_at(&listing.paging, MAX_TOKENS).part_of(rows.clone())?;
            Ok(TokensPage { rows })
        })
        .await
}

pub async fn revoke_token(access: Access, body: Body) -> PageResult {
    let form = Form::read(body).await?;
    access.revoke_token(form.field("name").to_owned()).await?;
    Ok(redirect_within_site("tokens").into_response())
}

#[derive(Serialize)]
struct AuditPage {
    entries: Page<AuditEntry>,
    actions: &'static [AuditAction],
}

impl TemplateContext for AuditPage {
    const TEMPLATE: &str = "audit.html";
}

pub async fn audit_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<AuditTrail>().await?;
    request
        .respond(move |reader, budget| {
            Ok(AuditPage {
                entries: reader.audit_trail(&listing.filter, &budget.page_at(&listing.paging, MAX_AUDIT_ENTRIES))?,
                actions: AuditAction::ALL,
            })
        })
        .await
}
