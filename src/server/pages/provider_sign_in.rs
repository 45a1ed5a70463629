//! The two routes of signing in at an identity provider: the way there, and the way back.

use std::sync::Arc;

use axum::Extension;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::form::Form;
use super::request::{PageRequest, PageResult};
use super::sign_in::{refusal, signed_in};
use crate::model::time::Time;
use crate::server::access::{Guard, PendingSignIn, Provider, StartedSession};
use crate::server::extract::query_of;
use crate::server::{Problem, session_cookie};

/// The provider sends the browser back to this path.
pub const CALLBACK_PATH: &str = "/oidc-callback";
/// The state follows this, so that two tabs can sign in at once.
const COOKIE_PREFIX: &str = "playlog_sign_in_";
const TIME_TO_SIGN_IN_MS: i64 = 15 * 60 * 1000;
/// A longer address would make the cookie too large for a browser.
const MAX_NEXT_BYTES: usize = 2000;

pub async fn begin(guard: Extension<Arc<Guard>>, mut request: PageRequest) -> PageResult {
    let provider = provider_of(&guard)?;
    let next = request
        .query
        .read_text("next")
        .filter(|next| next.len() <= MAX_NEXT_BYTES);
    let next = next.unwrap_or_default();
    let departure = match provider.begin(next.clone()).await {
        Ok(departure) => departure,
        Err(problem) => return refusal(&guard, &request, problem.status_code(), &next, problem.detail),
    };

    let name = format!("{COOKIE_PREFIX}{}", departure.pending.state);
    let json = serde_json::to_vec(&departure.pending).map_err(Problem::internal)?;
    let expires_at = Time::now().plus(TIME_TO_SIGN_IN_MS);
    let cookie = session_cookie::until(&name, &URL_SAFE_NO_PAD.encode(json), expires_at, is_https(provider));
    Ok((cookie, Redirect::to(&departure.url)).into_response())
}

pub async fn finish(guard: Extension<Arc<Guard>>, request: PageRequest, parts: Parts) -> PageResult {
    let provider = provider_of(&guard)?;
    let request = request.without_query();
    let answer = Form::parse(query_of(&parts).as_bytes());
    let cookie_name = format!("{COOKIE_PREFIX}{}", answer.field("state"));
    let Some(pending) = read_pending(&parts, &cookie_name) else {
        let reason = format!(
            "this browser did not begin that sign-in, or took too long over it. Try again, at {}",
            provider.redirect_url.trim_end_matches(CALLBACK_PATH)
        );
        return refusal(&guard, &request, StatusCode::FORBIDDEN, "", reason);
    };

    let next = pending.next.clone();
    let response = match identify(&guard, provider, pending, &answer).await {
        Ok(session) => signed_in(&session, &next, is_https(provider)),
        Err(problem) => refusal(&guard, &request, problem.status_code(), &next, problem.detail)?,
    };
    Ok((session_cookie::removal(&cookie_name, is_https(provider)), response).into_response())
}

async fn identify(
    guard: &Guard,
    provider: &Provider,
    pending: PendingSignIn,
    answer: &Form,
) -> Result<StartedSession, Problem> {
    let error = answer.field("error");
    if !error.is_empty() {
        let detail = format!(
            "the identity provider said {error}. {}",
            answer.field("error_description")
        );
        return Err(Problem::new(StatusCode::FORBIDDEN, detail.trim_end_matches(['.', ' '])));
    }
    let person = provider.finish(pending, answer.field("code").to_owned()).await?;
    guard.sign_in_person(person).await
}

fn read_pending(request: &Parts, cookie_name: &str) -> Option<PendingSignIn> {
    let encoded = session_cookie::read_named(&request.headers, cookie_name)?;
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}

fn provider_of(guard: &Guard) -> Result<&Provider, Problem> {
    let missing = || Problem::new(StatusCode::NOT_FOUND, "this daemon has no identity provider");
    guard.provider.as_ref().ok_or_else(missing)
}

fn is_https(provider: &Provider) -> bool {
    provider.redirect_url.starts_with("https:")
}
