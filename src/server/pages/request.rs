//! A request for a page, and how a context struct becomes its response.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::budget::SizeBudget;
use super::narrowing::{Choices, Narrowing};
use super::query::PageQuery;
use super::templating::{self, CallerContext, CommonContext, RequestContext, TemplateContext};
use crate::model::access::Visibility;
use crate::model::status::Scope;
use crate::server::Problem;
use crate::server::access::{Caller, Credential};
use crate::server::form_key;
use crate::server::site::Site;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
                                       img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A browser would take a backslash for a slash. Characters beyond ASCII are always encoded.
const UNSAFE_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'\\');

pub type PageResult = Result<Response, Problem>;

/// What every page needs to know about its request.
pub struct PageRequest {
    pub uri: Uri,
    /// The page's path from the root, with no leading slash. Its links to itself have this.
    pub path: String,
    pub query: PageQuery,
    pub narrowing: Narrowing,
    /// It is empty on a page that does not read the store.
    pub choices: Choices,
    caller: Option<CallerContext>,
    form_key: Option<String>,
    daemon_url: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for PageRequest {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> Result<Self, Infallible> {
        let mut request = Self::new(&parts.uri, &parts.headers).made_by(parts.extensions.get());
        request.daemon_url = parts.extensions.get::<Site>().and_then(|site| site.url(&parts.headers));
        Ok(request)
    }
}

impl PageRequest {
    pub fn new(uri: &Uri, headers: &HeaderMap) -> Self {
        Self {
            uri: uri.clone(),
            path: uri.path().trim_start_matches('/').to_owned(),
            query: PageQuery::parse(uri.query().unwrap_or_default()),
            narrowing: Narrowing::from_cookie(headers),
            choices: Choices::default(),
            caller: None,
            form_key: form_key::for_page(headers),
            daemon_url: None,
        }
    }

    pub fn made_by(self, caller: Option<&Caller>) -> Self {
        Self {
            caller: caller.map(describe_caller),
            ..self
        }
    }

    /// For a page that answers a request which was meant for another, so that it names no parameter as unknown.
    pub fn without_query(self) -> Self {
        Self {
            query: PageQuery::default(),
            ..self
        }
    }

    /// The relative URL of the site's root: `./` from `/hosts`, and `./../` from `/hosts/web-01`.
    pub fn relative_root(&self) -> String {
        let slash_count = self.uri.path().matches('/').count();
        let depth = slash_count.saturating_sub(1);
        format!("./{}", "../".repeat(depth))
    }

    /// Responds with a page that needs no queries and is always small.
    pub fn respond(&self, context: &impl TemplateContext) -> PageResult {
        Ok(self.response(self.render(context, SizeBudget::FULL)?))
    }

    pub fn render(&self, context: &impl TemplateContext, budget: SizeBudget) -> Result<String, Problem> {
        let common = CommonContext {
            request: self.to_context(),
            export: None,
            max_text_bytes: budget.max_text_bytes(),
        };
        templating::render(context, &common).map_err(Problem::internal)
    }

    pub fn response(&self, html: String) -> Response {
        let status = if self.query.faults.is_empty() {
            StatusCode::OK
        } else {
            StatusCode::BAD_REQUEST
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "private, no-cache"),
        ];
        (status, headers, Html(html)).into_response()
    }

    fn to_context(&self) -> RequestContext {
        RequestContext {
            root: self.relative_root(),
            path: self.path.clone(),
            query: self.query.known(),
            implied_query: self.query.implied.clone(),
            ignored_names: self.query.ignored_names(),
            faults: self.query.faults.clone(),
            narrowing: self.narrowing.clone(),
            choices: self.choices.clone(),
            caller: self.caller.clone(),
            form_key: self.form_key.clone(),
            daemon_url: self.daemon_url.clone(),
        }
    }
}

fn describe_caller(caller: &Caller) -> CallerContext {
    let principal = &caller.principal;
    let writable = principal.visibility(Scope::Write);
    let readable = principal.visibility(Scope::Read);
    CallerContext {
        name: principal.who.name.clone(),
        is_signed_in: caller.is_browser(),
        is_person: caller.is_person(),
        can_sign_out: matches!(caller.credential, Credential::Session(_)),
        sees_one_team: matches!(readable, Some(Visibility::Teams(teams)) if teams.len() == 1),
        is_admin: principal.visibility(Scope::Admin).is_some(),
        is_admin_of_all: principal.has(Scope::Admin, None),
        can_upload: writable.is_some(),
        upload_teams: match writable {
            Some(Visibility::Teams(teams)) => teams,
            Some(Visibility::Everything) | None => Vec::new(),
        },
    }
}

/// Redirects from a route in the site's root. The leading dot keeps a value such as `//example.com` from naming another
/// site.
pub fn redirect_within_site(path: &str) -> Redirect {
    Redirect::to(&format!("./{}", utf8_percent_encode(path, UNSAFE_IN_PATH)))
}
