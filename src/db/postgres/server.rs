//! A PostgreSQL server's address and credentials, read from a URL and from libpq's environment variables.

use std::time::Duration;
use std::{env, fmt};

use percent_encoding::percent_decode_str;
use postgres::config::{Host, SslMode};
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{TlsError, TlsSettings};

/// The name under which playlog's connections appear on the server, unless the URL gives another.
pub const APPLICATION_NAME: &str = "playlog";

const DEFAULT_SOCKET_FOLDER: &str = "/var/run/postgresql";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that vanished without closing its connections is given up after this long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Server {
    config: Config,
    tls: MakeRustlsConnect,
}

#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("in a user name or password, write @ as %40, / as %2F and ? as %3F")]
    UnescapedCredentials,
    /// The driver's own error is not kept, because it may quote a part of the password.
    #[error(
        "the URL has a bad port or an unknown parameter; the form is postgres://USER:PASSWORD@HOST:PORT/DATABASE\
         ?sslmode=MODE, with & in a password written as %26"
    )]
    Malformed,
    #[error(transparent)]
    Tls(#[from] TlsError),
}

impl Server {
    /// `address` is a URL without its scheme.
    pub fn parse(address: &str) -> Result<Self, UrlError> {
        // With one of these characters in it, part of the password would pass for a host or a database, and be shown.
        if let Some((credentials, _)) = address.rsplit_once('@')
            && credentials.contains(['@', '/', '?'])
        {
            return Err(UrlError::UnescapedCredentials);
        }

        let (base, query) = address.split_once('?').unwrap_or((address, ""));
        let mut tls_settings = TlsSettings::from_environment();
        let driver_query = take_tls_parameters(query, &mut tls_settings);
        let driver_url = format!("postgres://{base}?{driver_query}");
        let mut config: Config = driver_url.parse().map_err(|_| UrlError::Malformed)?;
        apply_defaults(&mut config);

        let tls = tls_settings.connector()?;
        // As in libpq, sslmode does not apply to a Unix socket.
        if has_only_unix_sockets(&config) {
            config.ssl_mode(SslMode::Disable);
        } else {
            config.ssl_mode(tls.mode);
        }
        Ok(Self {
            config,
            tls: tls.connect,
        })
    }

    pub(super) fn connect(&self) -> Result<Client, postgres::Error> {
        self.config.connect(self.tls.clone())
    }
}

/// Moves the TLS parameters of a URL's query into `settings`, since the driver does not know them all. Gives the rest.
fn take_tls_parameters(query: &str, settings: &mut TlsSettings) -> String {
    let mut others = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        match settings.setting_named(name) {
            Some(setting) => *setting = Some(percent_decode_str(value).decode_utf8_lossy().into_owned()),
            None => others.push(parameter),
        }
    }
    others.join("&")
}

/// Fills in what the URL left out, and sets the timeouts by which a dead server is noticed.
fn apply_defaults(config: &mut Config) {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        config.host(env::var("PGHOST").as_deref().unwrap_or(DEFAULT_SOCKET_FOLDER));
    }
    if config.get_password().is_none()
        && let Ok(password) = env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name(APPLICATION_NAME);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }
    config.tcp_user_timeout(SILENCE_TIMEOUT);
    config.keepalives_idle(KEEPALIVE_INTERVAL);
    config.keepalives_interval(KEEPALIVE_INTERVAL);
}

fn has_only_unix_sockets(config: &Config) -> bool {
    let hosts = config.get_hosts();
    !hosts.is_empty() && hosts.iter().all(|host| matches!(host, Host::Unix(_)))
}

/// Shows the URL without its password and parameters.
impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let user = match self.config.get_user() {
            Some(user) => format!("{user}@"),
            None => String::new(),
        };
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(folder)) => folder.display().to_string().replace('/', "%2F"),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&DEFAULT_PORT);
        let database = self.config.get_dbname().unwrap_or_default();
        write!(out, "postgres://{user}{host}:{port}/{database}")
    }
}
