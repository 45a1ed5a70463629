//! The flags that say where the history is.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Usage;
use super::config::Config;
use crate::client::{Client, Credentials};
use crate::controller::environment::variable;
use crate::store::{Location, Store};

#[derive(Args)]
pub struct DatabaseFlag {
    /// An SQLite file or a postgres:// URL [env: PLAYLOG_DB] [default: a file in your data folder]
    #[arg(long, global = true, value_name = "PATH|URL")]
    db: Option<String>,
    /// The configuration [default: ~/.config/playlog/config.toml or /etc/playlog/config.toml]
    #[arg(long, global = true, env = "PLAYLOG_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Where the history is")]
pub struct Target {
    #[command(flatten)]
    database: DatabaseFlag,
    /// A daemon to ask instead, with PLAYLOG_TOKEN if it needs one [env: PLAYLOG_URL]
    #[arg(long, conflicts_with = "db")]
    url: Option<String>,
}

/// Parsed here, since clap would repeat a bad value with its password.
pub fn locate(flag: &str, text: &str) -> Result<Location> {
    Location::parse(text).map_err(|reason| Usage(format!("{flag}: {reason}")).into())
}

/// Connects, and creates or migrates the tables.
pub fn open(location: Location, may_create: bool) -> Result<Store> {
    ensure!(
        may_create || !location.is_missing_file(),
        "there is no database at {location}"
    );
    let store = Store::new(location);
    store
        .reader()
        .with_context(|| format!("cannot open {}", store.location()))?;
    Ok(store)
}

impl DatabaseFlag {
    pub fn config(&self) -> Result<Config> {
        Config::load(self.config.as_deref())
    }

    pub fn location(&self) -> Result<Location> {
        match (&self.db, variable("PLAYLOG_DB"), self.config()?.db) {
            (Some(text), ..) => locate("--db", text),
            (_, Some(text), _) => locate("PLAYLOG_DB", &text),
            (.., Some(text)) => locate("db in the configuration", &text),
            _ => {
                let folder = dirs::data_dir()
                    .ok_or_else(|| Usage("there is no home folder for the database; give --db".into()))?;
                Ok(Location::Sqlite(folder.join("playlog/playlog.db")))
            }
        }
    }

    pub fn open(&self, may_create: bool) -> Result<Store> {
        open(self.location()?, may_create)
    }
}

impl Target {
    /// For commands that add nothing, so that a mistyped path leaves no file behind.
    pub fn reader(&self) -> Result<Client> {
        self.connect(false)
    }

    pub fn connect(&self, may_create: bool) -> Result<Client> {
        if let Some(url) = self
            .url
            .clone()
            .or_else(|| variable("PLAYLOG_URL").filter(|_| self.database.db.is_none()))
        {
            let [ca_file, client_cert, client_key] = ["PLAYLOG_CA_FILE", "PLAYLOG_CLIENT_CERT", "PLAYLOG_CLIENT_KEY"]
                .map(|name| variable(name).map(PathBuf::from));
            return Client::remote(
                &url,
                Credentials {
                    token: variable("PLAYLOG_TOKEN"),
                    ca_file,
                    client_cert,
                    client_key,
                },
            );
        }
        let (location, redactor) = (self.database.location()?, self.database.config()?.redactor()?);
        if !may_create && location.is_missing_file() {
            return Client::empty(format!("{location} (which does not exist yet)"), redactor);
        }
        Client::local(Arc::new(open(location, true)?), redactor)
    }
}
