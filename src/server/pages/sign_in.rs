//! Signing in with a token, and signing out. The browser gets a session, and the token is not kept.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::form::Form;
use super::request::{PageRequest, PageResult, redirect_within_site};
use super::templating::TemplateContext;
use crate::server::access::{Guard, StartedSession};
use crate::server::session_cookie;

#[derive(Serialize)]
struct SignInPage {
    /// The page to go to after signing in, as a path from the site's root.
    next: String,
    /// Why the last attempt was refused.
    error: Option<String>,
    has_provider: bool,
}

impl TemplateContext for SignInPage {
    const TEMPLATE: &str = "sign_in.html";
}

pub async fn form(guard: Extension<Arc<Guard>>, mut request: PageRequest) -> PageResult {
    let next = request.query.read_text("next");
    request.respond(&SignInPage {
        next: next.unwrap_or_default(),
        error: None,
        has_provider: guard.provider.is_some(),
    })
}

pub async fn submit(guard: Extension<Arc<Guard>>, request: PageRequest, headers: HeaderMap, body: Body) -> PageResult {
    let form = Form::read(body).await?;
    let next = form.field("next");
    match guard.sign_in_with_token(form.field("token")).await {
        Ok(session) => Ok(signed_in(&session, next, is_from_https_page(&headers))),
        Err(problem) if problem.status < 500 => refusal(&guard, &request, StatusCode::FORBIDDEN, next, problem.detail),
        Err(problem) => Err(problem),
    }
}

pub async fn sign_out(guard: Extension<Arc<Guard>>, parts: Parts) -> PageResult {
    guard.sign_out(&parts).await?;
    let expired_cookie = session_cookie::removal(session_cookie::NAME, is_from_https_page(&parts.headers));
    Ok((expired_cookie, redirect_within_site("sign-in")).into_response())
}

/// Gives the browser its session, and sends it on to `next`.
pub(super) fn signed_in(session: &StartedSession, next: &str, is_https: bool) -> Response {
    let cookie = session_cookie::until(session_cookie::NAME, &session.secret, session.expires_at, is_https);
    (cookie, redirect_within_site(next)).into_response()
}

/// Shows the form again, with the reason.
pub(super) fn refusal(
    guard: &Guard,
    request: &PageRequest,
    status: StatusCode,
    next: &str,
    reason: String,
) -> PageResult {
    let page = request.respond(&SignInPage {
        next: next.to_owned(),
        error: Some(reason),
        has_provider: guard.provider.is_some(),
    })?;
    Ok((status, page).into_response())
}

/// `Origin` shows the scheme that the browser used, even when a proxy ends TLS in front of the daemon.
fn is_from_https_page(request_headers: &HeaderMap) -> bool {
    let origin = request_headers.get(header::ORIGIN);
    origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
}
