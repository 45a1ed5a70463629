//! The TOML configuration file. A flag overrides a variable, and a variable overrides this file.

use std::fs;
use std::io;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;

use super::usage::UsageError;
use crate::controller::environment::resolve_path;
use crate::model::retention::Retention;
use crate::redact::Redactor;
use crate::server::SignInSettings;
use crate::webhook::Webhook;

const SYSTEM_FILE: &str = "/etc/playlog/config.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub db: Option<String>,
    pub listen: Option<String>,
    pub base_path: Option<String>,
    pub public_url: Option<String>,
    pub allow_hosts: Vec<String>,
    pub insecure_no_token: bool,
    /// The seconds of silence after which a running run is marked as incomplete.
    pub incomplete_after: Option<NonZeroU32>,
    pub tls: Tls,
    pub retention: Retention,
    pub redact: Redact,
    pub webhooks: Vec<Webhook>,
    pub sign_in: SignInSettings,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub client_ca: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Redact {
    /// Regular expressions for secrets, which are masked in addition to the built-in ones.
    pub patterns: Vec<String>,
}

impl Config {
    /// Reads the given file, or else the user's or the system's. With none of them, every setting has its default.
    pub fn load(given_path: Option<&Path>) -> Result<Self, UsageError> {
        let Some(path) = given_path.map(Path::to_owned).or_else(find_default_file) else {
            return Ok(Self::default());
        };

        let text = match read_text(&path) {
            Ok(text) => text,
            Err(source) => return Err(UsageError::UnreadableConfig { path, source }),
        };
        let mut config: Self = toml::from_str(&text).map_err(|error| UsageError::InvalidConfig {
            path: path.clone(),
            line: line_of_error(&text, &error),
            error: Box::new(error),
        })?;

        config.resolve_paths(path.parent().unwrap_or(&path));
        Ok(config)
    }

    pub fn redactor(&self) -> Result<Arc<Redactor>, UsageError> {
        match Redactor::new(&self.redact.patterns) {
            Ok(redactor) => Ok(Arc::new(redactor)),
            Err(reason) => Err(UsageError::bad_value("redact.patterns", reason)),
        }
    }

    /// Expands `~` in each path, and makes a relative one start at the configuration file's folder.
    fn resolve_paths(&mut self, config_folder: &Path) {
        if let Some(db) = &mut self.db
            && is_file_path(db)
        {
            *db = resolve_path(db.as_str(), config_folder).display().to_string();
        }

        let resolve = |path: &PathBuf| resolve_path(path, config_folder);
        self.tls.cert = self.tls.cert.as_ref().map(resolve);
        self.tls.key = self.tls.key.as_ref().map(resolve);
        self.tls.client_ca = self.tls.client_ca.as_ref().map(resolve);
        if let Some(oidc) = &mut self.sign_in.oidc {
            oidc.ca_file = oidc.ca_file.as_ref().map(resolve);
        }
    }
}

/// Tells a file's path from a URL, from connection settings such as `host=db`, and from an empty value.
fn is_file_path(db: &str) -> bool {
    !db.is_empty() && !db.contains([':', '='])
}

fn find_default_file() -> Option<PathBuf> {
    if let Some(config_folder) = dirs::config_dir() {
        let user_file = config_folder.join("playlog/config.toml");
        if user_file.exists() {
            return Some(user_file);
        }
    }
    let system_file = PathBuf::from(SYSTEM_FILE);
    if system_file.exists() { Some(system_file) } else { None }
}

/// Reads a file as UTF-8, or as UTF-16 if it starts with that byte order mark, as some Windows editors write it.
fn read_text(path: &Path) -> io::Result<String> {
    let bytes = fs::read(path)?;
    io::read_to_string(DecodeReaderBytes::new(bytes.as_slice()))
}

/// Returns the number of the line on which the error starts, counted from 1.
fn line_of_error(text: &str, error: &toml::de::Error) -> usize {
    let offset = error.span().map_or(0, |span| span.start);
    let line_breaks_before = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    line_breaks_before + 1
}
