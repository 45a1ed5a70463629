//! `playlog serve`: combines the flags with the configuration, and starts the daemon. A flag beats the file.

use std::io::IsTerminal;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use clap::Args;
use clap::builder::BoolishValueParser;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cli::config::Config;
use crate::cli::retention::RetentionFlags;
use crate::cli::target::DatabaseFlag;
use crate::cli::terminal::print_message;
use crate::cli::usage::UsageError;
use crate::client::{Client, base_url};
use crate::controller::callback_options::{CallbackOptions, DEFAULT_URL};
use crate::controller::environment::variable;
use crate::controller::spool;
use crate::model::access::Team;
use crate::model::status::{Vocabulary, WebhookEvent};
use crate::server::{AnonymousAccess, Daemon, OIDC_CALLBACK_PATH, Provider};
use crate::store::Store;
use crate::webhook::{Policy, Webhook};

const DEFAULT_INCOMPLETE_AFTER: Duration = Duration::from_secs(90);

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
    #[arg(
        long,
        env = "PLAYLOG_INSECURE_NO_TOKEN",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true,
        value_name = "BOOL",
        value_parser = BoolishValueParser::new()
    )]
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
    /// Tell those only of this team's runs
    #[arg(
        long,
        env = "PLAYLOG_WEBHOOK_TEAM",
        requires = "webhooks",
        value_name = "TEAM",
        help_heading = "Webhooks"
    )]
    webhook_team: Option<Team>,
    /// Tell those only of these events, joined by commas: failed, aborted, incomplete, recovered, pending [default: all but pending]
    #[arg(
        long,
        env = "PLAYLOG_WEBHOOK_EVENTS",
        requires = "webhooks",
        value_name = "WORDS",
        value_delimiter = ',',
        value_parser = WebhookEvent::parse,
        help_heading = "Webhooks"
    )]
    webhook_events: Option<Vec<WebhookEvent>>,
    /// The daemon's address, for the links in those messages and for single sign-on [default: where it listens]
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
        let webhooks = self.webhooks(&config)?;
        let policy = Policy {
            webhooks: webhooks.clone(),
        };
        let store = Store::for_daemon(self.database.location()?).with_run_end_listener(policy);
        let tls = self.tls_config(&config)?;

        let listener = self.bind(&config)?;
        let address = listener.local_addr()?;
        let anonymous_access = self.anonymous_access(&config, address);
        let admits_only_tokens = anonymous_access == AnonymousAccess::Nobody && !config.sign_in.is_on();
        check_database(&store, admits_only_tokens, address)?;

        let base_path = self.base_path(&config);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let own_url = format!("{scheme}://{address}{base_path}");
        let database_name = store.location().to_string();
        let public_url = self.public_url(&config, &own_url);
        let store = Arc::new(store);

        let daemon = Daemon {
            store: store.clone(),
            provider: identity_provider(&config, &public_url)?,
            redactor,
            tls,
            base_path,
            public_url,
            webhooks,
            anonymous_access,
            allowed_hosts: self.allowed_hosts(&config),
            incomplete_after: self.incomplete_after(&config),
            retention: self.retention.or(config.retention),
            sign_in: config.sign_in,
        };
        let spool_job = SpoolJob {
            store,
            address,
            database_name: database_name.clone(),
            journals: waiting_journals(),
        };
        daemon.serve(
            listener,
            || announce_ready(address, &database_name, &own_url),
            |router, stop| spool_job.run(router, &stop),
        )?;
        Ok(())
    }

    /// The webhooks that the flags name, or else those of the configuration.
    fn webhooks(&self, config: &Config) -> Result<Vec<Webhook>> {
        let mut webhooks = Vec::new();
        for url in self.webhooks.iter().filter(|url| !url.is_empty()) {
            webhooks.push(Webhook {
                url: url.clone(),
                label: self.webhook_label.clone(),
                team: self.webhook_team.clone(),
                events: self.webhook_events.clone(),
            });
        }
        if webhooks.is_empty() {
            webhooks = config.webhooks.clone();
        }

        // The error gives the webhook's number and not its URL, which is a secret.
        if let Some(index) = webhooks.iter().position(|webhook| !webhook.has_valid_url()) {
            return Err(UsageError::BadWebhookUrl { number: index + 1 }.into());
        }
        Ok(webhooks)
    }

    /// Loads the certificates. Returns `None` if the daemon is to speak plain HTTP.
    fn tls_config(&self, config: &Config) -> Result<Option<rustls::ServerConfig>> {
        let cert = self.tls_cert.as_deref().or(config.tls.cert.as_deref());
        let key = self.tls_key.as_deref().or(config.tls.key.as_deref());
        let client_ca = self.tls_client_ca.as_deref().or(config.tls.client_ca.as_deref());
        if cert.is_none() && key.is_none() && client_ca.is_none() {
            return Ok(None);
        }

        let (Some(cert), Some(key)) = (cert, key) else {
            return Err(UsageError::IncompleteTls.into());
        };
        let tls = crate::tls::server_config(cert, key, client_ca).map_err(UsageError::rejected)?;
        Ok(Some(tls))
    }

    fn bind(&self, config: &Config) -> Result<TcpListener> {
        let default_address = DEFAULT_URL.trim_start_matches("http://");
        let address = self
            .listen
            .as_deref()
            .or(config.listen.as_deref())
            .unwrap_or(default_address);
        TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}; choose another ADDRESS:PORT with --listen"))
    }

    fn anonymous_access(&self, config: &Config, address: SocketAddr) -> AnonymousAccess {
        if address.ip().is_loopback() {
            AnonymousAccess::ThisMachine
        } else if self.insecure_no_token.unwrap_or(config.insecure_no_token) {
            AnonymousAccess::Anyone
        } else {
            AnonymousAccess::Nobody
        }
    }

    /// The base path with one slash before each segment and none at its end, so that `playlog/` gives `/playlog`.
    fn base_path(&self, config: &Config) -> String {
        let typed = self
            .base_path
            .as_deref()
            .or(config.base_path.as_deref())
            .unwrap_or_default();
        typed
            .split('/')
            .filter(|segment| !segment.is_empty())
            .map(|segment| format!("/{segment}"))
            .collect()
    }

    fn public_url(&self, config: &Config, own_url: &str) -> String {
        match self.public_url.as_deref().or(config.public_url.as_deref()) {
            Some(url) => base_url(url),
            None => own_url.to_owned(),
        }
    }

    fn allowed_hosts(&self, config: &Config) -> Vec<String> {
        if self.allow_hosts.is_empty() {
            config.allow_hosts.clone()
        } else {
            self.allow_hosts.clone()
        }
    }

    fn incomplete_after(&self, config: &Config) -> Duration {
        match self.incomplete_after.or(config.incomplete_after) {
            Some(seconds) => Duration::from_secs(seconds.get().into()),
            None => DEFAULT_INCOMPLETE_AFTER,
        }
    }
}

/// Prepares for single sign-on, if that is configured. The provider is not asked yet, so it need not be up.
fn identity_provider(config: &Config, public_url: &str) -> Result<Option<Provider>> {
    if !config.sign_in.groups.is_empty() && !config.sign_in.is_on() {
        let reason =
            "sign_in.groups would protect nothing, since nobody can sign in; add [sign_in.oidc] or [sign_in.proxy]";
        return Err(UsageError::rejected(reason).into());
    }
    let Some(mut settings) = config.sign_in.oidc.clone() else {
        return Ok(None);
    };
    settings.client_secret = variable("PLAYLOG_OIDC_CLIENT_SECRET").or(settings.client_secret);

    let redirect_url = format!("{public_url}{OIDC_CALLBACK_PATH}");
    tracing::info!(issuer = %settings.issuer, %redirect_url, "people sign in at an identity provider");
    let provider = Provider::new(settings, redirect_url).map_err(UsageError::rejected)?;
    Ok(Some(provider))
}

fn start_logging() {
    let chosen_levels = variable("PLAYLOG_LOG").and_then(|text| text.parse().ok());
    let levels = chosen_levels.unwrap_or_else(|| Targets::new().with_target("playlog", Level::INFO));
    let to_stderr = tracing_subscriber::fmt::layer()
        .with_ansi(std::io::stderr().is_terminal())
        .log_internal_errors(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry().with(levels).with(to_stderr).init();
}

/// Refuses to start if the database cannot be used, or if the daemon would let nobody in. A database that is only down
/// for the moment does not keep it from starting.
fn check_database(store: &Store, admits_only_tokens: bool, address: SocketAddr) -> Result<()> {
    let tokens = match store.tokens() {
        Ok(tokens) => tokens,
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "starting all the same; requests get 503 until it answers");
            return Ok(());
        }
        Err(error) => return Err(error).context(format!("cannot open {}", store.location())),
    };

    if tokens.is_empty() && admits_only_tokens {
        bail!(
            "anyone who can reach {address} could read and delete the history. First make a token with \
             `playlog token create NAME --scope admin`, or accept that with --insecure-no-token"
        );
    }
    Ok(())
}

/// Logs that the daemon is listening, and prints the commands that a new user needs next.
fn announce_ready(address: SocketAddr, database_name: &str, url: &str) {
    tracing::info!(%address, database = %database_name, "listening");

    // The program is named as it was started, because under `cargo run` it is not on the PATH.
    let program = std::env::args().next().unwrap_or_else(|| "playlog".to_owned());
    let url_flag = if url == DEFAULT_URL {
        String::new()
    } else {
        format!(" --url {url}")
    };
    let lines = [
        format!("playlog is ready at {url}"),
        format!("  Record runs:   {program} setup{url_flag}"),
        format!("  Import a log:  {program} import --url {url} ansible.log"),
        format!("  Ask:           curl {url}/api/v1/runs"),
    ];
    print_message(format_args!("\n{}\n", lines.join("\n")));
}

/// The daemon's start-up job, which takes in the journals that this user's callbacks left waiting for it.
struct SpoolJob {
    store: Arc<Store>,
    /// Where the daemon listens.
    address: SocketAddr,
    database_name: String,
    /// These are listed before the daemon says that it is ready. A later journal belongs to its callback, or to `flush`.
    journals: Vec<PathBuf>,
}

impl SpoolJob {
    /// Sends the journals to the daemon's own `router`.
    fn run(self, router: Router, stop: &CancellationToken) {
        if self.journals.is_empty() {
            return;
        }
        // A run's team comes from the token that sends it, and a journal holds no token.
        let tokens = self.store.tokens();
        if !tokens.is_ok_and(|tokens| tokens.iter().all(|token| token.settings.grant.team.is_none())) {
            tracing::info!("waiting journals may be a team's, so they are left for their next run or `playlog flush`");
            return;
        }

        let client = Client::for_router(self.database_name, router, Handle::current());
        spool::send_journals_for_address(&self.journals, self.address, &client, stop);
    }
}

/// Lists the journals in this user's spool. A failure is only logged, since the daemon serves all the same.
fn waiting_journals() -> Vec<PathBuf> {
    let list = || -> Result<Vec<PathBuf>> {
        let folder = CallbackOptions::load()?.spool_dir()?;
        Ok(spool::waiting_journals(&folder)?)
    };
    list().unwrap_or_else(|error| {
        tracing::warn!("waiting journals were not taken: {error:#}");
        Vec::new()
    })
}
