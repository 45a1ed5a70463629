//! The HTML pages and their routes.
//!
//! A handler runs the same queries as the API and fills a context struct, which names the template that renders it.
//! Links are relative, so that they work under any sub-path. Every page works without its script.

mod account;
mod admin;
mod attention;
pub mod browser;
mod budget;
mod changes;
mod components;
pub mod export;
mod facts;
mod failures;
mod form;
mod hosts;
mod insights;
mod narrow;
mod narrowing;
mod provider_sign_in;
mod query;
mod request;
mod run;
mod runs;
mod search;
mod series;
mod sign_in;
mod store_request;
mod task_history;
mod templating;
mod upload;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Extension, Router};

use super::access::{PageRoute, Permission, needing};
use super::app::App;
pub use provider_sign_in::CALLBACK_PATH as OIDC_CALLBACK_PATH;
use templating::{SCRIPT, STYLE_SHEET};

type Routes = Router<Arc<App>>;

pub(super) fn routes() -> Routes {
    // An upload is imported as it arrives, so it may have any size.
    let upload = Routes::new().route("/upload", post(upload::submit).layer(DefaultBodyLimit::disable()));

    needing(Permission::Read, reading_routes())
        .merge(needing(Permission::Write, upload))
        .merge(needing(Permission::Admin, admin_routes()))
        .merge(needing(Permission::Known, account_routes()))
        .merge(needing(Permission::Anyone, open_routes()))
        .route_layer(Extension(PageRoute))
}

fn open_routes() -> Routes {
    Router::new()
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/oidc-start", get(provider_sign_in::begin))
        .route(OIDC_CALLBACK_PATH, get(provider_sign_in::finish))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/assets/style.css", get(style_sheet))
        .route("/assets/script.js", get(script))
}

fn account_routes() -> Routes {
    Router::new()
        .route("/account", get(account::page).post(account::create_token))
        .route("/revoke-token", post(account::revoke_token))
}

fn admin_routes() -> Routes {
    Router::new()
        .route("/tokens", get(admin::tokens_page).post(admin::revoke_token))
        .route("/audit", get(admin::audit_page))
        .route("/dismiss", post(failures::dismiss))
}

fn reading_routes() -> Routes {
    Router::new()
        .route("/", get(runs::page))
        .route("/search", get(search::page))
        .route("/tasks", get(task_history::page))
        .route("/insights", get(insights::page))
        .route("/failures", get(failures::page))
        .route("/series", get(series::list_page))
        .route("/series/{series}", get(series::page))
        .route("/changes", get(changes::done_page))
        .route("/pending", get(changes::pending_page))
        .route("/facts", get(facts::values_page))
        .route("/narrow", get(narrow::choose))
        .route("/hosts", get(hosts::list_page))
        .route("/hosts/{name}", get(hosts::host_page))
        .route("/hosts/{name}/facts", get(facts::host_page))
        .route("/runs/{run}", get(run::overview::page))
        .route("/runs/{run}/tasks", get(run::lists::tasks_page))
        .route("/runs/{run}/results", get(run::lists::results_page))
        .route("/runs/{run}/hosts", get(run::lists::hosts_page))
        .route("/runs/{run}/grid", get(run::lists::grid_page))
        .route("/runs/{run}/console", get(run::console::page))
        .route("/runs/{run}/details", get(run::lists::details_page))
        .route("/runs/{run}/diff", get(run::comparison::page))
        .route("/runs/{run}/results/{number}", get(run::result::page))
        .route("/runs/{run}/files/{number}", get(run::source::page))
        .route("/upload", get(upload::form))
}

async fn style_sheet() -> impl IntoResponse {
    asset_response("text/css; charset=utf-8", STYLE_SHEET)
}

async fn script() -> impl IntoResponse {
    asset_response("text/javascript; charset=utf-8", SCRIPT)
}

/// A browser may keep an asset for a day, because the links to it change when its content does.
fn asset_response(content_type: &'static str, content: &'static str) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "max-age=86400"),
    ];
    (headers, content)
}
