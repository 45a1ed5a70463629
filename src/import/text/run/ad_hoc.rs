//! Follows the hosts of an ad-hoc command, whose output has no banners to separate one command from the next.
//!
//! A playbook under the `minimal` or `oneline` callback prints the same lines, and no recap. Its tasks must not pass for
//! commands that each succeeded.

use std::collections::{BTreeSet, HashSet};

use crate::import::text::entry::ResultLine;
use crate::model::status::Status;

pub struct AdHoc {
    /// The module, if the command line is in the log.
    pub module: Option<String>,
    /// The hosts that have a result in the current task.
    hosts: HashSet<String>,
    /// The host whose result the `oneline` callback is about to print a second time.
    host_to_be_repeated: Option<String>,
    /// The output is known to be a playbook's, so a host's second result is its next task.
    pub is_playbook: bool,
    first_success: Option<ResultShape>,
    /// The hosts whose latest result went wrong.
    stopped_hosts: HashSet<String>,
}

/// What stays the same when one command is run again.
struct ResultShape {
    status: Status,
    keys: BTreeSet<String>,
}

impl ResultShape {
    fn of(result: &ResultLine) -> Self {
        let fields = result.payload.fields().unwrap_or_default();
        // Only a host's first task tells which Python was found.
        let is_lasting =
            |key: &&String| *key != "ansible_facts" || result.payload.text().contains("\"ansible_system\"");
        Self {
            status: result.status,
            keys: fields.keys().filter(is_lasting).cloned().collect(),
        }
    }

    fn is_from_other_module(&self, other: &Self) -> bool {
        let differs_in = |key: &str| self.keys.contains(key) != other.keys.contains(key);
        match other.status {
            Status::Unreachable => false,
            Status::Failed => differs_in("ansible_facts"),
            status if status == self.status => self.keys != other.keys,
            _ => other.keys.is_empty() || differs_in("ansible_facts") || differs_in("changed"),
        }
    }
}

/// How a result relates to the earlier ones of its ad-hoc run.
pub enum AdHocResult {
    FirstOfHost,
    /// The previous result again, this time with its JSON.
    Repetition,
    /// The host already has a result, so another task has begun.
    StartsNextTask,
}

impl AdHoc {
    pub fn new(module: Option<String>) -> Self {
        Self {
            module,
            hosts: HashSet::new(),
            host_to_be_repeated: None,
            is_playbook: false,
            first_success: None,
            stopped_hosts: HashSet::new(),
        }
    }

    /// Whether `result` can be from the same command as the earlier ones. An ad-hoc command has one result for each
    /// host, and looks the same when it is run again.
    pub fn can_include(&self, result: &ResultLine) -> bool {
        if self.is_playbook || !self.hosts.contains(&result.host) || self.is_repetition(result) {
            return true;
        }
        let first_success = self.first_success.as_ref();
        first_success.is_some_and(|first| first.is_from_other_module(&ResultShape::of(result)))
    }

    pub fn has_result_of(&self, host: &str) -> bool {
        self.hosts.contains(host)
    }

    /// Whether the results show how the command ended. A playbook that has not failed may have been cut off anywhere.
    pub fn shows_ending(&self) -> bool {
        !self.is_playbook || !self.stopped_hosts.is_empty()
    }

    pub fn note_result(&mut self, result: &ResultLine) -> AdHocResult {
        let is_repetition = self.is_repetition(result);
        self.host_to_be_repeated = result.will_be_repeated.then(|| result.host.clone());
        if is_repetition {
            return AdHocResult::Repetition;
        }

        if result.status.went_wrong() {
            self.stopped_hosts.insert(result.host.clone());
        } else {
            self.stopped_hosts.remove(&result.host);
            self.first_success.get_or_insert_with(|| ResultShape::of(result));
        }

        let is_new_host = self.hosts.insert(result.host.clone());
        if is_new_host {
            return AdHocResult::FirstOfHost;
        }
        self.hosts = HashSet::from([result.host.clone()]);
        self.is_playbook = true;
        AdHocResult::StartsNextTask
    }

    fn is_repetition(&self, result: &ResultLine) -> bool {
        self.host_to_be_repeated.as_ref() == Some(&result.host)
            && result.status == Status::Failed
            && !result.will_be_repeated
    }
}
