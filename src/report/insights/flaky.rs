//! Finds tasks that fail, pass and fail again, or that pass only when they are retried.
//! One outage, however long, does not make a task flaky.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Insight;
use super::coverage::Coverage;
use super::finding::{Finding, MAX_HOSTS_IN_EVIDENCE, Point};
use super::presence::Presence;
use super::series::Series;
use super::timelines::{TaskOutcome, TaskTimelines, Timeline, candidate_tasks, read_timelines};
use crate::model::id::RunId;
use crate::model::status::{Status, Topic};
use crate::phrasing::{plural, some_of};
use crate::store::{Reader, Result, TaskOutline};

/// A failure can come back only if there are two, whereas one retry is enough.
const MIN_FAILED_RUNS: usize = 2;
const MIN_RETRIED_RUNS: usize = 1;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Flaky {
    #[serde(flatten)]
    pub finding: Finding,
    /// In how many runs the task failed on some host. Ignored and rescued failures count too.
    pub failed_run_count: usize,
    /// In how many runs the task passed on some host only after a retry.
    pub retried_run_count: usize,
    pub hosts: Vec<String>,
}

/// Consecutive failures of a task on one host. The runs are given by their indices in the series.
struct Outage {
    first_failed_run: usize,
    /// The run in which the task passed again, if it has.
    recovery_run: Option<usize>,
}

impl Insight for Flaky {
    const TOPIC: Topic = Topic::Flaky;

    fn find(reader: &mut Reader, series: &Series, coverage: &mut Coverage) -> Result<Vec<Self>> {
        Presence::of(series).add_to(coverage);

        let mut names = candidate_tasks(series, MIN_FAILED_RUNS, failed_on_some_host);
        names.extend(candidate_tasks(series, MIN_RETRIED_RUNS, |task| task.retried_count > 0));

        let tasks = read_timelines(reader, series, &names)?;
        Ok(tasks.iter().filter_map(|task| detect_flakiness(series, task)).collect())
    }

    fn severity(&self) -> impl Ord + use<> {
        (self.failed_run_count, self.retried_run_count)
    }
}

fn failed_on_some_host(task: &TaskOutline) -> bool {
    task.counts.failed + task.counts.ignored + task.counts.rescued > 0
}

fn has_failed(outcome: TaskOutcome) -> bool {
    outcome.status.went_wrong()
}

fn passed_after_retry(outcome: TaskOutcome) -> bool {
    outcome.was_retried && !has_failed(outcome)
}

/// Reports the task if a failure of it came back, or if it needed retries.
fn detect_flakiness(series: &Series, timelines: &TaskTimelines) -> Option<Flaky> {
    let failure_came_back = fails_again_after_recovery(timelines);
    let is_flaky = |outcome| (failure_came_back && has_failed(outcome)) || passed_after_retry(outcome);

    let history = timelines.count_hosts_by_run(series, is_flaky);
    let failed_run_count = runs_with_hosts(&timelines.count_hosts_by_run(series, has_failed)).len();
    let retried_run_count = runs_with_hosts(&timelines.count_hosts_by_run(series, passed_after_retry)).len();

    let all_runs = plural(history.len(), "run");
    let mut reasons = Vec::new();
    if failure_came_back {
        reasons.push(format!(
            "failed in {failed_run_count} of {all_runs} and passed in between"
        ));
    }
    if retried_run_count > 0 {
        reasons.push(format!("needed retries in {retried_run_count} of {all_runs}"));
    }
    if reasons.is_empty() {
        return None;
    }

    let hosts = hosts_with_outcome(timelines, is_flaky);
    let host_names = some_of(&hosts, hosts.len(), MAX_HOSTS_IN_EVIDENCE);
    let evidence = format!("{}, on {host_names}", reasons.join("; "));
    Some(Flaky {
        finding: Finding::new(series, timelines.task, evidence, runs_with_hosts(&history), history),
        failed_run_count,
        retried_run_count,
        hosts,
    })
}

/// The runs of a history in which at least one host was counted, newest first.
fn runs_with_hosts(history: &[Point]) -> Vec<RunId> {
    let points = history.iter().rev();
    points
        .filter(|point| point.value > 0)
        .map(|point| point.run_id)
        .collect()
}

/// The hosts that had a matching outcome in at least one run.
fn hosts_with_outcome(timelines: &TaskTimelines, matches: impl Fn(TaskOutcome) -> bool) -> Vec<String> {
    let mut hosts = Vec::new();
    for (&host, timeline) in &timelines.by_host {
        if timeline.iter().flatten().any(|&outcome| matches(outcome)) {
            hosts.push(host.to_owned());
        }
    }
    hosts
}

/// Whether an outage began, on any host, in or after the first run in which some host recovered from one.
fn fails_again_after_recovery(timelines: &TaskTimelines) -> bool {
    let outages: Vec<Outage> = timelines.by_host.values().flat_map(outages_in).collect();
    let Some(first_recovery) = outages.iter().filter_map(|outage| outage.recovery_run).min() else {
        return false;
    };
    outages.iter().any(|outage| outage.first_failed_run >= first_recovery)
}

/// The outages of a task on one host, oldest first. A run that did not run the task neither starts nor ends one.
fn outages_in(timeline: &Timeline) -> Vec<Outage> {
    let mut outages: Vec<Outage> = Vec::new();
    let mut first_run_with_task = None;

    for (run_index, outcome) in timeline.iter().enumerate() {
        let Some(outcome) = outcome.filter(|outcome| outcome.status != Status::Skipped) else {
            continue;
        };
        if first_run_with_task.is_none() {
            first_run_with_task = Some(run_index);
        }

        let ongoing = outages.last_mut().filter(|outage| outage.recovery_run.is_none());
        if let Some(outage) = ongoing {
            if !has_failed(outcome) {
                outage.recovery_run = Some(run_index);
            }
        } else if has_failed(outcome) {
            outages.push(Outage {
                first_failed_run: run_index,
                recovery_run: None,
            });
        }
    }

    // A check such as "is it installed yet?" fails at first on each new host and never again. That is as intended.
    if let [only_outage] = outages.as_slice()
        && Some(only_outage.first_failed_run) == first_run_with_task
    {
        return Vec::new();
    }
    outages
}
