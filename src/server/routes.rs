//! Joins the API and the pages into one router, and answers the requests that match neither.

use std::sync::Arc;

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::problem::Problem;
use super::{api, pages};
use crate::redact::Redactor;
use crate::store::Store;

/// Makes a router with every route and no guard. Its event streams end when `stop` is cancelled.
///
/// Keep a clone of `store` outside the async runtime, because closing a PostgreSQL connection blocks.
pub fn router(store: &Arc<Store>, redactor: Arc<Redactor>, stop: CancellationToken) -> Router {
    router_of(Arc::new(App::new(store, redactor, stop)))
}

pub(super) fn router_of(app: Arc<App>) -> Router {
    api::routes()
        .merge(pages::routes())
        .fallback(unknown_route)
        .method_not_allowed_fallback(unknown_method)
        .with_state(app)
}

async fn unknown_route(uri: Uri) -> Problem {
    let detail = format!("there is no route {}; /api/v1/openapi.json lists them", uri.path());
    Problem::new(StatusCode::NOT_FOUND, detail)
}

async fn unknown_method(method: Method, uri: Uri) -> Problem {
    let detail = format!("{} does not take {method}", uri.path());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, detail)
}
