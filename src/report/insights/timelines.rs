//! Reads how a task turned out on each host in each run of a series. Drift and flakiness are judged from this.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::finding::Point;
use super::series::Series;
use crate::model::objects::Run;
use crate::model::status::{RecapCheck, Status};
use crate::report::alignment::{NameId, Step};
use crate::store::{Reader, Result, ResultOutline, TaskOutline};

/// How a task turned out on one host in one run.
#[derive(Clone, Copy)]
pub struct TaskOutcome {
    pub status: Status,
    pub was_retried: bool,
    pub is_in_check_mode: bool,
}

/// One task on one host. There is an entry for each of the series' runs, oldest first.
/// An entry is `None` where the run says nothing about the task on that host.
pub type Timeline = Vec<Option<TaskOutcome>>;

/// The timelines of one task, on all of its hosts.
pub struct TaskTimelines<'a> {
    /// The task as the latest run had it.
    pub task: &'a TaskOutline,
    pub by_host: BTreeMap<&'a str, Timeline>,
}

/// The names of the tasks that meet `is_candidate` in at least `min_runs` runs.
/// This needs only the tasks' counters, and saves reading the results of all the other tasks.
pub fn candidate_tasks(series: &Series, min_runs: usize, is_candidate: fn(&TaskOutline) -> bool) -> HashSet<NameId> {
    let mut run_counts = series.count_runs_by_task(is_candidate);
    run_counts.retain(|_, run_count| *run_count >= min_runs);
    run_counts.into_keys().collect()
}

/// Reads the timelines of the tasks that have one of these names.
pub fn read_timelines<'a>(
    reader: &mut Reader,
    series: &'a Series,
    names: &HashSet<NameId>,
) -> Result<Vec<TaskTimelines<'a>>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let implied_by_host = implied_timelines(series);
    let mut by_step: BTreeMap<Step, TaskTimelines> = BTreeMap::new();

    for (run_index, aligned) in series.runs.iter().enumerate() {
        for result in aligned.results(reader, |name| names.contains(&name))? {
            let host = aligned.host_name_of(&result);
            if !series.includes_host(host) {
                continue;
            }

            let task = aligned.task_of(&result);
            let timelines = by_step.entry(result.key.step).or_insert(TaskTimelines {
                task,
                by_host: BTreeMap::new(),
            });
            timelines.task = task;

            // A timeline starts with what each run implies, and a real result then replaces that.
            let implied_timeline = || implied_by_host[host].clone();
            let timeline = timelines.by_host.entry(host).or_insert_with(implied_timeline);
            timeline[run_index] = outcome_of(task, &result.outline);
        }
    }
    Ok(by_step.into_values().collect())
}

/// A host that could not be reached says nothing about the task.
fn outcome_of(task: &TaskOutline, result: &ResultOutline) -> Option<TaskOutcome> {
    if result.is_unreachable {
        return None;
    }
    Some(TaskOutcome {
        status: result.status,
        was_retried: result.retry_count > 0,
        is_in_check_mode: task.is_in_check_mode,
    })
}

/// For each of the series' hosts, the timeline of a task for which no run has a result.
fn implied_timelines(series: &Series) -> HashMap<&str, Timeline> {
    let mut by_host = HashMap::new();
    for (run_index, aligned) in series.runs.iter().enumerate() {
        let outcome = implied_outcome(&aligned.run);
        for host in &aligned.outline.hosts {
            let timeline = by_host
                .entry(&*host.name)
                .or_insert_with(|| vec![None; series.runs.len()]);
            if !host.status.is_failure() {
                timeline[run_index] = outcome;
            }
        }
    }
    by_host
}

/// On a host that got through the whole playbook, the outcome of any task for which the run has no result.
/// Such a task was skipped, unless the run's log hides results, in which case it is taken to have been ok.
fn implied_outcome(run: &Run) -> Option<TaskOutcome> {
    if run.metadata.is_narrowed() || !run.status.has_finished() {
        return None;
    }

    let hides_results = run.recap_check == RecapCheck::Partial;
    Some(TaskOutcome {
        status: if hides_results { Status::Ok } else { Status::Skipped },
        was_retried: false,
        is_in_check_mode: run.metadata.is_dry_run(),
    })
}

impl TaskTimelines<'_> {
    /// A point for each run that ran the task on some host. Its value counts the hosts whose outcome `is_counted`.
    pub fn count_hosts_by_run(&self, series: &Series, is_counted: impl Fn(TaskOutcome) -> bool) -> Vec<Point> {
        let mut points = Vec::new();
        for (run_index, aligned) in series.runs.iter().enumerate() {
            let outcomes: Vec<TaskOutcome> = self
                .by_host
                .values()
                .filter_map(|timeline| timeline[run_index])
                .filter(|outcome| outcome.status != Status::Skipped)
                .collect();
            if outcomes.is_empty() {
                continue;
            }

            let host_count = outcomes.into_iter().filter(|&outcome| is_counted(outcome)).count();
            points.push(Point {
                run_id: aligned.run.id,
                value: host_count as i64,
            });
        }
        points
    }
}
