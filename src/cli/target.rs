//! The flags that say where the history is, and the store or client that they lead to.
//!
//! A command that needs the database itself takes [`DatabaseFlag`]. One that can also use a daemon takes [`Target`].

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::config::Config;
use super::empty_list::latest_run;
use super::terminal::print_message;
use super::terminal::progress::migration_reporter;
use super::terminal::text::escape_controls;
use super::usage::UsageError;
use crate::client::Client;
use crate::controller::callback_options::CallbackOptions;
use crate::controller::environment::variable;
use crate::store::{Location, Store, WhenInUse};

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

impl DatabaseFlag {
    pub fn config(&self) -> Result<Config> {
        Ok(Config::load(self.config.as_deref())?)
    }

    /// Finds the database from `--db`, `PLAYLOG_DB`, the configuration or the default, in that order.
    pub fn location(&self) -> Result<Location> {
        // The configuration is read first, so that a mistake in it is reported even when `--db` is given.
        let config = self.config()?;

        if let Some(text) = &self.db {
            return parse_location("--db", text);
        }
        if let Some(text) = variable("PLAYLOG_DB") {
            return parse_location("PLAYLOG_DB", &text);
        }
        if let Some(text) = config.db {
            return parse_location("db in the configuration", &text);
        }
        let data_folder = dirs::data_dir().ok_or(UsageError::NoHomeForDatabase)?;
        Ok(Location::Sqlite(data_folder.join("playlog/playlog.db")))
    }
}

impl Target {
    /// Connects for a command that only reads. If the user has named no place and the default database has no runs,
    /// their runs are likely to be where Ansible sends them, so it asks the daemon in `ansible.cfg`.
    pub fn connect_to_read(&self) -> Result<Client> {
        let client = self.connect()?;
        if self.names_a_place()? || latest_run(&client)?.is_some() {
            return Ok(client);
        }

        let options = match CallbackOptions::load() {
            Ok(options) => options,
            Err(error) => {
                let error = anyhow::Error::from(error);
                print_message(format_args!("playlog: no daemon was looked for in {error:#}"));
                return Ok(client);
            }
        };
        let Some(url) = options.url() else {
            return Ok(client);
        };
        let daemon = Client::for_daemon(&url, options.credentials())
            .with_context(|| format!("cannot use the daemon in {}", options.cfg_path.display()))?;
        print_message(escape_controls(&format!(
            "Asking {}, the url in {}, because the default database has no runs.",
            daemon.name,
            options.cfg_path.display()
        )));
        Ok(daemon)
    }

    /// Whether a flag, a variable or the configuration says where the history is.
    fn names_a_place(&self) -> Result<bool> {
        if self.daemon_url().is_some() || self.database.db.is_some() || variable("PLAYLOG_DB").is_some() {
            return Ok(true);
        }
        Ok(self.database.config()?.db.is_some())
    }

    /// Connects to the daemon or the database. A missing SQLite file is read as an empty history and is not created,
    /// so that a mistyped path leaves no file behind.
    pub fn connect(&self) -> Result<Client> {
        if let Some(url) = self.daemon_url() {
            return connect_to_daemon(&url);
        }

        let location = self.database.location()?;
        if location.is_missing_file() {
            let name = format!("{location} (which does not exist yet)");
            let redactor = self.database.config()?.redactor()?;
            return Ok(Client::for_missing_database(name, redactor)?);
        }
        self.connect_to_database(location)
    }

    /// Connects to the daemon or the database, and creates a missing SQLite file.
    pub fn connect_or_create(&self) -> Result<Client> {
        match self.daemon_url() {
            Some(url) => connect_to_daemon(&url),
            None => self.connect_to_database(self.database.location()?),
        }
    }

    /// Returns the daemon to use, if any. Either flag overrides `PLAYLOG_URL`.
    fn daemon_url(&self) -> Option<String> {
        if self.url.is_some() {
            return self.url.clone();
        }
        if self.database.db.is_some() {
            return None;
        }
        variable("PLAYLOG_URL")
    }

    fn connect_to_database(&self, location: Location) -> Result<Client> {
        let redactor = self.database.config()?.redactor()?;
        let store = open_or_create(location)?;
        Ok(Client::for_store(Arc::new(store), redactor)?)
    }
}

fn connect_to_daemon(url: &str) -> Result<Client> {
    // The token in `ansible.cfg` belongs to the daemon that is named there, and is not shown to another.
    let credentials = CallbackOptions::without_cfg().credentials();
    Ok(Client::for_daemon(url, credentials)?)
}

/// Parses the database's path or URL that `setting` gave. clap would repeat a bad value, including its password.
pub fn parse_location(setting: &'static str, text: &str) -> Result<Location> {
    let location = Location::parse(text).map_err(|reason| UsageError::bad_value(setting, reason))?;
    Ok(location)
}

/// Opens a database as [`open_or_create`] does, but refuses an SQLite file that does not exist.
pub fn open_existing(location: Location) -> Result<Store> {
    require_existing(&location)?;
    open_or_create(location)
}

pub fn require_existing(location: &Location) -> Result<()> {
    ensure!(!location.is_missing_file(), "there is no database at {location}");
    Ok(())
}

/// Opens a database, and creates or migrates its tables, unless that would lock an older daemon out.
pub fn open_or_create(location: Location) -> Result<Store> {
    let store = Store::migrating(location, WhenInUse::Refuse, migration_reporter());
    // A store connects on first use. Checking it now reports a failure before the command has done anything.
    store
        .check_connection()
        .with_context(|| format!("cannot open {}", store.location()))?;
    Ok(store)
}
