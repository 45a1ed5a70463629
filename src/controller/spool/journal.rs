//! What a journal's first line says: its run, the daemon that it is for, and the process that writes it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::error::SpoolError;
use super::folder::{is_older_than, remove_if_present, set_aside};
use super::owner::{Owner, OwnerState};
use crate::model::access::team_mark_of;
use crate::model::limits::MAX_EVENT_BYTES;

/// An owner writes the first line as soon as it has made the file. One that has not done so in this time never will.
const FIRST_LINE_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
pub struct Journal {
    #[serde(skip)]
    pub path: PathBuf,
    /// The run whose events it holds.
    pub uuid: Uuid,
    /// The daemon that it was written for.
    pub url: String,
    /// This stands for the team of the token that it was written with, if it had one.
    team_mark: Option<String>,
    owner: Owner,
}

impl Journal {
    /// Reads the journal's first line.
    pub fn open(path: PathBuf) -> Result<Self, SpoolError> {
        let mut reader = BufReader::new(File::open(&path)?.take(MAX_EVENT_BYTES as u64));
        let mut first_line = Vec::new();
        reader.read_until(b'\n', &mut first_line)?;
        if !first_line.ends_with(b"\n") {
            return Err(SpoolError::NoWholeLine);
        }

        let mut journal: Self = serde_json::from_slice(&first_line).map_err(SpoolError::NotAJournal)?;
        journal.path = path;
        Ok(journal)
    }

    /// Opens a journal in order to send it. Returns `None` if the file has nothing to send.
    ///
    /// A file that can never be sent is taken out of the way, so that it is reported only once.
    pub fn open_for_sending(path: &Path) -> Result<Option<Self>, SpoolError> {
        match Self::open_or_clear_away(path) {
            // Another sender was quicker.
            Err(SpoolError::File(_)) if !path.exists() => Ok(None),
            outcome => outcome,
        }
    }

    fn open_or_clear_away(path: &Path) -> Result<Option<Self>, SpoolError> {
        match Self::open(path.to_owned()) {
            Ok(journal) => Ok(Some(journal)),
            Err(SpoolError::NoWholeLine) => {
                if is_named_as_journal(path) && is_older_than(path, FIRST_LINE_TIMEOUT) {
                    remove_if_present(path)?;
                }
                Ok(None)
            }
            Err(SpoolError::NotAJournal(_)) if is_named_as_journal(path) => {
                let path = set_aside(path)?;
                Err(SpoolError::DamagedStart { path })
            }
            Err(error) => Err(error),
        }
    }

    /// Whether sending it with this token would give its run to another team than its own token's.
    pub fn is_of_other_team_than(&self, token: Option<&str>) -> bool {
        let marks = self.team_mark.as_deref().zip(token.and_then(team_mark_of));
        marks.is_some_and(|(written_with, sent_with)| written_with != sent_with)
    }

    /// Whether the process that writes this journal is still running.
    pub fn owner_state(&self) -> OwnerState {
        self.owner.state(&self.path)
    }
}

/// The callback names a journal after its run. Any other file is the user's own, and is left alone.
fn is_named_as_journal(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Uuid::try_parse(&stem).is_ok()
}
