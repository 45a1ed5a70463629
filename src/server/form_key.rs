//! Proves that a form was sent from one of the daemon's own pages, where the browser's headers cannot.
//!
//! Over plain http a browser sends no `Sec-Fetch-Site`, and a proxy may rewrite the `Host` that `Origin` would be
//! compared with. Each form therefore carries a key that is derived from a cookie, which no other site can read.

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum_extra::extract::cookie::{Cookie, SameSite};
use uuid::Uuid;

use super::session_cookie;

pub const PARAMETER: &str = "form_key";
/// A browser that has not signed in gets a random value in this cookie.
const VISITOR_COOKIE: &str = "playlog_visitor";
/// This keeps a key from being equal to any other hash of the same cookie.
const KEY_CONTEXT: &str = "playlog form key";

/// The key for the forms of a page that was requested with these headers.
pub fn for_page(headers: &HeaderMap) -> Option<String> {
    expected_key(headers).map(|key| key.to_hex().to_string())
}

pub fn is_in(request: &Parts) -> bool {
    let Some(expected) = expected_key(&request.headers) else {
        return false;
    };
    let query = request.uri.query().unwrap_or_default();
    let mut keys = form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name == PARAMETER);
    // Hashes are compared in constant time.
    keys.any(|(_, key)| blake3::Hash::from_hex(key.as_bytes()).is_ok_and(|given| given == expected))
}

/// Adds a visitor's cookie to a request that needs one and lacks it. Returns the header that gives it to the browser.
pub fn add_visitor_cookie(uri: &Uri, headers: &mut HeaderMap) -> Option<HeaderValue> {
    // A cookie without a `Path` applies to its page's folder, and every form is sent to the site's root folder.
    let is_in_root = uri.path().matches('/').count() == 1;
    if !is_in_root || headers.contains_key("sec-fetch-site") || expected_key(headers).is_some() {
        return None;
    }
    let cookie = Cookie::build((VISITOR_COOKIE, Uuid::new_v4().to_string()))
        .http_only(true)
        .same_site(SameSite::Lax)
        .build();
    headers.append(header::COOKIE, cookie.stripped().to_string().parse().ok()?);
    cookie.to_string().parse().ok()
}

fn expected_key(headers: &HeaderMap) -> Option<blake3::Hash> {
    let secret = session_cookie::read(headers).or_else(|| session_cookie::read_named(headers, VISITOR_COOKIE))?;
    Some(blake3::derive_key(KEY_CONTEXT, secret.as_bytes()).into())
}
