//! What the pages need to know of how the daemon is reached.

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
        let scheme = if self.has_tls { "https" } else { "http" };
        Some(format!("{scheme}://{host}{}", self.base_path))
    }
}
