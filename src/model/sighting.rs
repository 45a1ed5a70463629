//! Where an import came upon a run. This helps to find the stored run that it is, and is not stored itself.

use super::fingerprint::{LookupKey, place_key};
use super::time::Time;

/// The origin of a file that was sent from a browser is this, followed by the file's name.
pub const UPLOAD_ORIGIN_PREFIX: &str = "upload:/";

#[derive(Clone, Debug)]
pub struct Sighting {
    /// The machine and path of the run's file, if those are known.
    pub origin: Option<String>,
    /// The run's first line in a log, or its id in a database.
    pub position: u64,
    /// The run's last line that is a banner, a result or a recap row. Only a run in a text log has one.
    pub last_line: Option<u64>,
    /// What the run begins with, such as the name of its first play.
    pub opening: String,
    /// Its first timestamp as it was written, with a process id or an event id if there is one.
    pub first_timestamp: Option<String>,
    /// When the run started, if its own text says so.
    pub started_at: Option<Time>,
    /// If the log was rotated during the run, this is the time key that its later part has when it is read alone.
    pub later_part_key: Option<LookupKey>,
}

impl Sighting {
    pub fn is_upload(&self) -> bool {
        self.origin.as_deref().is_some_and(is_upload)
    }

    /// The place key that the run has in the file at `origin`.
    pub fn place_key_in(&self, origin: &str) -> LookupKey {
        place_key(Some(origin), self.position, &self.opening)
    }
}

pub fn is_upload(origin: &str) -> bool {
    origin.starts_with(UPLOAD_ORIGIN_PREFIX)
}
