//! Run history for Ansible. The interfaces are the `playlog` command and its HTTP API; this library only starts it.

mod ara;
mod cli;
mod client;
mod controller;
mod db;
mod event_io;
mod import;
mod ingest;
mod model;
mod phrasing;
mod query;
mod redact;
mod report;
mod server;
mod store;
mod tls;
mod webhook;

pub use cli::run;
