//! The flags of `playlog serve`, and the setting that each gives. A flag beats the configuration.

use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::BoolishValueParser;

use crate::cli::config::Config;
use crate::cli::retention::RetentionFlags;
use crate::cli::target::DatabaseFlag;
use crate::cli::usage::UsageError;
use crate::client::base_url;
use crate::controller::callback_options::DEFAULT_URL;
use crate::model::access::Team;
use crate::model::status::{Vocabulary, WebhookEvent};
use crate::server::AnonymousAccess;
use crate::webhook::Webhook;

const DEFAULT_INCOMPLETE_AFTER: Duration = Duration::from_secs(90);

#[derive(Args)]
pub struct Serve {
    /// The address and port to listen on [default: 127.0.0.1:8642]
    #[arg(long, env = "PLAYLOG_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    pub(super) database: DatabaseFlag,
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
    pub(super) retention: RetentionFlags,
}

impl Serve {
    /// The webhooks that the flags name, or else those of the configuration.
    pub(super) fn webhooks(&self, config: &Config) -> Result<Vec<Webhook>> {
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
    pub(super) fn tls_config(&self, config: &Config) -> Result<Option<rustls::ServerConfig>> {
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

    pub(super) fn bind(&self, config: &Config) -> Result<TcpListener> {
        let default_address = DEFAULT_URL.trim_start_matches("http://");
        let address = self
            .listen
            .as_deref()
            .or(config.listen.as_deref())
            .unwrap_or(default_address);
        TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}; choose another ADDRESS:PORT with --listen"))
    }

    pub(super) fn anonymous_access(&self, config: &Config, address: SocketAddr) -> AnonymousAccess {
        if address.ip().is_loopback() {
            AnonymousAccess::ThisMachine
        } else if self.insecure_no_token.unwrap_or(config.insecure_no_token) {
            AnonymousAccess::Anyone
        } else {
            AnonymousAccess::Nobody
        }
    }

    /// The base path with one slash before each segment and none at its end, so that `playlog/` gives `/playlog`.
    pub(super) fn base_path(&self, config: &Config) -> String {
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

    pub(super) fn public_url(&self, config: &Config, own_url: &str) -> String {
        match self.public_url.as_deref().or(config.public_url.as_deref()) {
            Some(url) => base_url(url),
            None => own_url.to_owned(),
        }
    }

    pub(super) fn allowed_hosts(&self, config: &Config) -> Vec<String> {
        if self.allow_hosts.is_empty() {
            config.allow_hosts.clone()
        } else {
            self.allow_hosts.clone()
        }
    }

    pub(super) fn incomplete_after(&self, config: &Config) -> Duration {
        match self.incomplete_after.or(config.incomplete_after) {
            Some(seconds) => Duration::from_secs(seconds.get().into()),
            None => DEFAULT_INCOMPLETE_AFTER,
        }
    }
}
