//! `/healthz`, for load balancers and service managers.

use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use super::JsonResult;
use crate::server::app::AppState;

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
    version: &'static str,
}

/// Whether the daemon can use its database. 503 while that is away, or while an SQLite file cannot be written.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Health)))]
pub async fn health(app: AppState) -> JsonResult<Health> {
    app.history.check_health().await?;
    Ok(Json(Health {
        status: "ok",
        version: env!("CARGO_PKG_VERSION"),
    }))
}
