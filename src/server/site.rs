//! How the daemon is reached, for the replies that name its own address.

use std::sync::Arc;

use axum::http::{HeaderMap, header};

#[derive(Clone)]
pub struct Site {
    pub base_path: Arc<str>,
    pub has_tls: bool,
}

impl Site {
    /// The daemon's URL as this request shows it. Behind a proxy only the browser knows it for sure.
    pub fn url(&self, headers: &HeaderMap) -> Option<String> {
        let host = headers.get(header::HOST)?.to_str().ok()?;
        let is_proxied_tls = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let scheme = if self.has_tls || is_proxied_tls {
            "https"
        } else {
            "http"
        };
        Some(format!("{scheme}://{host}{}", self.base_path))
    }
}
