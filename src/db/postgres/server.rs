//! Connects to the PostgreSQL server that the settings describe. They may list several, of which one is chosen.

use std::error::Error as _;
use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs};
use postgres::error::SqlState;
use postgres::{Client, Config, SimpleQueryMessage};
use uuid::Uuid;

use super::password_file::{Login, NoPassword, find_password};
use super::settings::{SettingError, Settings};
use super::tls::{TlsConnector, TlsError};
use crate::db::error::{Error, Outage};

/// The name under which playlog's connections appear on the server, unless the settings give another.
pub const APPLICATION_NAME: &str = "playlog";

const DEFAULT_SOCKET_FOLDER: &str = "/var/run/postgresql";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A server that vanished without closing its connections is given up after this long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);

const SESSION_KINDS: [&str; 6] = ["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];

pub struct Server {
    /// What all the hosts share. It names no host.
    config: Config,
    /// There is at least one.
    hosts: Vec<Host>,
    /// The roles that will do, in order of preference.
    roles: &'static [Role],
    password_file: PathBuf,
    tls: TlsConnector,
}

struct Host {
    /// A name, an address, or the folder of a Unix socket.
    name: String,
    /// If this is given, the name is not looked up.
    address: Option<IpAddr>,
    port: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Any,
    Primary,
    Standby,
}

#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Tls(#[from] TlsError),
}

impl Server {
    /// `address` is a URL without its scheme.
    pub fn parse(address: &str) -> Result<Self, UrlError> {
        let settings = Settings::gather(address)?;
        refuse_what_cannot_be_honoured(&settings)?;

        let mut config = Config::new();
        set_login(&mut config, &settings);
        set_timeouts(&mut config, &settings)?;
        set_negotiation(&mut config, &settings)?;

        let session_kind = settings.choice("target_session_attrs", &SESSION_KINDS)?;
        // The driver itself can tell whether a session may write, but not whether a server is a standby.
        config.target_session_attrs(match session_kind {
            Some("read-write") => TargetSessionAttrs::ReadWrite,
            Some("read-only") => TargetSessionAttrs::ReadOnly,
            _ => TargetSessionAttrs::Any,
        });
        let roles: &[Role] = match session_kind {
            Some("primary") => &[Role::Primary],
            Some("standby") => &[Role::Standby],
            Some("prefer-standby") => &[Role::Standby, Role::Any],
            _ => &[Role::Any],
        };

        let password_file = match settings.text("passfile") {
            Some(path) => PathBuf::from(path),
            None => dirs::home_dir().unwrap_or_default().join(".pgpass"),
        };
        Ok(Self {
            config,
            hosts: hosts_of(&settings)?,
            roles,
            password_file,
            tls: TlsConnector::new(&settings)?,
        })
    }

    /// Connects to the first host that answers and has the wanted role.
    pub(super) fn connect(&self) -> Result<Client, Error> {
        let mut hosts: Vec<&Host> = self.hosts.iter().collect();
        if self.config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            hosts.sort_by_cached_key(|_| Uuid::new_v4());
        }

        let mut last_error = Error::Unavailable(Outage::NoServerInRole);
        for &role in self.roles {
            for host in &hosts {
                match self.connect_in_role(host, role) {
                    Ok(client) => return Ok(client),
                    Err(error) => last_error = error,
                }
            }
        }
        Err(last_error)
    }

    fn connect_in_role(&self, host: &Host, role: Role) -> Result<Client, Error> {
        let mut client = self.log_in(host)?;
        if role == Role::Any {
            return Ok(client);
        }
        let is_standby = holds(&mut client, "SELECT pg_is_in_recovery()")?;
        if is_standby != (role == Role::Standby) {
            return Err(Error::Unavailable(Outage::NoServerInRole));
        }
        Ok(client)
    }

    fn log_in(&self, host: &Host) -> Result<Client, Error> {
        let mut config = self.config.clone();
        config.host(&host.name).port(host.port);
        if let Some(address) = host.address {
            config.hostaddr(address);
        }
        // As in libpq, sslmode does not apply to a Unix socket.
        config.ssl_mode(if host.is_socket() {
            SslMode::Disable
        } else {
            self.tls.mode
        });

        // The file is read each time, so that a running daemon takes up a new password.
        let mut why_no_password = None;
        if config.get_password().is_none() {
            match self.password_from_file(host) {
                Ok(password) => {
                    config.password(password);
                }
                Err(reason) => why_no_password = Some(reason),
            }
        }

        self.open(config).map_err(|error| match why_no_password {
            Some(reason) if lacks_password(&error) => Error::NoPassword {
                file: self.password_file.clone(),
                reason: reason.to_string(),
            },
            _ => error.into(),
        })
    }

    /// Under `prefer`, a server whose rules turn TLS away is asked again without it. A failed handshake is no reason
    /// for that, since it would leave a connection unencrypted that another client could have encrypted.
    fn open(&self, mut config: Config) -> Result<Client, postgres::Error> {
        let error = match config.connect(self.tls.connect.clone()) {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        let is_turned_away = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        if !is_turned_away || config.get_ssl_mode() != SslMode::Prefer {
            return Err(error);
        }
        config.ssl_mode(SslMode::Disable);
        config.connect(self.tls.connect.clone()).map_err(|_| error)
    }

    fn password_from_file(&self, host: &Host) -> Result<Vec<u8>, NoPassword> {
        let mut hosts = vec![host.name.as_str()];
        if host.name == DEFAULT_SOCKET_FOLDER {
            hosts.push("localhost");
        }
        let user = self.config.get_user().unwrap_or_default();
        let login = Login {
            hosts: &hosts,
            port: &host.port.to_string(),
            database: self.config.get_dbname().unwrap_or(user),
            user,
        };
        find_password(&self.password_file, &login)
    }
}

impl Host {
    fn is_socket(&self) -> bool {
        self.address.is_none() && self.name.starts_with('/')
    }
}

/// Whether a query gives true. It leaves no prepared statement behind, so it is safe outside a transaction.
pub(super) fn holds(client: &mut Client, sql: &str) -> Result<bool, postgres::Error> {
    let is_true = |message: &SimpleQueryMessage| match message {
        SimpleQueryMessage::Row(row) => row.get(0) == Some("t"),
        _ => false,
    };
    Ok(client.simple_query(sql)?.iter().any(is_true))
}

/// The driver tells this fault apart only by its words.
fn lacks_password(error: &postgres::Error) -> bool {
    error
        .source()
        .is_some_and(|cause| cause.to_string() == "password missing")
}

fn refuse_what_cannot_be_honoured(settings: &Settings) -> Result<(), SettingError> {
    settings.choice("gssencmode", &["disable", "prefer"])?;
    settings.choice("client_encoding", &["UTF8", "UTF-8", "UNICODE", "auto"])?;
    settings.refuse("require_auth")?;
    settings.refuse("requirepeer")
}

fn hosts_of(settings: &Settings) -> Result<Vec<Host>, SettingError> {
    let names = settings.list("host");
    let addresses = settings.list("hostaddr");
    let ports = settings.list("port");

    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(settings.bad_value("hostaddr", "one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(settings.bad_value("port", "one number, or one for each host"));
    }

    let is_given = |text: &&String| !text.is_empty();
    let bad_address = |_| settings.bad_value("hostaddr", "an IP address");
    let bad_port = |_| settings.bad_value("port", "a number up to 65535");
    let mut hosts = Vec::new();
    for index in 0..count {
        let address = addresses.get(index).filter(is_given);
        let name = names.get(index).filter(is_given).or(address);
        let port = ports.get(index).or(ports.first()).filter(is_given);
        hosts.push(Host {
            name: name.map_or(DEFAULT_SOCKET_FOLDER, String::as_str).to_owned(),
            address: address.map(|text| text.parse()).transpose().map_err(bad_address)?,
            port: port.map_or(Ok(DEFAULT_PORT), |text| text.parse()).map_err(bad_port)?,
        });
    }
    Ok(hosts)
}

fn set_login(config: &mut Config, settings: &Settings) {
    if let Some(user) = settings.text("user").or_else(|| whoami::username().ok()) {
        config.user(&user);
    }
    if let Some(password) = settings.bytes("password") {
        config.password(password);
    }
    if let Some(database) = settings.text("dbname") {
        config.dbname(&database);
    }
    if let Some(options) = settings.text("options") {
        config.options(&options);
    }
    let application_name = settings
        .text("application_name")
        .or(settings.text("fallback_application_name"));
    config.application_name(application_name.as_deref().unwrap_or(APPLICATION_NAME));
}

/// Sets the timeouts by which a dead server is noticed. One that is not above zero keeps playlog's default.
fn set_timeouts(config: &mut Config, settings: &Settings) -> Result<(), SettingError> {
    let duration = |name, unit: fn(u64) -> Duration, default| match settings.number::<i64>(name)? {
        Some(number) if number > 0 => Ok(unit(number.unsigned_abs())),
        _ => Ok::<_, SettingError>(default),
    };
    let seconds = Duration::from_secs;
    config.connect_timeout(duration("connect_timeout", seconds, DEFAULT_CONNECT_TIMEOUT)?);
    config.tcp_user_timeout(duration("tcp_user_timeout", Duration::from_millis, SILENCE_TIMEOUT)?);
    config.keepalives_idle(duration("keepalives_idle", seconds, KEEPALIVE_INTERVAL)?);
    config.keepalives_interval(duration("keepalives_interval", seconds, KEEPALIVE_INTERVAL)?);
    config.keepalives(settings.number::<u64>("keepalives")? != Some(0));

    let retries = settings.number("keepalives_count")?;
    if let Some(count @ 1..) = retries.or(settings.number("keepalives_retries")?) {
        config.keepalives_retries(count);
    }
    Ok(())
}

fn set_negotiation(config: &mut Config, settings: &Settings) -> Result<(), SettingError> {
    let channel_binding = settings.choice("channel_binding", &["disable", "prefer", "require"])?;
    config.channel_binding(match channel_binding {
        Some("disable") => ChannelBinding::Disable,
        Some("require") => ChannelBinding::Require,
        _ => ChannelBinding::Prefer,
    });
    if settings.choice("sslnegotiation", &["postgres", "direct"])? == Some("direct") {
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    if settings.choice("load_balance_hosts", &["disable", "random"])? == Some("random") {
        config.load_balance_hosts(LoadBalanceHosts::Random);
    }
    Ok(())
}

/// Shows the URL without its password and parameters.
impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let user = match self.config.get_user() {
            Some(user) => format!("{user}@"),
            None => String::new(),
        };
        let hosts: Vec<String> = self.hosts.iter().map(Host::to_string).collect();
        let database = self.config.get_dbname().unwrap_or_default();
        write!(out, "postgres://{user}{}/{database}", hosts.join(","))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, port, .. } = self;
        if name.contains(':') {
            return write!(out, "[{name}]:{port}");
        }
        write!(out, "{}:{port}", name.replace('/', "%2F"))
    }
}
