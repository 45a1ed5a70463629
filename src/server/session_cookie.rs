//! The cookies of a browser that has signed in, or is doing so.

use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};

use crate::model::time::Time;

/// Release 0.1.0 kept the token itself under this name, so a session overwrites that.
pub const NAME: &str = "playlog_token";

/// The cookie has no `Path`, so it applies to whichever sub-path the browser sees. `SameSite=Lax` lets a link from a
/// chat open signed in.
pub fn until(name: &str, value: &str, expires_at: Time, is_https: bool) -> CookieJar {
    let lifetime_ms = u64::try_from(expires_at.millis() - Time::now().millis()).unwrap_or(0);
    let lifetime = Duration::from_secs(lifetime_ms.div_ceil(1000));
    let cookie = Cookie::build((name.to_owned(), value.to_owned()))
        .max_age(lifetime.try_into().expect("a time is before the year 10000"))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https);
    CookieJar::new().add(cookie)
}

pub fn removal(name: &str, is_https: bool) -> CookieJar {
    until(name, "", Time::from_millis(0), is_https)
}

pub fn read(headers: &HeaderMap) -> Option<&str> {
    read_named(headers, NAME)
}

/// Finds one of a request's cookies.
///
/// A `CookieJar` would ignore the whole header if another application on the same host had set a cookie that is not
/// ASCII, so the header is read as UTF-8 here.
pub fn read_named<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    for header in headers.get_all(header::COOKIE) {
        let Ok(text) = str::from_utf8(header.as_bytes()) else {
            continue;
        };
        let mut cookies = Cookie::split_parse(text).filter_map(Result::ok);
        if let Some(cookie) = cookies.find(|cookie| cookie.name() == name) {
            return cookie.value_raw();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn the_session_is_found_beside_a_cookie_that_is_not_ascii() {
        let cookies = HeaderValue::from_bytes("city=Zürich; playlog_token=plg_1".as_bytes()).unwrap();
        let headers = HeaderMap::from_iter([(header::COOKIE, cookies)]);
        assert_eq!(read(&headers), Some("plg_1"));
    }
}
