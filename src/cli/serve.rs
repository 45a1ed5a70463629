//! `playlog serve`.

use std::io::IsTerminal;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use tracing_subscriber::EnvFilter;

use super::client::DatabaseFlag;
use super::output::say;
use crate::server;
use crate::store::Store;

const DEFAULT_ADDRESS: &str = "127.0.0.1:8642";

#[derive(Args)]
pub struct Serve {
    /// The address and port to listen on
    #[arg(long, env = "PLAYLOG_LISTEN", default_value = DEFAULT_ADDRESS, value_name = "ADDRESS")]
    listen: String,
    #[command(flatten)]
    database: DatabaseFlag,
    /// Mark a running run as incomplete after this much silence
    #[arg(long, default_value_t = 90, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    incomplete_after: u32,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let filter = EnvFilter::try_from_env("PLAYLOG_LOG").unwrap_or_else(|_| "playlog=info".into());
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_ansi(std::io::stderr().is_terminal())
            .init();
        let store = Arc::new(Store::new(self.database.location()?));
        let listener = TcpListener::bind(&self.listen);
        let listener = listener
            .with_context(|| format!("cannot listen on {}; choose another ADDRESS:PORT with --listen", self.listen))?;
        match store.reader() {
            Err(error) if error.is_passing() => {
                tracing::warn!(%error, "starting all the same; requests get 503 until it answers")
            }
            opened => drop(opened.with_context(|| format!("cannot open {}", store.location()))?),
        }
        let address = listener.local_addr()?;
        let ready = || {
            tracing::info!(%address, database = %store.location(), "listening");
            say(next_steps(&format!("http://{address}")));
        };
        Ok(server::serve(&store, listener, Duration::from_secs(self.incomplete_after.into()), ready)?)
    }
}

fn next_steps(url: &str) -> String {
    // Under `cargo run` the binary is not on the PATH.
    let program = std::env::args().next().unwrap_or_else(|| "playlog".into());
    let flag = if url.ends_with(DEFAULT_ADDRESS) { String::new() } else { format!(" --url {url}") };
    format!(
        "\nplaylog is ready at {url}\n  Record runs:   {program} setup{flag}\n  \
         Import a log:  {program} import --url {url} ansible.log\n  Ask:           curl {url}/api/v1/runs\n"
    )
}
