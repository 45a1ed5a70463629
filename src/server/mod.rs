//! The HTTP side: the routes, and the daemon that serves them. The CLI calls the same routes for a local database.
//!
//! [`router`] joins the API and the pages, whose handlers share one [`app::App`]. Each route declares its
//! permission to `access`. [`Daemon`] gives that router a guard, serves it on a socket, and runs the background jobs.

mod access;
mod api;
mod app;
mod ara;
mod body;
mod concurrency;
mod connections;
mod counters;
mod daemon;
mod extract;
mod form_key;
mod import_options;
mod importing;
mod metrics;
mod pages;
mod problem;
mod proxied_path;
mod reply;
mod routes;
mod session_cookie;
mod site;
mod upkeep;

pub use access::{AnonymousAccess, Provider, SignInSettings};
pub use api::imports::ImportLine;
pub use daemon::Daemon;
pub use pages::OIDC_CALLBACK_PATH;
pub use problem::{Problem, ProblemCode};
pub use reply::NDJSON;
pub use routes::router;
