//! Why a request to ARA's API is refused.

use std::fmt::Display;

use crate::db;
use crate::store;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// ARA's command looks for these very words.
    #[error("Not found.")]
    NotFound,
    #[error("{field}: {reason}")]
    Invalid { field: String, reason: String },
    #[error("{0}")]
    Forbidden(String),
    /// ARA can do this, and playlog's history cannot.
    #[error("{0}")]
    Unsupported(String),
    #[error(transparent)]
    Store(store::Error),
}

impl Error {
    pub fn invalid(field: &str, reason: impl Display) -> Self {
        Self::Invalid {
            field: field.to_owned(),
            reason: reason.to_string(),
        }
    }

    /// An object that a body names in this field is a fault of the body if it is missing.
    pub fn in_field(self, field: &str) -> Self {
        match self {
            Self::NotFound => Self::invalid(field, "there is no such object, or it belongs to another playbook"),
            other => other,
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::NoSuchRun(_) | store::Error::Deleted(_) => Self::NotFound,
            other => Self::Store(other),
        }
    }
}

impl From<db::Error> for Error {
    fn from(error: db::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.into())
    }
}
