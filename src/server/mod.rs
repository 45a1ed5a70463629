//! The HTTP side: the routes, and the daemon that serves them. The CLI calls the same routes for a local database.
//!
//! [`router`] joins the API and the pages, whose handlers share one [`app::App`]. [`Daemon`] puts the guard in front
//! of that router, serves it on a socket, and runs the background jobs.

mod api;
mod app;
mod body;
mod connections;
mod counters;
mod daemon;
mod extract;
mod guard;
mod importing;
mod metrics;
mod pages;
mod problem;
mod routes;
mod token_cache;
mod token_cookie;
mod upkeep;

pub use api::imports::ImportLine;
pub use body::NDJSON;
pub use daemon::Daemon;
pub use guard::AnonymousAccess;
pub use problem::{Problem, ProblemCode};
pub use routes::router;

#[deprecated(note = "use crate::server::app::App")]
type App = app::App;

#[deprecated(note = "use crate::server::app::AppState")]
type Shared = app::AppState;

#[deprecated(note = "use app.import_limit.run_blocking(work)")]
async fn in_turn<T: Send + 'static>(
    limit: &app::ConcurrencyLimit,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    limit.run_blocking(work).await
}
