//! Joins the API, ARA's API and the pages into one router, and answers the requests that match none of them.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};
use tokio_util::sync::CancellationToken;

use super::access::{Gate, Permission, check};
use super::app::App;
use super::problem::Problem;
use super::{api, ara, pages};
use crate::model::access::{Principal, Who};
use crate::redact::Redactor;
use crate::store::Store;

/// Makes a router for use within this process, whose every request is `who`'s and may do everything. Its event streams
/// end when `stop` is cancelled.
///
/// Keep a clone of `store` outside the async runtime, because closing a PostgreSQL connection blocks.
pub fn router(store: &Arc<Store>, redactor: Arc<Redactor>, who: Who, stop: CancellationToken) -> Router {
    internal_router(Arc::new(App::new(store, redactor, stop)), who)
}

pub(super) fn internal_router(app: Arc<App>, who: Who) -> Router {
    let gate = Gate::Internal(app.history.clone(), Principal::unrestricted(who));
    router_behind(gate, app)
}

pub(super) fn router_behind(gate: Gate, app: Arc<App>) -> Router {
    let if_known = from_fn_with_state(Permission::Known, check);
    api::routes()
        .merge(ara::routes())
        .merge(pages::routes())
        .fallback(unknown_route.layer(if_known.clone()))
        .method_not_allowed_fallback(unknown_method.layer(if_known))
        .layer(Extension(gate))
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
