//! Tells whether the Ansible process that writes a journal is still running. The callback has the same rules.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde::Deserialize;

use super::folder::is_older_than;

/// The places of two fields in `/proc/PID/stat`, counted from the one after the command's name.
const STATE_FIELD: usize = 0;
const START_TIME_FIELD: usize = 19;
/// The state of a process that has exited, but that its parent has not yet waited for.
const ZOMBIE_STATE: &str = "Z";
/// An owner of which nothing can be known is taken for dead when it has written nothing for this long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Deserialize)]
pub struct Owner {
    machine: String,
    /// Its pid namespace. Containers can share a host name and a spool, but not their process ids.
    namespace: Option<PathBuf>,
    pid: u32,
    /// When it started, in clock ticks, if the system has `/proc`. A later process with the same pid differs in this.
    started: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OwnerState {
    Alive,
    Dead,
    /// The owner is on another machine or in another container, or the signs disagree.
    Unknown,
}

impl Owner {
    pub fn state(&self, journal_path: &Path) -> OwnerState {
        match self.observed_state(journal_path) {
            OwnerState::Unknown if is_older_than(journal_path, SILENCE_TIMEOUT) => OwnerState::Dead,
            state => state,
        }
    }

    fn observed_state(&self, journal_path: &Path) -> OwnerState {
        let is_same_machine = gethostname::gethostname() == self.machine.as_str();
        let is_same_namespace = fs::read_link("/proc/self/ns/pid").ok() == self.namespace;
        if !is_same_machine || !is_same_namespace {
            return OwnerState::Unknown;
        }
        if self.started.is_none() {
            return self.state_by_pid_and_lock(journal_path);
        }

        if start_time_of_process(self.pid) == self.started {
            OwnerState::Alive
        } else {
            OwnerState::Dead
        }
    }

    /// Without `/proc`, an owner holds a lock on its journal. Neither sign is enough alone. A pid is used again, a
    /// forked worker keeps the lock, and an older callback or a network file system may have taken none.
    fn state_by_pid_and_lock(&self, journal_path: &Path) -> OwnerState {
        match (is_pid_in_use(self.pid), is_locked(journal_path)) {
            (true, true) => OwnerState::Alive,
            (false, false) => OwnerState::Dead,
            _ => OwnerState::Unknown,
        }
    }
}

fn is_pid_in_use(pid: u32) -> bool {
    // With no signal, this only asks whether the process exists.
    i32::try_from(pid).is_ok_and(|pid| kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH))
}

fn is_locked(path: &Path) -> bool {
    // The lock that is tried is a shared one, so that two senders do not take each other for the owner.
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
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
