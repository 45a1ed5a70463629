//! The cookie in which a browser that has signed in keeps its token.

use axum::http::{HeaderMap, header};
use axum_extra::extract::cookie::Cookie;

pub const NAME: &str = "playlog_token";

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
    fn the_token_is_found_beside_a_cookie_that_is_not_ascii() {
        let cookies = HeaderValue::from_bytes("city=Zürich; playlog_token=plg_1".as_bytes()).unwrap();
        let headers = HeaderMap::from_iter([(header::COOKIE, cookies)]);
        assert_eq!(read(&headers), Some("plg_1"));
    }
}
