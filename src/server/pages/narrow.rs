//! The route to which the header's menu sends the choice of a team and an environment.

use axum::http::header;
use axum::response::IntoResponse;

use super::narrowing::Narrowing;
use super::request::{PageRequest, PageResult, redirect_within_site};

/// Keeps the choice, and leads back to the page in `next`.
pub async fn choose(mut request: PageRequest) -> PageResult {
    let cookie = Narrowing::from_query(&mut request.query).to_cookie();
    let next = request.query.read_text("next").unwrap_or_default();
    Ok(([(header::SET_COOKIE, cookie)], redirect_within_site(&next)).into_response())
}
