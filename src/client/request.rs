//! A request and its reply, in the form that both transports take and give.

use std::io::Read;

use axum::http::{Method, Request, StatusCode, header, request};

use crate::server::NDJSON;

pub type Upload = Box<dyn Read + Send>;
pub type ReplyBody = Box<dyn Read>;

pub struct ApiRequest {
    pub method: Method,
    /// The path and the query string.
    pub target: String,
    pub upload: Option<Upload>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: ReplyBody,
}

impl ApiRequest {
    /// Begins the HTTP request, with `base_url` before the target. The caller adds the body.
    pub fn http_builder(&self, base_url: &str) -> request::Builder {
        // The reply to an import can be long, so it is requested as lines that can be read one at a time.
        let accepted = if self.upload.is_some() { NDJSON } else { "*/*" };
        Request::builder()
            .method(self.method.clone())
            .uri(format!("{base_url}{}", self.target))
            .header(header::ACCEPT, accepted)
    }
}
