//! The TOML configuration. A flag beats a variable, and a variable beats the file.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

use super::Usage;
use crate::controller::environment::resolved;
use crate::model::retention::Retention;
use crate::redact::Redactor;
use crate::webhook::Webhook;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub db: Option<String>,
    pub listen: Option<String>,
    pub base_path: Option<String>,
    pub public_url: Option<String>,
    pub allow_hosts: Vec<String>,
    pub insecure_no_token: bool,
    pub incomplete_after: Option<NonZeroU32>,
    pub tls: Tls,
    pub retention: Retention,
    pub redact: Redact,
    pub webhooks: Vec<Webhook>,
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
    pub patterns: Vec<String>,
}

impl Config {
    /// Reads the named file, or else the user's or the system's if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let usual = [dirs::config_dir(), Some("/etc".into())]
            .into_iter()
            .flatten()
            .map(|folder| folder.join("playlog/config.toml"));
        let Some(path) = named
            .map(Path::to_owned)
            .or_else(|| usual.into_iter().find(|path| path.exists()))
        else {
            return Ok(Self::default());
        };
        let text = std::fs::read(&path)
            .and_then(|bytes| std::io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(&bytes[..])));
        let text = text.map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
        // toml's own report would quote the line, which may hold a password.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| {
                text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1
            });
            Usage(format!("{}:{line}: {}", path.display(), error.message()))
        })?;
        let folder = path.parent().unwrap_or(&path);
        let beside = |path: &Path| resolved(path, folder);
        config.db = config.db.map(|db| {
            if db.is_empty() || db.contains([':', '=']) {
                db
            } else {
                beside(db.as_ref()).display().to_string()
            }
        });
        let Tls { cert, key, client_ca } = &mut config.tls;
        [cert, key, client_ca]
            .into_iter()
            .flatten()
            .for_each(|path| *path = beside(path));
        Ok(config)
    }

    pub fn redactor(&self) -> Result<Arc<Redactor>> {
        Ok(Arc::new(
            Redactor::new(&self.redact.patterns).map_err(|reason| Usage(format!("redact.patterns: {reason}")))?,
        ))
    }
}
