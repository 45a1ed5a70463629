//! Identifiers. Each has a type of its own, so that one cannot be passed for another.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The number by which users know a run. It is never reused, but means nothing outside its database.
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

/// A digest of a webhook's settings, so every daemon with the same settings computes the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WebhookId(pub i64);

/// The digest from which stored ids and keys are made. Each part is preceded by its length, so that `["ab", "c"]` and
/// `["a", "bc"]` differ.
pub(super) fn digest_of_parts(parts: &[&str]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        let length = part.len() as u64;
        hasher.update(&length.to_le_bytes());
        hasher.update(part.as_bytes());
    }
    hasher.finalize()
}
