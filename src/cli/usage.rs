//! Mistakes in a command's flags, variables or configuration. The command exits with status 2 for these.

use std::error::Error;
use std::io;
use std::path::PathBuf;

/// The error with which another component refused a value.
type Reason = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    /// A value was refused. `setting` is the flag, variable or configuration key that gave it.
    #[error("{setting}")]
    BadValue { setting: &'static str, source: Reason },
    /// A value was refused, by an error that itself says which.
    #[error(transparent)]
    Rejected(Reason),

    #[error("cannot read {}", path.display())]
    UnreadableConfig { path: PathBuf, source: io::Error },
    /// The TOML error is not the source, because its own report quotes the line, which may hold a password.
    #[error("{}:{line}: {}", path.display(), error.message())]
    InvalidConfig {
        path: PathBuf,
        line: usize,
        error: Box<toml::de::Error>,
    },

    #[error("there is no home folder for the database; give --db")]
    NoHomeForDatabase,
    #[error("there is no home folder; give --dir")]
    NoHomeForCallback,
    #[error("a value in ansible.cfg cannot hold a line break or \" ;\"; change --dir or --url")]
    UnwritableCfgValue,
    #[error("--{flag} chooses among runs, so it does not go with a RUN")]
    RunFilterWithRun { flag: String },
    #[error("a filter chooses the run to wait for, so it does not go with a RUN")]
    TailFilterWithRun,
    #[error("there is nothing to search for; give some words")]
    EmptySearch,
    #[error("no rule is set, so every run is kept; give --max-age or --runs-per-series")]
    NoRetentionRule,
    #[error("--from and --to are the same database")]
    CopyToItself,
    #[error("TLS needs both --tls-cert and --tls-key")]
    IncompleteTls,
    /// The webhook is named by its number, counted from 1, because its URL is a secret.
    #[error("webhook {number}: its URL must begin with https:// or http://, and have no spaces")]
    BadWebhookUrl { number: usize },
}

impl UsageError {
    pub fn bad_value(setting: &'static str, reason: impl Into<Reason>) -> Self {
        Self::BadValue {
            setting,
            source: reason.into(),
        }
    }

    pub fn rejected(reason: impl Into<Reason>) -> Self {
        Self::Rejected(reason.into())
    }
}
