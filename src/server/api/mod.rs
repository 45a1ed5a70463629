//! The JSON API, a file per resource. The OpenAPI document is made from the same declarations as the routes.

mod attachments;
mod events;
mod hosts;
pub mod imports;
mod reports;
mod results;
mod runs;
mod streams;
mod tasks;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{App, Problem, Shared, metrics};
use crate::model::status::Format;

type Answer<T> = Result<Json<T>, Problem>;

#[derive(OpenApi)]
#[openapi(
    info(title = "playlog", description = "Run history for Ansible."),
    components(schemas(Problem, Format))
)]
struct Document;

pub(super) fn routes() -> Router<Arc<App>> {
    let versioned = OpenApiRouter::new()
        .routes(routes!(runs::list_runs))
        .routes(routes!(runs::get_run, runs::rename_run, runs::delete_run))
        .routes(routes!(runs::export_run))
        .routes(routes!(reports::list_failures))
        .routes(routes!(reports::compare_runs))
        .routes(routes!(reports::list_drift))
        .routes(routes!(reports::list_flaky))
        .routes(routes!(reports::list_slow))
        .routes(routes!(streams::follow_run))
        .routes(routes!(streams::follow_next_run))
        .routes(routes!(events::send_events))
        .routes(routes!(imports::import))
        .routes(routes!(tasks::list_plays_of_run))
        .routes(routes!(tasks::list_tasks_of_run))
        .routes(routes!(tasks::list_tasks))
        .routes(routes!(results::list_results_of_run))
        .routes(routes!(results::get_result))
        .routes(routes!(results::list_results))
        .routes(routes!(hosts::list_hosts_of_run))
        .routes(routes!(hosts::list_hosts))
        .routes(routes!(hosts::get_host))
        .routes(routes!(hosts::list_runs_of_host))
        .routes(routes!(hosts::list_changes_of_host))
        .routes(routes!(attachments::list_notices))
        .routes(routes!(attachments::list_records))
        .routes(routes!(attachments::list_files))
        .routes(routes!(attachments::get_file));
    let all = OpenApiRouter::with_openapi(Document::openapi())
        .nest("/api/v1", versioned)
        .routes(routes!(health))
        .routes(routes!(metrics::metrics));
    let (router, mut document) = all.split_for_parts();
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let problem = ResponseBuilder::new()
        .description("What went wrong")
        .content("application/problem+json", content)
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete]
            .into_iter()
            .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".into(), problem.clone().into());
        }
    }
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    document.security = Some(vec![
        SecurityRequirement::default(),
        SecurityRequirement::new("token", [""; 0]),
    ]);
    router.route("/api/v1/openapi.json", get(Json(document)))
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
    version: &'static str,
}

/// Whether the daemon can reach its database. 503 while it cannot.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Health)))]
async fn health(app: Shared) -> Answer<Health> {
    app.ask(|_| {
        Ok(Health {
            status: "ok",
            version: env!("CARGO_PKG_VERSION"),
        })
    })
    .await
}
