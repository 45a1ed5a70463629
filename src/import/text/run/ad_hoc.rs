//! Follows the hosts of an ad-hoc command, whose output has no banners to separate one command from the next.

use std::collections::HashSet;

use crate::import::text::entry::ResultLine;
use crate::model::status::Status;

pub struct AdHoc {
    /// The module, if the command line is in the log.
    pub module: Option<String>,
    /// The hosts that have a result in the current task.
    hosts: HashSet<String>,
    /// The host whose result the `oneline` callback is about to print a second time.
    host_to_be_repeated: Option<String>,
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
        }
    }

    /// Whether `result` can be from the same command as the earlier ones. A command has one result for each host.
    pub fn can_include(&self, result: &ResultLine) -> bool {
        !self.hosts.contains(&result.host) || self.is_repetition(result)
    }

    pub fn note_result(&mut self, result: &ResultLine) -> AdHocResult {
        let is_repetition = self.is_repetition(result);
        self.host_to_be_repeated = result.will_be_repeated.then(|| result.host.clone());
        if is_repetition {
            return AdHocResult::Repetition;
        }

        let is_new_host = self.hosts.insert(result.host.clone());
        if is_new_host {
            return AdHocResult::FirstOfHost;
        }
        self.hosts = HashSet::from([result.host.clone()]);
        AdHocResult::StartsNextTask
    }

    fn is_repetition(&self, result: &ResultLine) -> bool {
        self.host_to_be_repeated.as_ref() == Some(&result.host)
            && result.status == Status::Failed
            && !result.will_be_repeated
    }
}
