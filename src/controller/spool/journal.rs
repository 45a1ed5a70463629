//! What a journal's first line says: its run, the daemon that it is for, and the process that writes it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::error::SpoolError;
use super::folder::{modified_at, remove_if_present, set_aside};
use crate::model::limits::MAX_EVENT_BYTES;

/// The places of two fields in `/proc/PID/stat`, counted from the one after the command's name.
const STATE_FIELD: usize = 0;
const START_TIME_FIELD: usize = 19;
/// The state of a process that has exited, but that its parent has not yet waited for.
const ZOMBIE_STATE: &str = "Z";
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
    owner: Owner,
}

/// The Ansible process that writes a journal.
#[derive(Deserialize)]
struct Owner {
    machine: String,
    /// Its pid namespace. Containers can share a host name and a spool, but not their process ids.
    namespace: Option<PathBuf>,
    pid: u32,
    /// When it started, in clock ticks, if the system tells. A later process with the same pid differs in this.
    started: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OwnerState {
    Alive,
    Dead,
    /// The owner is on another machine or in another container, or the system has no `/proc`.
    Unknown,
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
                if is_named_as_journal(path) && is_abandoned(path) {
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

    /// Whether the process that writes this journal is still running.
    pub fn owner_state(&self) -> OwnerState {
        let owner = &self.owner;
        let is_same_machine = gethostname::gethostname() == owner.machine.as_str();
        let is_same_namespace = fs::read_link("/proc/self/ns/pid").ok() == owner.namespace;
        if !is_same_machine || !is_same_namespace || owner.started.is_none() {
            return OwnerState::Unknown;
        }

        if start_time_of_process(owner.pid) == owner.started {
            OwnerState::Alive
        } else {
            OwnerState::Dead
        }
    }
}

/// The callback names a journal after its run. Any other file is the user's own, and is left alone.
fn is_named_as_journal(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Uuid::try_parse(&stem).is_ok()
}

fn is_abandoned(path: &Path) -> bool {
    let age = modified_at(path).and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age > FIRST_LINE_TIMEOUT)
}

/// When the process with this pid started, in clock ticks. Returns `None` if no such process is running.
fn start_time_of_process(pid: u32) -> Option<String> {
    // The file reads like `42 (ansible-playboo) S 1 …`, and the name may itself hold spaces and parentheses.
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (_pid_and_name, after_name) = stat.rsplit_once(')')?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();

    if *fields.get(STATE_FIELD)? == ZOMBIE_STATE {
        return None;
    }
    fields.get(START_TIME_FIELD).map(|ticks| ticks.to_string())
}
