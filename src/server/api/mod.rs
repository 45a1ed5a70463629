//! The JSON API, with a file for each resource. The OpenAPI document is made from the same declarations as the routes.
//!
//! A handler's name is its operation id in that document, and its doc comment is its summary.

mod attachments;
mod audit;
mod changes;
mod events;
mod exports;
mod failures;
mod fleet;
mod health;
mod hosts;
pub mod imports;
mod openapi;
mod reports;
mod results;
mod runs;
mod streams;
mod tasks;

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{Permission, check};
use super::app::App;
use super::metrics;
use super::problem::Problem;
use crate::model::status::{Format, ListFormat};

type JsonResult<T> = Result<Json<T>, Problem>;

/// The start of the OpenAPI document, with the schemas that no route's declaration brings in.
#[derive(OpenApi)]
#[openapi(
    info(title = "playlog", description = "Run history for Ansible."),
    components(schemas(Problem, Format, ListFormat))
)]
struct BaseDocument;

type Routes = OpenApiRouter<Arc<App>>;

/// The routes under `/api/v1`, the health check and the metrics.
pub(super) fn routes() -> Router<Arc<App>> {
    let versioned = needing(Permission::Read, reading_routes())
        .merge(needing(Permission::Write, writing_routes()))
        .merge(needing(Permission::Admin, admin_routes()));
    let health = Routes::new().routes(routes!(health::health));
    let metrics = Routes::new().routes(routes!(metrics::metrics));
    let (router, mut document) = OpenApiRouter::with_openapi(BaseDocument::openapi())
        .nest("/api/v1", versioned)
        .merge(needing(Permission::Anyone, health))
        .merge(needing(Permission::Monitor, metrics))
        .split_for_parts();

    openapi::describe_responses(&mut document);
    openapi::add_problem_responses(&mut document);
    openapi::add_token_security(&mut document);
    let document = get(Json(document)).route_layer(from_fn_with_state(Permission::Read, check));
    router.route("/api/v1/openapi.json", document)
}

fn needing(permission: Permission, routes: Routes) -> Routes {
    routes.route_layer(from_fn_with_state(permission, check))
}

fn writing_routes() -> Routes {
    Routes::new()
        .routes(routes!(events::send_events))
        .routes(routes!(imports::import))
}

fn admin_routes() -> Routes {
    Routes::new()
        .routes(routes!(runs::rename_run, runs::delete_run))
        .routes(routes!(failures::dismiss_failure))
        .routes(routes!(audit::list_audit_entries))
}

fn reading_routes() -> Routes {
    Routes::new()
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::get_run))
        .routes(routes!(exports::export_run))
        .routes(routes!(reports::list_failures))
        .routes(routes!(failures::list_open_failures))
        .routes(routes!(reports::compare_runs))
        .routes(routes!(reports::list_unfinished))
        .routes(routes!(reports::get_retry))
        .routes(routes!(reports::check_run))
        .routes(routes!(changes::list_changes))
        .routes(routes!(changes::list_pending))
        .routes(routes!(changes::list_pending_groups))
        .routes(routes!(fleet::count_by_fact))
        .routes(routes!(fleet::list_fact_history))
        .routes(routes!(fleet::list_rollout))
        .routes(routes!(fleet::list_overdue))
        .routes(routes!(reports::list_drift))
        .routes(routes!(reports::list_flaky))
        .routes(routes!(reports::list_slow))
        .routes(routes!(streams::follow_run))
        .routes(routes!(streams::follow_next_run))
        .routes(routes!(tasks::list_plays_of_run))
        .routes(routes!(tasks::list_tasks_of_run))
        .routes(routes!(tasks::list_tasks))
        .routes(routes!(results::list_results_of_run))
        .routes(routes!(results::get_result))
        .routes(routes!(results::list_results))
        .routes(routes!(results::search))
        .routes(routes!(hosts::list_hosts_of_run))
        .routes(routes!(hosts::list_hosts))
        .routes(routes!(hosts::get_host))
        .routes(routes!(hosts::list_runs_of_host))
        .routes(routes!(hosts::list_changes_of_host))
        .routes(routes!(attachments::list_notices))
        .routes(routes!(attachments::list_records))
        .routes(routes!(attachments::list_files))
        .routes(routes!(attachments::get_file))
}
