//! What a browser needs around every route: tidy addresses, refusals as pages, and the way to sign in.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use form_urlencoded::Serializer;
use serde_json::json;

use super::Visit;
use crate::server::Problem;

pub async fn attend(State(base_path): State<Arc<str>>, request: Request, next: Next) -> Response {
    if request.uri().path().starts_with("/api/") {
        return next.run(request).await;
    }
    let (visit, is_get) = (
        Visit::new(request.uri(), request.headers()),
        request.method() == Method::GET,
    );
    if let Some(address) = tidied(&visit, &base_path).filter(|_| is_get) {
        return Redirect::to(&address).into_response();
    }
    let accepted = request
        .headers()
        .get(header::ACCEPT)
        .and_then(|accepted| accepted.to_str().ok());
    let wants_page = accepted.is_some_and(|accepted| accepted.contains("text/html"));
    let response = next.run(request).await;
    match (
        response.extensions().get::<Problem>().filter(|_| wants_page),
        response.status(),
    ) {
        (None, _) => response,
        (Some(_), StatusCode::UNAUTHORIZED) => {
            let target = visit
                .uri
                .path_and_query()
                .map_or("", |target| target.as_str().trim_start_matches('/'));
            let query = Serializer::new(String::new()).append_pair("next", target).finish();
            Redirect::to(&format!("{}sign-in?{query}", visit.root())).into_response()
        }
        (Some(problem), status) => (status, visit.plain("problem.html", json!({"problem": problem}))).into_response(),
    }
}

/// Relative links need the slash after a sub-path, and a form sends its empty fields too.
fn tidied(visit: &Visit, base_path: &str) -> Option<String> {
    let last_segment = visit.uri.path().rsplit('/').next().unwrap_or_default();
    if visit.uri.path() == base_path {
        return Some(format!("./{last_segment}/"));
    }
    let pairs = form_urlencoded::parse(visit.uri.query()?.as_bytes());
    pairs.clone().find(|(_, value)| value.trim().is_empty())?;
    let query = Serializer::new(String::new())
        .extend_pairs(pairs.filter(|(_, value)| !value.trim().is_empty()))
        .finish();
    Some(format!("./{last_segment}?{query}").trim_end_matches('?').to_owned())
}
