//! Signing in and out. The browser keeps its token in a cookie that scripts cannot read, and the guard checks it like
//! any other token.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use serde::Serialize;

use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::access::{Token, token_digest};
use crate::model::limits::MIB;
use crate::model::status::Scope;
use crate::server::app::AppState;
use crate::server::body::read_all;
use crate::server::extract::optional_text;
use crate::server::token_cookie;

const MAX_FORM_BYTES: usize = MIB;
const COOKIE_LIFETIME: Duration = Duration::from_hours(30 * 24);

#[derive(Serialize)]
struct SignInPage {
    /// The page to go to after signing in, as a path from the site's root.
    next: String,
    /// Why the token that was just submitted was refused.
    error: Option<String>,
}

impl TemplateContext for SignInPage {
    const TEMPLATE: &str = "sign_in.html";
}

#[derive(Debug, thiserror::Error)]
enum SignInError {
    #[error("That token is unknown, or was revoked.")]
    UnknownToken,
    #[error("That token may only write. The pages need one with the read or admin scope.")]
    WriteOnlyToken,
}

/// The submitted form. A field that was not sent is empty.
struct SignInForm {
    token: String,
    next: String,
}

impl SignInForm {
    fn parse(body: &[u8]) -> Self {
        let fields: HashMap<_, _> = form_urlencoded::parse(body).collect();
        let field = |name: &str| match fields.get(name) {
            Some(value) => value.trim().to_owned(),
            None => String::new(),
        };
        Self {
            token: field("token"),
            next: field("next"),
        }
    }
}

pub async fn form(request: PageRequest, parts: Parts) -> PageResult {
    let next = optional_text(&parts, "next")?;
    request.respond(&SignInPage {
        next: next.unwrap_or_default(),
        error: None,
    })
}

pub async fn submit(app: AppState, request: PageRequest, headers: HeaderMap, body: Body) -> PageResult {
    let body = read_all(body, MAX_FORM_BYTES).await?;
    let form = SignInForm::parse(&body);
    let known_tokens = app.with_reader(|reader| reader.tokens()).await?;

    if let Err(error) = check_token(&form.token, &known_tokens) {
        let page = request.respond(&SignInPage {
            next: form.next,
            error: Some(error.to_string()),
        })?;
        return Ok((StatusCode::FORBIDDEN, page).into_response());
    }

    let cookie = jar_with_token(&form.token, COOKIE_LIFETIME, &headers);
    Ok((cookie, redirect_within_site(&form.next)).into_response())
}

pub async fn sign_out(headers: HeaderMap) -> Response {
    let expired_cookie = jar_with_token("", Duration::ZERO, &headers);
    (expired_cookie, redirect_within_site("sign-in")).into_response()
}

/// Checks that `token` is in use and may read the pages.
fn check_token(token: &str, known_tokens: &[Token]) -> Result<(), SignInError> {
    let digest = token_digest(token);
    let known = known_tokens
        .iter()
        .find(|known| known.digest == digest && known.revoked_at.is_none())
        .ok_or(SignInError::UnknownToken)?;

    if !known.allows(Scope::Read) {
        return Err(SignInError::WriteOnlyToken);
    }
    Ok(())
}

/// Redirects to `path`, or to the site's root if it is not a valid path. The leading dot keeps a value such as
/// `//example.com` from naming another site.
fn redirect_within_site(path: &str) -> Redirect {
    let is_valid = format!("/{path}").parse::<PathAndQuery>().is_ok();
    if !is_valid {
        return Redirect::to("./");
    }
    Redirect::to(&format!("./{path}"))
}

/// The cookie has no `Path`, so it applies to whichever sub-path the browser sees. `SameSite=Lax` lets a link from a
/// chat open signed in.
fn jar_with_token(token: &str, lifetime: Duration, request_headers: &HeaderMap) -> CookieJar {
    let max_age = lifetime.try_into().expect("the lifetime is a small constant");
    let cookie = Cookie::build((token_cookie::NAME, token.to_owned()))
        .max_age(max_age)
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_from_https_page(request_headers));
    CookieJar::new().add(cookie)
}

/// `Origin` shows the scheme that the browser used, even when a proxy ends TLS in front of the daemon.
fn is_from_https_page(request_headers: &HeaderMap) -> bool {
    let origin = request_headers.get(header::ORIGIN);
    origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
}
