//! A request for a page, and how a context struct becomes its response.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{Html, IntoResponse, Response};

use super::budget::{MAX_PAGE_BYTES, SizeBudget};
use super::templating::{self, CallerContext, CommonContext, QueryParameter, RequestContext, TemplateContext};
use crate::model::access::Visibility;
use crate::model::status::Scope;
use crate::server::Problem;
use crate::server::access::{Access, Caller, Credential};
use crate::server::form_key;
use crate::store::{self, Reader};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
                                       img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub type PageResult = Result<Response, Problem>;

/// What every page needs to know about its request.
pub struct PageRequest {
    pub uri: Uri,
    caller: Option<CallerContext>,
    form_key: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for PageRequest {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _state: &S) -> Result<Self, Infallible> {
        Ok(Self::new(&parts.uri, &parts.headers).made_by(parts.extensions.get()))
    }
}

impl PageRequest {
    pub fn new(uri: &Uri, headers: &HeaderMap) -> Self {
        Self {
            uri: uri.clone(),
            caller: None,
            form_key: form_key::for_page(headers),
        }
    }

    pub fn made_by(self, caller: Option<&Caller>) -> Self {
        Self {
            caller: caller.map(describe_caller),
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
        let html = self.render(context, SizeBudget::FULL).map_err(Problem::internal)?;
        Ok(html_response(html))
    }

    /// Responds with a page whose context `load` reads from the store. While the page comes out too large, `load` is
    /// called again with half the budget.
    pub async fn respond_from_store<C: TemplateContext>(
        self,
        access: &Access,
        load: impl Fn(&mut Reader, SizeBudget) -> store::Result<C> + Send + 'static,
    ) -> PageResult {
        let html = access
            .with_reader(move |reader| self.render_within_budget(reader, load))
            .await?;
        Ok(html_response(html))
    }

    fn render_within_budget<C: TemplateContext>(
        &self,
        reader: &mut Reader,
        load: impl Fn(&mut Reader, SizeBudget) -> store::Result<C>,
    ) -> Result<String, Problem> {
        let mut budget = SizeBudget::FULL;
        loop {
            let context = load(reader, budget)?;
            let html = self.render(&context, budget).map_err(Problem::internal)?;
            if html.len() <= MAX_PAGE_BYTES {
                return Ok(html);
            }
            match budget.halved() {
                Some(smaller) => budget = smaller,
                None => return Ok(html),
            }
        }
    }

    fn render(&self, context: &impl TemplateContext, budget: SizeBudget) -> Result<String, templating::RenderError> {
        let common = CommonContext {
            request: self.to_context(),
            export: None,
            max_text_bytes: budget.max_text_bytes(),
        };
        templating::render(context, &common)
    }

    fn to_context(&self) -> RequestContext {
        let query_string = self.uri.query().unwrap_or_default();
        let query = form_urlencoded::parse(query_string.as_bytes())
            .into_owned()
            .map(|(name, value)| QueryParameter { name, value })
            .collect();

        RequestContext {
            root: self.relative_root(),
            path: self.uri.path().trim_start_matches('/').to_owned(),
            query,
            caller: self.caller.clone(),
            form_key: self.form_key.clone(),
        }
    }
}

fn describe_caller(caller: &Caller) -> CallerContext {
    let principal = &caller.principal;
    let upload_teams = match principal.visibility(Scope::Write) {
        Some(Visibility::Teams(teams)) => teams,
        Some(Visibility::Everything) | None => Vec::new(),
    };
    let readable = principal.visibility(Scope::Read);
    CallerContext {
        name: principal.who.name.clone(),
        is_signed_in: caller.is_browser(),
        can_sign_out: matches!(caller.credential, Credential::Session(_)),
        sees_one_team: matches!(readable, Some(Visibility::Teams(teams)) if teams.len() == 1),
        upload_teams,
    }
}

fn html_response(html: String) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    (headers, Html(html)).into_response()
}
