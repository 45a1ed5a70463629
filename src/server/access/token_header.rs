//! Reads the token in a request's `Authorization` header.

use axum::http::request::Parts;
use base64::{Engine, engine::general_purpose::STANDARD};

use super::header_text;

/// ARA's clients know only HTTP Basic. Elsewhere such a header may be meant for a proxy.
pub fn takes_basic(request: &Parts) -> bool {
    request.uri.path().starts_with("/ara/")
}

pub fn token(request: &Parts) -> Option<String> {
    let (scheme, value) = header_text(request, "authorization")?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().to_owned());
    }
    if !scheme.eq_ignore_ascii_case("basic") || !takes_basic(request) {
        return None;
    }
    let login = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
    let (_user, password) = login.rsplit_once(':')?;
    Some(password.trim().to_owned())
}

/// Tells a client that has sent no token how to.
pub fn advice(request: &Parts) -> &'static str {
    if takes_basic(request) {
        "set ARA_API_PASSWORD to it and ARA_API_USERNAME to any name"
    } else {
        "set PLAYLOG_TOKEN, or send Authorization: Bearer TOKEN"
    }
}
