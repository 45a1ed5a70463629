//! `playlog serve`: settles the flags and the configuration, and starts the daemon.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::http::Uri;
use clap::Args;
use tracing_subscriber::EnvFilter;

use super::prune::RetentionFlags;
use crate::cli::Usage;
use crate::cli::output::say;
use crate::cli::target::DatabaseFlag;
use crate::client::base_url;
use crate::controller::callback_options::DEFAULT_URL;
use crate::controller::spool;
use crate::server::{Daemon, Tokenless};
use crate::store::Store;
use crate::webhook::{Policy, Webhook};

const INCOMPLETE_AFTER_SECONDS: u32 = 90;

#[derive(Args)]
pub struct Serve {
    /// The address and port to listen on [default: 127.0.0.1:8642]
    #[arg(long, env = "PLAYLOG_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    database: DatabaseFlag,
    /// The sub-path that a proxy leaves on requests, such as /playlog
    #[arg(long, env = "PLAYLOG_BASE_PATH", value_name = "PATH")]
    base_path: Option<String>,
    /// A name that the daemon may be called by while it has no tokens; may be repeated
    #[arg(
        long = "allow-host",
        env = "PLAYLOG_ALLOW_HOSTS",
        value_delimiter = ',',
        value_name = "NAME"
    )]
    allow_hosts: Vec<String>,
    /// Listen beyond loopback without tokens, so that anyone there can read and delete the history
    #[arg(long, env = "PLAYLOG_INSECURE_NO_TOKEN", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true, value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new())]
    insecure_no_token: Option<bool>,
    /// Mark a running run as incomplete after this much silence [default: 90]
    #[arg(long, env = "PLAYLOG_INCOMPLETE_AFTER", value_name = "SECONDS")]
    incomplete_after: Option<NonZeroU32>,
    /// Speak https with this PEM certificate chain
    #[arg(long, env = "PLAYLOG_TLS_CERT", value_name = "FILE", help_heading = "TLS")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, env = "PLAYLOG_TLS_KEY", value_name = "FILE", help_heading = "TLS")]
    tls_key: Option<PathBuf>,
    /// Require a client certificate from this authority
    #[arg(long, env = "PLAYLOG_TLS_CLIENT_CA", value_name = "FILE", help_heading = "TLS")]
    tls_client_ca: Option<PathBuf>,
    /// Tell this URL when a recorded run goes wrong or its series recovers; may be repeated
    #[arg(
        long = "webhook",
        env = "PLAYLOG_WEBHOOK",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Webhooks"
    )]
    webhooks: Vec<String>,
    /// Tell those only of runs with this label
    #[arg(
        long,
        env = "PLAYLOG_WEBHOOK_LABEL",
        requires = "webhooks",
        value_name = "LABEL",
        help_heading = "Webhooks"
    )]
    webhook_label: Option<String>,
    /// The daemon's address for the links in those messages [default: where it listens]
    #[arg(long, env = "PLAYLOG_PUBLIC_URL", value_name = "URL", help_heading = "Webhooks")]
    public_url: Option<String>,
    #[command(flatten)]
    retention: RetentionFlags,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        start_logging();
        let config = self.database.config()?;
        let redactor = config.redactor()?;
        let flagged = self.webhooks.into_iter().filter(|url| !url.is_empty());
        let flagged: Vec<_> = flagged
            .map(|url| Webhook {
                url,
                label: self.webhook_label.clone(),
            })
            .collect();
        let webhooks = checked(if flagged.is_empty() { config.webhooks } else { flagged })?;
        let store = Arc::new(Store::new(self.database.location()?).with_run_end_listener(Policy(webhooks.clone())));
        let tls = match (
            self.tls_cert.or(config.tls.cert),
            self.tls_key.or(config.tls.key),
            self.tls_client_ca.or(config.tls.client_ca),
        ) {
            (Some(cert), Some(key), client_ca) => {
                Some(crate::tls::server(&cert, &key, client_ca.as_deref()).map_err(Usage)?)
            }
            (None, None, None) => None,
            _ => return Err(Usage("TLS needs both --tls-cert and --tls-key".into()).into()),
        };
        let listen = self
            .listen
            .or(config.listen)
            .unwrap_or_else(|| DEFAULT_URL.replace("http://", ""));
        let listener = TcpListener::bind(&listen)
            .with_context(|| format!("cannot listen on {listen}; choose another ADDRESS:PORT with --listen"))?;
        let address = listener.local_addr()?;
        let tokenless = match self.insecure_no_token.unwrap_or(config.insecure_no_token) {
            _ if address.ip().is_loopback() => Tokenless::ThisMachine,
            true => Tokenless::Anyone,
            false => Tokenless::Nobody,
        };
        check_database(&store, tokenless, address)?;
        let base_path = self.base_path.or(config.base_path).unwrap_or_default();
        let base_path = base_path
            .split('/')
            .filter(|part| !part.is_empty())
            .flat_map(|part| ["/", part])
            .collect::<String>();
        let url = format!(
            "{}://{address}{base_path}",
            if tls.is_some() { "https" } else { "http" }
        );
        let ready = || {
            tracing::info!(%address, database = %store.location(), "listening");
            say(next_steps(&url));
            let (store, redactor) = (store.clone(), redactor.clone());
            std::thread::spawn(move || {
                spool::take_waiting(store, redactor, address)
                    .inspect_err(|error| tracing::warn!("waiting journals were not taken: {error:#}"))
            });
        };
        let silence = self
            .incomplete_after
            .or(config.incomplete_after)
            .map_or(INCOMPLETE_AFTER_SECONDS, NonZeroU32::get);
        let daemon = Daemon {
            store: store.clone(),
            webhooks,
            redactor: redactor.clone(),
            tls,
            base_path,
            public_url: self
                .public_url
                .or(config.public_url)
                .map_or(url.clone(), |url| base_url(&url)),
            tokenless,
            allowed_hosts: if self.allow_hosts.is_empty() {
                config.allow_hosts
            } else {
                self.allow_hosts
            },
            incomplete_after: Duration::from_secs(silence.into()),
            retention: self.retention.or(config.retention),
        };
        daemon.serve(listener, ready)?;
        close(store);
        Ok(())
    }
}

/// Background work gets a moment to let go, since the exit would not close the database.
fn close(mut store: Arc<Store>) {
    for _ in 0..100 {
        let Err(shared) = Arc::try_unwrap(store) else { return };
        store = shared;
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The refusal does not repeat a URL, which is a secret.
fn checked(webhooks: Vec<Webhook>) -> Result<Vec<Webhook>, Usage> {
    let is_address = |url: &str| {
        url.parse::<Uri>()
            .is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https")))
    };
    match webhooks.iter().position(|webhook| !is_address(&webhook.url)) {
        Some(index) => Err(Usage(format!(
            "webhook {}: its URL must begin with https:// or http://, and have no spaces",
            index + 1
        ))),
        None => Ok(webhooks),
    }
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("PLAYLOG_LOG").unwrap_or_else(|_| "playlog=info".into());
    let format = tracing_subscriber::fmt()
        .with_ansi(std::io::stderr().is_terminal())
        .log_internal_errors(false);
    format.with_env_filter(filter).with_writer(std::io::stderr).init();
}

fn check_database(store: &Store, tokenless: Tokenless, address: SocketAddr) -> Result<()> {
    match store.reader().and_then(|mut reader| reader.tokens()) {
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "starting all the same; requests get 503 until it answers")
        }
        Err(error) => return Err(error).with_context(|| format!("cannot open {}", store.location())),
        Ok(tokens) if tokens.is_empty() && tokenless == Tokenless::Nobody => bail!(
            "anyone who can reach {address} could read and delete the history. First make a token with \
             `playlog token create NAME --scope admin`, or accept that with --insecure-no-token"
        ),
        Ok(_) => {}
    }
    Ok(())
}

fn next_steps(url: &str) -> String {
    // Under `cargo run` the binary is not on the PATH.
    let program = std::env::args().next().unwrap_or_else(|| "playlog".into());
    let flag = if url == DEFAULT_URL {
        String::new()
    } else {
        format!(" --url {url}")
    };
    format!(
        "\nplaylog is ready at {url}\n  Record runs:   {program} setup{flag}\n  \
         Import a log:  {program} import --url {url} ansible.log\n  Ask:           curl {url}/api/v1/runs\n"
    )
}
