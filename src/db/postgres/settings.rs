//! The settings of a connection, gathered as libpq does: from the URL, else from a service file, else from variables.
//!
//! No error here repeats a value, or any text that may be a part of a password.

use std::collections::HashMap;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fs};

use percent_encoding::percent_decode_str;

/// A setting that playlog knows, and the variable that gives it when the URL does not.
struct Parameter {
    name: &'static str,
    variable: Option<&'static str>,
}

impl Parameter {
    const fn new(name: &'static str, variable: &'static str) -> Self {
        Self {
            name,
            variable: Some(variable),
        }
    }

    const fn without_variable(name: &'static str) -> Self {
        Self { name, variable: None }
    }
}

const PARAMETERS: &[Parameter] = &[
    Parameter::new("host", "PGHOST"),
    Parameter::new("hostaddr", "PGHOSTADDR"),
    Parameter::new("port", "PGPORT"),
    Parameter::new("dbname", "PGDATABASE"),
    Parameter::new("user", "PGUSER"),
    Parameter::new("password", "PGPASSWORD"),
    Parameter::new("passfile", "PGPASSFILE"),
    Parameter::new("service", "PGSERVICE"),
    Parameter::new("options", "PGOPTIONS"),
    Parameter::new("application_name", "PGAPPNAME"),
    Parameter::new("connect_timeout", "PGCONNECT_TIMEOUT"),
    Parameter::new("target_session_attrs", "PGTARGETSESSIONATTRS"),
    Parameter::new("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    Parameter::new("channel_binding", "PGCHANNELBINDING"),
    Parameter::new("gssencmode", "PGGSSENCMODE"),
    Parameter::new("require_auth", "PGREQUIREAUTH"),
    Parameter::new("requirepeer", "PGREQUIREPEER"),
    Parameter::new("requiressl", "PGREQUIRESSL"),
    Parameter::new("sslmode", "PGSSLMODE"),
    Parameter::new("sslnegotiation", "PGSSLNEGOTIATION"),
    Parameter::new("sslrootcert", "PGSSLROOTCERT"),
    Parameter::new("sslcert", "PGSSLCERT"),
    Parameter::new("sslcertmode", "PGSSLCERTMODE"),
    Parameter::new("sslkey", "PGSSLKEY"),
    Parameter::new("sslcrl", "PGSSLCRL"),
    Parameter::new("sslcrldir", "PGSSLCRLDIR"),
    Parameter::new("sslsni", "PGSSLSNI"),
    Parameter::new("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    Parameter::new("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    // PGCLIENTENCODING describes a terminal, and has no bearing on what playlog stores.
    Parameter::without_variable("client_encoding"),
    Parameter::without_variable("fallback_application_name"),
    Parameter::without_variable("keepalives"),
    Parameter::without_variable("keepalives_idle"),
    Parameter::without_variable("keepalives_interval"),
    Parameter::without_variable("keepalives_count"),
    Parameter::without_variable("keepalives_retries"),
    Parameter::without_variable("tcp_user_timeout"),
    // No server that playlog supports compresses, so this has no effect in libpq either.
    Parameter::without_variable("sslcompression"),
];

/// A URL's query may repeat these, to make a list.
const LIST_PARAMETERS: [&str; 3] = ["host", "hostaddr", "port"];
/// Where Debian's libpq looks for the system's service file.
const DEFAULT_SYSTEM_FOLDER: &str = "/etc/postgresql-common";

#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("in a user name or password, write @ as %40, / as %2F and ? as %3F")]
    UnescapedCredentials,
    #[error(
        "the URL is malformed or has an unknown parameter; the form is postgres://USER:PASSWORD@HOST:PORT/DATABASE\
         ?sslmode=MODE, with & in a password written as %26"
    )]
    Malformed,
    #[error("playlog does not support the parameter {0}; leave it out")]
    UnknownParameter(String),
    #[error("playlog cannot honour {0}; leave it out")]
    Unsupported(&'static str),
    #[error("{setting} must be {expected}")]
    BadValue { setting: &'static str, expected: String },
    #[error("the service that {0} names is in no service file, such as ~/.pg_service.conf")]
    NoSuchService(&'static str),
    #[error("line {line} of {} is not NAME=VALUE with a parameter that playlog supports", path.display())]
    BadServiceLine { path: PathBuf, line: usize },
}

type Result<T> = std::result::Result<T, SettingError>;

struct Setting {
    /// A password need not be UTF-8.
    value: Vec<u8>,
    /// The name of the parameter or the variable that gave it.
    given_as: &'static str,
}

#[derive(Default)]
pub struct Settings(HashMap<&'static str, Setting>);

impl Settings {
    /// `address` is a URL without its scheme.
    pub fn gather(address: &str) -> Result<Self> {
        let mut settings = Self::from_url(address)?;
        let variables = Self::from_environment();
        let names_service = if settings.has("service") { &settings } else { &variables };
        let service = names_service.read_service()?;
        settings.fill_from(service);
        settings.fill_from(variables);
        Ok(settings)
    }

    /// Whether the setting was given, even if it is empty.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// An empty setting stands for the default, and so gives `None`.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        let value = &self.0.get(name)?.value;
        (!value.is_empty()).then_some(value)
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)?).into_owned())
    }

    /// The items of a setting that has commas between them.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.text(name) {
            Some(text) => text.split(',').map(str::to_owned).collect(),
            None => Vec::new(),
        }
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        let number = self.text(name).map(|text| text.trim().parse());
        number.transpose().map_err(|_| self.bad_value(name, "a whole number"))
    }

    /// The one of `choices` that the setting has. Any other value is refused.
    pub fn choice(&self, name: &'static str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        match choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text)) {
            Some(choice) => Ok(Some(choice)),
            None => Err(self.bad_value(name, &format!("one of {} for playlog", choices.join(", ")))),
        }
    }

    /// Fails if a setting asks for a protection that playlog cannot give.
    pub fn refuse(&self, name: &'static str) -> Result<()> {
        match self.bytes(name) {
            Some(_) => Err(SettingError::Unsupported(self.given_as(name))),
            None => Ok(()),
        }
    }

    pub fn bad_value(&self, name: &'static str, expected: &str) -> SettingError {
        SettingError::BadValue {
            setting: self.given_as(name),
            expected: expected.to_owned(),
        }
    }

    fn given_as(&self, name: &'static str) -> &'static str {
        self.0.get(name).map_or(name, |setting| setting.given_as)
    }

    fn set(&mut self, name: &'static str, value: Vec<u8>) {
        self.0.insert(name, Setting { value, given_as: name });
    }

    fn fill_from(&mut self, defaults: Self) {
        for (name, setting) in defaults.0 {
            self.0.entry(name).or_insert(setting);
        }
    }

    fn from_environment() -> Self {
        let mut settings = Self::default();
        for parameter in PARAMETERS {
            if let Some(variable) = parameter.variable
                && let Some(value) = env::var_os(variable)
            {
                let setting = Setting {
                    value: value.into_vec(),
                    given_as: variable,
                };
                settings.0.insert(parameter.name, setting);
            }
        }
        settings
    }

    fn from_url(address: &str) -> Result<Self> {
        let (credentials, rest) = address.rsplit_once('@').unwrap_or(("", address));
        // With one of these characters in it, part of the password would pass for a host or a database, and be shown.
        if credentials.contains(['@', '/', '?']) {
            return Err(SettingError::UnescapedCredentials);
        }
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));

        let mut hosts = Vec::new();
        let mut ports = Vec::new();
        for server in servers.split(',') {
            let (host, port) = split_host_and_port(server).ok_or(SettingError::Malformed)?;
            hosts.push(host);
            ports.push(port);
        }

        let mut settings = Self::from_query(query)?;
        for (name, text) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database),
        ] {
            if !text.is_empty() && !settings.has(name) {
                settings.set(name, percent_decode_str(text).collect());
            }
        }
        Ok(settings)
    }

    fn from_query(query: &str) -> Result<Self> {
        let mut settings = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (typed_name, value) = pair.split_once('=').ok_or(SettingError::Malformed)?;
            let Some(name) = known_name(&percent_decode_str(typed_name).decode_utf8_lossy()) else {
                // What follows a password may be the rest of it.
                if settings.has("password") {
                    return Err(SettingError::Malformed);
                }
                return Err(SettingError::UnknownParameter(typed_name.to_owned()));
            };

            let value: Vec<u8> = percent_decode_str(value).collect();
            match settings.0.get_mut(name) {
                Some(earlier) if LIST_PARAMETERS.contains(&name) => {
                    earlier.value.push(b',');
                    earlier.value.extend(value);
                }
                _ => settings.set(name, value),
            }
        }
        Ok(settings)
    }

    /// The settings of the service that these settings name, from the user's file or else from the system's.
    fn read_service(&self) -> Result<Self> {
        let Some(service) = self.text("service") else {
            return Ok(Self::default());
        };
        let own_file = match env::var_os("PGSERVICEFILE") {
            Some(path) => Some(PathBuf::from(path)),
            None => dirs::home_dir().map(|home| home.join(".pg_service.conf")),
        };
        let system_folder = env::var_os("PGSYSCONFDIR").unwrap_or(DEFAULT_SYSTEM_FOLDER.into());
        let system_file = PathBuf::from(system_folder).join("pg_service.conf");

        for path in own_file.into_iter().chain([system_file]) {
            if let Some(settings) = Self::from_service_file(path, &service)? {
                return Ok(settings);
            }
        }
        Err(SettingError::NoSuchService(self.given_as("service")))
    }

    fn from_service_file(path: PathBuf, service: &str) -> Result<Option<Self>> {
        let content = fs::read(&path).unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        let heading = format!("[{service}]");
        let mut lines = text.lines().map(str::trim).zip(1..);
        if !lines.any(|(line, _)| line.starts_with(&heading)) {
            return Ok(None);
        }

        let mut settings = Self::default();
        for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let (typed_name, value) = line.split_once('=').unwrap_or_default();
            let Some(name) = known_name(typed_name) else {
                return Err(SettingError::BadServiceLine { path, line: number });
            };
            if !settings.has(name) {
                settings.set(name, value.into());
            }
        }
        Ok(Some(settings))
    }
}

fn known_name(text: &str) -> Option<&'static str> {
    PARAMETERS
        .iter()
        .map(|parameter| parameter.name)
        .find(|name| *name == text)
}

/// Either part may be empty. An IPv6 address stands in brackets.
fn split_host_and_port(server: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Some(server.split_once(':').unwrap_or((server, "")));
    };
    match bracketed.split_once(']')? {
        (host, "") => Some((host, "")),
        (host, rest) => Some((host, rest.strip_prefix(':')?)),
    }
}
