//! Finds since when a failure has been happening, by following it back through the earlier runs of its series.
//!
//! The runs that failed in the same way make a streak. A run that did not reach the task on the failing hosts is not
//! counted, and does not end the streak.

use std::collections::HashSet;

use super::grouping::{FailureGroup, group_failures};
use super::objects::{EarlierRun, Recurrence};
use crate::model::objects::{Run, RunHost};
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{ENDED_STATUSES, Reader, Result, TaskOutline};

const MAX_RUNS_BACK: usize = 100;

/// Fills in the recurrence of each of a run's groups. A group's `hosts` may be narrowed on the way.
pub fn set_recurrences(reader: &mut Reader, run: &Run, groups: &mut [FailureGroup]) -> Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    let earlier_runs = reader.runs_before(run, &ENDED_STATUSES, MAX_RUNS_BACK)?;
    let filter = filter_for_statuses_of(groups);

    // Each failure counts as new until an earlier run turns out to have it.
    for group in groups.iter_mut() {
        group.failure.recurrence = Recurrence {
            is_new: if earlier_runs.is_empty() { None } else { Some(true) },
            failing_since: None,
            failed_run_count: 1,
        };
    }

    // These are the groups whose streaks may reach further back.
    let mut unfinished: Vec<&mut FailureGroup> = groups.iter_mut().collect();
    for (earlier, runs_back) in earlier_runs.iter().zip(1..) {
        let earlier_groups = group_failures(reader, earlier, &filter)?;

        let mut also_failed = Vec::new();
        let mut did_not_fail = Vec::new();
        for group in unfinished {
            if extend_streak(group, earlier, &earlier_groups, runs_back) {
                also_failed.push(group);
            } else {
                did_not_fail.push(group);
            }
        }

        unfinished = also_failed;
        unfinished.extend(keep_unreached(reader, run, earlier, did_not_fail)?);
        if unfinished.is_empty() {
            break;
        }
    }
    Ok(())
}

fn filter_for_statuses_of(groups: &[FailureGroup]) -> Filter {
    let statuses: HashSet<_> = groups.iter().map(|group| group.failure.status).collect();
    Filter {
        status: statuses.into_iter().collect(),
        ..Filter::default()
    }
}

/// Adds `earlier` to the group's streak if it failed in the same way, and returns whether it did.
/// `runs_back` is 1 for the run just before the group's own.
fn extend_streak(group: &mut FailureGroup, earlier: &Run, earlier_groups: &[FailureGroup], runs_back: u32) -> bool {
    let mut has_same_failure = false;
    let mut common_hosts = HashSet::new();
    for earlier_group in earlier_groups {
        if earlier_group.is_same_failure_as(group) {
            has_same_failure = true;
            common_hosts.extend(earlier_group.hosts.intersection(&group.hosts).cloned());
        }
    }
    if !has_same_failure {
        return false;
    }

    if common_hosts.is_empty() {
        // The same failure on other hosts counts only if every run since then had it too.
        let has_gap = group.failure.recurrence.failed_run_count < runs_back;
        if has_gap {
            return false;
        }
    } else {
        // A failure that has spread is followed back on the hosts that had it first.
        group.hosts = common_hosts;
    }

    let recurrence = &mut group.failure.recurrence;
    recurrence.is_new = Some(false);
    recurrence.failed_run_count += 1;
    recurrence.failing_since = Some(EarlierRun {
        id: earlier.id,
        uuid: earlier.uuid.to_string(),
        started_at: earlier.started_at,
    });
    true
}

/// Keeps those groups of `run` whose task `earlier` did not reach on any of the group's hosts.
/// For the other groups, `earlier` is evidence that the failure was not there yet.
fn keep_unreached<'a>(
    reader: &mut Reader,
    run: &Run,
    earlier: &Run,
    mut groups: Vec<&'a mut FailureGroup>,
) -> Result<Vec<&'a mut FailureGroup>> {
    if groups.is_empty() {
        return Ok(groups);
    }
    let hosts = reader
        .hosts_of_run(earlier.reference(), &Filter::default(), &Paging::ALL)?
        .items;

    // A host that got through the whole playbook did not have the failure, even if the task did not exist yet.
    let ran_whole_playbook = earlier.status.has_finished() && earlier.metadata.covers_tasks_of(&run.metadata);
    if ran_whole_playbook {
        let passed: Vec<&RunHost> = hosts.iter().filter(|host| !host.status.is_failure()).collect();
        groups.retain(|group| !passed.iter().any(|host| group.hosts.contains(&host.name)));
    }

    // The results are read only if they can matter.
    let has_common_host = |group: &FailureGroup| hosts.iter().any(|host| group.hosts.contains(&host.name));
    if groups.iter().any(|group| has_common_host(group)) {
        remove_groups_whose_task_ran(reader, earlier, &mut groups)?;
    }
    Ok(groups)
}

/// Removes each group whose task ran in `earlier` on one of the group's hosts. An unreachable host did not run it.
fn remove_groups_whose_task_ran(reader: &mut Reader, earlier: &Run, groups: &mut Vec<&mut FailureGroup>) -> Result<()> {
    let outline = reader.outline(earlier.reference())?;
    let task_numbers: Vec<u32> = outline
        .tasks
        .iter()
        .filter(|task| groups.iter().any(|group| is_task_of(group, task)))
        .map(|task| task.number)
        .collect();

    for result in reader.result_outlines(earlier.reference(), &task_numbers)? {
        if result.is_unreachable {
            continue;
        }
        let task = &outline.tasks[result.task_index];
        let host = &outline.hosts[result.host_index].name;
        groups.retain(|group| !(is_task_of(group, task) && group.hosts.contains(host)));
    }
    Ok(())
}

fn is_task_of(group: &FailureGroup, task: &TaskOutline) -> bool {
    let name = &group.failure.name;
    name.task == task.kind.name && name.play.as_deref() == task.play.as_deref()
}
