//! Finds the tasks and hosts that one run has and the other lacks.
//!
//! A missing result does not always mean that the playbook or the inventory changed. The other run may have failed or
//! stopped before it got there, or its log may not show every result. Such tasks and hosts are not listed.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::compared_run::ComparedRun;
use super::plays::PlayStarts;
use crate::model::status::{RecapCheck, Status};
use crate::report::TaskName;
use crate::report::alignment::{AlignedResult, HostId, NameId, Step};

/// What one run has and the other lacks.
#[derive(Default)]
pub struct Missing {
    pub tasks: Vec<TaskName>,
    pub hosts: Vec<String>,
    /// How many results the other run lacks only because it failed or stopped first.
    pub not_reached_count: usize,
}

/// Finds what `run` has and `other` lacks.
pub fn only_in(run: &ComparedRun, other: &ComparedRun) -> Missing {
    let mut unmatched = Vec::new();
    let mut shared_steps = HashSet::new();
    for result in &run.results {
        if other.counterpart_of(result).is_some() {
            shared_steps.insert(result.key.step);
        } else {
            unmatched.push(result);
        }
    }

    let coverage = Coverage::new(run, other);
    let mut missing = Missing::default();
    let mut missing_hosts = HashSet::new();
    for result in first_result_of_each_host(&unmatched) {
        if coverage.lacks_host(result) {
            missing_hosts.insert(result.key.host);
            missing.hosts.push(run.aligned.host_name_of(result).to_owned());
        }
    }

    let mut listed_steps: HashSet<Step> = HashSet::new();
    for result in unmatched {
        let task = run.aligned.task_of(result);
        let step = result.key.step;
        let is_host_missing = missing_hosts.contains(&result.key.host);

        // A handler runs only when it is notified, so its absence says nothing about the playbook.
        if task.kind.handler {
            continue;
        }
        if coverage.did_not_reach(result) {
            if !is_host_missing {
                missing.not_reached_count += 1;
            }
            continue;
        }

        let ran_on_other_hosts =
            shared_steps.contains(&step) || (is_host_missing && coverage.has_task_named(step.name));
        if !ran_on_other_hosts && !coverage.may_hide(result) && listed_steps.insert(step) {
            missing.tasks.push(TaskName::from(task));
        }
    }
    missing
}

fn first_result_of_each_host<'a>(results: &[&'a AlignedResult]) -> Vec<&'a AlignedResult> {
    let mut seen_hosts = HashSet::new();
    let mut first_results = Vec::new();
    for &result in results {
        if seen_hosts.insert(result.key.host) {
            first_results.push(result);
        }
    }
    first_results
}

/// How much of a run the other run covers. It tells why the other run lacks one of the run's results.
/// Every result number here is the run's own, and never the other run's.
struct Coverage {
    other_names: HashSet<NameId>,
    other_hosts: HashSet<HostId>,
    other_has_halted: bool,
    /// Whether the other run's log shows fewer results than its recap counts.
    other_is_partial: bool,
    /// The number of the last result that both runs have, or 0.
    last_shared: u32,
    /// For each host with results in the other run, the results that a failure there kept it from.
    unreached: HashMap<HostId, Vec<Range<u32>>>,
}

impl Coverage {
    fn new(run: &ComparedRun, other: &ComparedRun) -> Self {
        let last_shared = run
            .results
            .iter()
            .rfind(|result| other.counterpart_of(result).is_some());
        Self {
            other_names: other.aligned.name_ids.iter().copied().collect(),
            other_hosts: other.aligned.host_ids.iter().copied().collect(),
            other_has_halted: other.has_halted(),
            other_is_partial: other.aligned.run.recap_check == RecapCheck::Partial,
            last_shared: last_shared.map_or(0, |result| result.outline.number),
            unreached: unreached_ranges(run, other),
        }
    }

    fn has_task_named(&self, name: NameId) -> bool {
        self.other_names.contains(&name)
    }

    /// Whether the other run really lacks the host that has this result as its first.
    fn lacks_host(&self, first_result: &AlignedResult) -> bool {
        if self.other_hosts.contains(&first_result.key.host) {
            return false;
        }
        // A run that halted never met the hosts of its later plays and batches.
        !self.other_has_halted || first_result.outline.number < self.last_shared
    }

    /// Whether the other run failed or stopped before it got to this result.
    fn did_not_reach(&self, result: &AlignedResult) -> bool {
        let number = result.outline.number;
        match self.unreached.get(&result.key.host) {
            Some(ranges) => ranges.iter().any(|range| range.contains(&number)),
            None => self.other_has_halted && number > self.last_shared,
        }
    }

    /// Whether the other run may have had this result, since Ansible can be set not to print ok and skipped ones.
    fn may_hide(&self, result: &AlignedResult) -> bool {
        self.other_is_partial && matches!(result.outline.status, Status::Ok | Status::Skipped)
    }
}

/// Follows each host through `other`, and finds the ranges of `run`'s result numbers that a failure kept it from.
fn unreached_ranges(run: &ComparedRun, other: &ComparedRun) -> HashMap<HostId, Vec<Range<u32>>> {
    let play_starts = PlayStarts::new(run, other);
    let mut hosts: HashMap<HostId, HostProgress> = HashMap::new();
    for result in &other.results {
        let progress = hosts.entry(result.key.host).or_default();
        progress.enter_play(play_starts.of_task(result.outline.task_index));
        if let Some(counterpart) = run.counterpart_of(result) {
            progress.reach(counterpart.number);
        }
        if result.outline.status == Status::Rescued {
            progress.is_in_rescue = true;
        }
        if result.outline.status.is_failure() {
            progress.miss_the_rest();
        }
    }

    let has_halted = other.has_halted();
    let mut unreached = HashMap::new();
    for (host, mut progress) in hosts {
        if progress.is_in_rescue {
            progress.miss_the_rest();
        }
        if has_halted {
            // The plays before the one that halted ran to their end, so the host missed nothing in those.
            progress.enter_play(play_starts.of_last_play());
            progress.miss_the_rest();
        }
        unreached.insert(host, progress.unreached);
    }
    unreached
}

/// How far one host has come in one run, measured in the result numbers of the run that it is compared with.
#[derive(Default)]
struct HostProgress {
    /// The number of the host's latest result that both runs have, or of the first in its play if that is later.
    position: u32,
    /// Whether a failure has sent the host to a `rescue` section since then, past the rest of its block.
    is_in_rescue: bool,
    unreached: Vec<Range<u32>>,
}

impl HostProgress {
    /// Moves on to the start of a play, unless the host is past it. A host that is in a rescue stays where it failed.
    fn enter_play(&mut self, first_number: u32) {
        if !self.is_in_rescue {
            self.position = self.position.max(first_number);
        }
    }

    /// Moves on to a result that both runs have. If a rescue came first, the host missed what lies in between.
    fn reach(&mut self, number: u32) {
        if self.is_in_rescue {
            self.unreached.push(self.position..number);
            self.is_in_rescue = false;
        }
        self.position = number;
    }

    fn miss_the_rest(&mut self) {
        self.unreached.push(self.position..u32::MAX);
    }
}
