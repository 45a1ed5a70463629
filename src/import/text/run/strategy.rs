//! Collects evidence on whether a play uses the free strategy, under which each host goes through the tasks at its own
//! pace. Nothing in a log names the strategy.
//!
//! Under that strategy Ansible prints a task's banner again whenever another task has printed in between. Each banner
//! gets a task number of its own here, so one loop of one host may be spread over several numbers.

use foldhash::{HashMap, HashSet, HashSetExt};

use super::task::OpenTask;
use crate::model::fingerprint::line_digest;

const MAX_REMEMBERED_NAMES: usize = 10_000;
const MAX_LABELS_PER_NAME: usize = 1000;
/// Tasks are numbered from 1, so this comes before any of them.
const NO_TASK: u32 = 0;

#[derive(Default)]
pub struct StrategyEvidence {
    banners_by_name: HashMap<String, NameHistory>,
    last_task_by_host: HashMap<String, u32>,
    /// The last task that had a result printed under its banner.
    latest_active_task: u32,
    /// The task before `latest_active_task` that had one.
    previous_active_task: u32,
    is_free: bool,
}

/// What is remembered of the banners that have one name.
struct NameHistory {
    first_task: u32,
    /// The digests of the labels that their items had.
    labels: HashSet<u64>,
}

impl StrategyEvidence {
    /// Whether the hosts have been seen to be at different tasks.
    pub fn is_free(&self) -> bool {
        self.is_free
    }

    pub fn is_last_task_of(&self, host: &str, task: u32) -> bool {
        self.last_task_by_host.get(host) == Some(&task)
    }

    /// Whether some task between these two printed results. `current` must be the task of the last result noted.
    pub fn has_results_between(&self, earlier: u32, current: u32) -> bool {
        earlier < self.previous_active_task && self.previous_active_task < current
    }

    /// Notes that a result or an item of `host` was printed under the banner of `task`.
    pub fn note_result(&mut self, host: &str, task: &OpenTask) {
        let previous_task_of_host = self.replace_last_task(host, task.number);
        if self.latest_active_task != task.number {
            self.previous_active_task = self.latest_active_task;
            self.latest_active_task = task.number;
        }

        let Some(name) = &task.name else { return };
        let first_task = self.first_task_named(name, task.number);
        // If a host only now arrives at a task that other hosts have already left behind, they do not move in step.
        let is_first_arrival = previous_task_of_host < first_task;
        if is_first_arrival && self.has_results_between(first_task, task.number) {
            self.is_free = true;
        }
    }

    /// Notes the label of an item whose result has been noted. Returns whether a banner of this name had it before.
    pub fn note_label(&mut self, label: &str, task: &OpenTask) -> bool {
        let Some(name) = &task.name else { return false };
        let Some(history) = self.banners_by_name.get_mut(name) else {
            return false;
        };
        if is_censored_label(label) {
            return false;
        }

        let digest = line_digest(label);
        let is_known = history.labels.contains(&digest);
        if history.labels.len() < MAX_LABELS_PER_NAME {
            history.labels.insert(digest);
        }
        is_known
    }

    /// Returns the task that was the host's last until now.
    fn replace_last_task(&mut self, host: &str, task: u32) -> u32 {
        // Looking the host up first saves copying its name for every line.
        if let Some(last_task) = self.last_task_by_host.get_mut(host) {
            return std::mem::replace(last_task, task);
        }
        self.last_task_by_host.insert(host.to_owned(), task);
        NO_TASK
    }

    /// The first task that had this name, which is `current_task` if the name is new.
    fn first_task_named(&mut self, name: &str, current_task: u32) -> u32 {
        if let Some(history) = self.banners_by_name.get(name) {
            return history.first_task;
        }
        if self.banners_by_name.len() == MAX_REMEMBERED_NAMES {
            self.banners_by_name.clear();
        }
        let history = NameHistory {
            first_task: current_task,
            labels: HashSet::new(),
        };
        self.banners_by_name.insert(name.to_owned(), history);
        current_task
    }
}

/// Whether this is what `no_log` leaves of a label. Different items then look the same.
pub fn is_censored_label(label: &str) -> bool {
    label == "None" || label.starts_with("(censored")
}
