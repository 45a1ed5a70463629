//! Identifiers. Each has a type of its own, so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Never reused, but particular to one database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(pub i64);

impl RunId {
    /// No stored run has this id, and it sorts before every id that one has.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for RunId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A digest of a webhook's settings, which is the same in every daemon that has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookId(pub i64);
