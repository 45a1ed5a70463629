//! Run history for Ansible. The interfaces are the `playlog` command and its HTTP API; this library only starts it.

mod cli;
mod db;
mod import;
mod ingest;
mod model;
mod redact;
mod report;
mod server;
mod store;
mod tls;

pub use cli::run;
