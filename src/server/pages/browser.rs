//! The middleware that adapts every route outside the API to browsers.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Serialize;

use super::request::PageRequest;
use super::templating::TemplateContext;
use crate::server::site::Site;
use crate::server::{Problem, form_key};

#[derive(Serialize)]
struct ProblemPage<'a> {
    problem: &'a Problem,
}

impl TemplateContext for ProblemPage<'_> {
    const TEMPLATE: &'static str = "problem.html";
}

/// Redirects a request to its canonical URL. For a client that accepts HTML, it also replaces a problem document with
/// an error page, or with a redirect to the sign-in form.
pub async fn adapt_for_browsers(State(site): State<Site>, mut request: Request, next: Next) -> Response {
    // ARA's paths end in a slash or not as its clients expect, and a browser is asked for HTTP Basic there.
    if request.uri().path().starts_with("/ara/") {
        return next.run(request).await;
    }
    if request.uri().path().starts_with("/api/") {
        return respond_from_api(request, next).await;
    }
    if request.method() == Method::GET
        && let Some(url) = canonical_url(request.uri(), &site.base_path)
    {
        return Redirect::to(&url).into_response();
    }
    request.extensions_mut().insert(site);
    if !accepts_html(request.headers()) {
        return next.run(request).await;
    }

    let uri = request.uri().clone();
    let mut new_cookie = None;
    if request.method() == Method::GET {
        new_cookie = form_key::add_visitor_cookie(&uri, request.headers_mut());
    }
    let mut response = respond_with_page(request, next).await;
    if let Some(cookie) = new_cookie {
        response.headers_mut().append(header::SET_COOKIE, cookie);
    }
    response
}

/// Someone who follows a link to a download or to JSON is asked to sign in. A program gets the problem document.
async fn respond_from_api(request: Request, next: Next) -> Response {
    // Some libraries accept HTML by default, but only a browser that opens an address sends this header.
    let is_navigation =
        request.method() == Method::GET && request.headers().contains_key(header::UPGRADE_INSECURE_REQUESTS);
    if !is_navigation || request.headers().contains_key(header::AUTHORIZATION) {
        return next.run(request).await;
    }
    let page_request = PageRequest::new(request.uri(), request.headers());
    let response = next.run(request).await;
    if response.status() == StatusCode::UNAUTHORIZED {
        return redirect_to_sign_in(&page_request).into_response();
    }
    response
}

async fn respond_with_page(request: Request, next: Next) -> Response {
    let page_request = PageRequest::new(request.uri(), request.headers());
    let response = next.run(request).await;
    let Some(problem) = response.extensions().get::<Problem>() else {
        return response;
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        return redirect_to_sign_in(&page_request).into_response();
    }
    let page_request = page_request.made_by(response.extensions().get()).without_query();
    let page = page_request.respond(&ProblemPage { problem });
    (response.status(), page).into_response()
}

fn accepts_html(headers: &HeaderMap) -> bool {
    let Some(accept) = headers.get(header::ACCEPT) else {
        return false;
    };
    accept.to_str().is_ok_and(|types| types.contains("text/html"))
}

/// Redirects to the sign-in form, which then leads back to the requested page.
fn redirect_to_sign_in(request: &PageRequest) -> Redirect {
    let requested_page = match request.uri.path_and_query() {
        Some(target) => target.as_str().trim_start_matches('/'),
        None => "",
    };
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("next", requested_page)
        .finish();
    Redirect::to(&format!("{}sign-in?{query}", request.relative_root()))
}

/// Returns the relative URL that should be used in place of `uri`, or `None` if `uri` is already canonical.
fn canonical_url(uri: &Uri, base_path: &str) -> Option<String> {
    let last_segment = uri.path().rsplit('/').next().unwrap_or_default();

    // Relative links only work if the sub-path ends in a slash.
    if uri.path() == base_path {
        return Some(format!("./{last_segment}/"));
    }

    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    if uri.path() == "/runs" {
        return Some(format!("./{query}"));
    }
    let without_slash = uri.path().strip_suffix('/').unwrap_or_default();
    if let Some((_, name)) = without_slash.rsplit_once('/').filter(|(_, name)| !name.is_empty()) {
        return Some(format!("../{name}{query}"));
    }

    // A form also sends the fields that were left blank, which are not meant as filters.
    let parameters = form_urlencoded::parse(uri.query()?.as_bytes());
    let (blank, filled): (Vec<_>, Vec<_>) = parameters.partition(|(_, value)| value.trim().is_empty());
    if blank.is_empty() {
        return None;
    }
    if filled.is_empty() {
        return Some(format!("./{last_segment}"));
    }
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filled)
        .finish();
    Some(format!("./{last_segment}?{query}"))
}
