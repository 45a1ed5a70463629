//! Signing in keeps a token in a cookie that scripts cannot read. The guard checks it as it does any token.

use std::collections::HashMap;

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, header, request::Parts, uri::PathAndQuery};
use axum::response::{IntoResponse, Redirect, Response};
use serde_json::json;

use super::{Shown, Visit};
use crate::model::access::token_digest;
use crate::model::limits::MIB;
use crate::model::status::Scope;
use crate::server::Shared;
use crate::server::body::whole;
use crate::server::extract::only_parameter;

const COOKIE: &str = "playlog_token";
const COOKIE_SECONDS: u32 = 30 * 24 * 3600;

pub fn cookie(headers: &HeaderMap) -> Option<&str> {
    let cookies = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    cookies
        .flat_map(|line| line.split(';'))
        .find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

pub(super) async fn form(visit: Visit, parts: Parts) -> Shown {
    visit.plain(
        "sign_in.html",
        json!({"next": only_parameter(&parts, "next", |next| Ok(next.to_owned()))?}),
    )
}

pub(super) async fn sign_in(app: Shared, visit: Visit, headers: HeaderMap, body: Body) -> Shown {
    let body = whole(body, MIB, |_| Ok(())).await?;
    let fields: HashMap<_, _> = form_urlencoded::parse(&body).collect();
    let [token, next] = ["token", "next"].map(|name| fields.get(name).map_or("", |value| value.trim()));
    let (tokens, digest) = (app.ask(|reader| reader.tokens()).await?.0, token_digest(token));
    let refusal = match tokens
        .iter()
        .find(|known| known.digest == digest && known.revoked_at.is_none())
    {
        Some(known) if known.allows(Scope::Read) => {
            let next = if format!("/{next}").parse::<PathAndQuery>().is_ok() {
                next
            } else {
                ""
            };
            return Ok(leave_with_cookie(next, token, COOKIE_SECONDS, &headers));
        }
        Some(_) => "That token may only write. The pages need one with the read or admin scope.",
        None => "That token is unknown, or was revoked.",
    };
    Ok((
        StatusCode::FORBIDDEN,
        visit.plain("sign_in.html", json!({"next": next, "refusal": refusal})),
    )
        .into_response())
}

pub(super) async fn sign_out(headers: HeaderMap) -> Response {
    leave_with_cookie("sign-in", "", 0, &headers)
}

/// With no `Path`, the cookie holds for the sub-path that the browser sees. `Lax` lets a link from a chat open signed in.
fn leave_with_cookie(next: &str, token: &str, seconds: u32, headers: &HeaderMap) -> Response {
    let is_secure = headers
        .get(header::ORIGIN)
        .is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie = format!(
        "{COOKIE}={token}; Max-Age={seconds}; HttpOnly; SameSite=Lax{}",
        if is_secure { "; Secure" } else { "" }
    );
    // The dot keeps any `next` on this site.
    ([(header::SET_COOKIE, cookie)], Redirect::to(&format!("./{next}"))).into_response()
}
