//! The pages. Each handler asks the same queries as the API, and gives their answers to a template of its name.
//!
//! Links are relative, so that they hold under any sub-path, and no page needs its script.

pub mod browser;
pub mod export;
mod history;
mod hosts;
mod result;
mod run;
pub mod sign_in;
mod templates;
mod upload;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequestParts};
use axum::http::{HeaderMap, Uri, header, request::Parts};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};

use super::{App, Problem};
use crate::query::page::Paging;
use crate::store::{self, Reader};

const PAGE_BYTES: usize = 290_000;
/// Of one text, before a page has had to shrink.
const TEXT_BYTES: usize = 48 * 1024;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Shown = Result<Response, Problem>;

pub(super) fn routes() -> Router<Arc<App>> {
    let asset = |kind, text| {
        get((
            [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=86400")],
            text,
        ))
    };
    Router::new()
        .route("/", get(history::runs))
        .route("/search", get(history::search))
        .route("/tasks", get(history::tasks))
        .route("/insights", get(history::insights))
        .route("/hosts", get(hosts::hosts))
        .route("/hosts/{name}", get(hosts::host))
        .route("/hosts/{name}/facts", get(hosts::facts))
        .route("/runs/{run}", get(run::overview))
        .route("/runs/{run}/tasks", get(run::tasks))
        .route("/runs/{run}/results", get(run::results))
        .route("/runs/{run}/hosts", get(run::hosts))
        .route("/runs/{run}/grid", get(run::grid))
        .route("/runs/{run}/console", get(run::console))
        .route("/runs/{run}/details", get(run::details))
        .route("/runs/{run}/diff", get(run::comparison))
        .route("/runs/{run}/results/{number}", get(result::result))
        .route("/runs/{run}/files/{number}", get(result::file))
        .route(
            "/upload",
            get(upload::form).post(upload::take).layer(DefaultBodyLimit::disable()),
        )
        .route("/sign-in", get(sign_in::form).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/style.css", asset("text/css; charset=utf-8", templates::STYLE))
        .route(
            "/assets/script.js",
            asset("text/javascript; charset=utf-8", templates::SCRIPT),
        )
}

/// How much a page may hold. One that comes out too large is made again with half of everything.
#[derive(Clone, Copy)]
struct Room {
    halvings: u32,
}

impl Room {
    const WHOLE: Self = Self { halvings: 0 };

    fn of(self, usual: usize) -> usize {
        (usual >> self.halvings).max(1)
    }

    fn first(self, usual: usize) -> Paging {
        Paging::first(self.of(usual))
    }

    fn page(self, asked: &Paging, usual: usize) -> Paging {
        Paging {
            cursor: asked.cursor.clone(),
            ..self.first(usual)
        }
    }
}

/// What every page knows of its request.
#[derive(Clone)]
struct Visit {
    uri: Uri,
    is_signed_in: bool,
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::new(&parts.uri, &parts.headers))
    }
}

impl Visit {
    fn new(uri: &Uri, headers: &HeaderMap) -> Self {
        Self {
            uri: uri.clone(),
            is_signed_in: sign_in::cookie(headers).is_some(),
        }
    }

    /// The way from this page to the first.
    fn root(&self) -> String {
        format!(
            "./{}",
            "../".repeat(self.uri.path().matches('/').count().saturating_sub(1))
        )
    }

    fn render(&self, template: &str, mut content: Value, room: Room) -> Result<String, Problem> {
        let query: Vec<_> = form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).collect();
        let path = self.uri.path().trim_start_matches('/');
        content["visit"] =
            json!({"root": self.root(), "path": path, "query": query, "is_signed_in": self.is_signed_in});
        templates::render(template, &content, room.of(TEXT_BYTES)).map_err(Problem::internal)
    }

    fn plain(&self, template: &str, content: Value) -> Shown {
        self.render(template, content, Room::WHOLE).map(respond)
    }

    async fn show(
        self,
        app: &App,
        template: &'static str,
        content: impl Fn(&mut Reader, Room) -> store::Result<Value> + Send + 'static,
    ) -> Shown {
        let page = app.with_store(move |store| {
            let (reader, mut room) = (&mut store.reader()?, Room::WHOLE);
            loop {
                match self.render(template, content(reader, room)?, room) {
                    Ok(page) if page.len() > PAGE_BYTES && room.halvings < 8 => room.halvings += 1,
                    page => return Ok(page),
                }
            }
        });
        page.await?.map(respond)
    }
}

fn respond(page: String) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    (headers, Html(page)).into_response()
}
