//! Keeps a page of another site from making a browser change the history.

use axum::http::StatusCode;
use axum::http::request::Parts;

use super::header_text;
use crate::server::form_key;
use crate::server::problem::Problem;

pub fn refuse_changes(request: &Parts) -> Result<(), Problem> {
    if !request.method.is_safe() && is_cross_site(request) {
        let detail = "a page of another site may not change the history";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(())
}

/// Whether a browser sent the request for a page of another site. Other clients send neither of the headers that tell.
fn is_cross_site(request: &Parts) -> bool {
    if let Some(site) = header_text(request, "sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = header_text(request, "origin") else {
        return false;
    };
    let origin_host = origin.split_once("://").map(|(_scheme, host)| host);
    origin_host != header_text(request, "host") && !form_key::is_in(request)
}
