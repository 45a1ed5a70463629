//! `playlog serve`: puts the daemon together from its settings, and starts it.

mod flags;
mod spool_job;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use self::flags::Serve;
use self::spool_job::SpoolJob;
use crate::cli::config::Config;
use crate::cli::terminal::print_message;
use crate::cli::usage::UsageError;
use crate::controller::callback_options::DEFAULT_URL;
use crate::controller::environment::variable;
use crate::server::{AnonymousAccess, Daemon, OIDC_CALLBACK_PATH, Provider};
use crate::store::Store;
use crate::webhook::Policy;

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
        let spool_job = SpoolJob::new(store, address);
        daemon.serve(
            listener,
            || announce_ready(address, &database_name, &own_url),
            |router, stop| spool_job.run(router, &stop),
        )?;
        Ok(())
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
