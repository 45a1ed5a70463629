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
mod form_key;
mod guard;
mod importing;
mod metrics;
mod pages;
mod problem;
mod proxied_path;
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
