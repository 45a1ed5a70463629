//! Finds tasks that report a change on the same host run after run. Such a task is not idempotent, or something
//! undoes its work. A host that the series has stopped reaching is left out, since nothing shows that it still drifts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Insight;
use super::coverage::Coverage;
use super::finding::{Finding, MAX_HOSTS_IN_EVIDENCE};
use super::presence::Presence;
use super::series::Series;
use super::timelines::{TaskOutcome, TaskTimelines, Timeline, candidate_tasks, read_timelines};
use crate::model::id::RunId;
use crate::model::status::{Status, Topic};
use crate::phrasing::some_of;
use crate::store::{Reader, Result, TaskOutline};

/// Two changes in a row may just be two deploys.
const MIN_STREAK: usize = 3;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Drift {
    #[serde(flatten)]
    pub finding: Finding,
    /// The most changes in a row on one host, counted back from that host's latest run.
    pub streak: usize,
    pub hosts: Vec<String>,
}

impl Insight for Drift {
    const TOPIC: Topic = Topic::Drift;

    fn find(reader: &mut Reader, series: &Series, coverage: &mut Coverage) -> Result<Vec<Self>> {
        let mut presence = Presence::of(series);
        presence.leave_out_absent_hosts(coverage);
        presence.add_to(coverage);
        coverage.has_predicted_changes |=
            !series.is_dry && series.tasks().any(|(_, task)| task.is_in_check_mode && may_drift(task));

        let names = candidate_tasks(series, MIN_STREAK, may_drift);
        let mut tasks = read_timelines(reader, series, &names)?;
        for task in &mut tasks {
            task.by_host.retain(|host, _| presence.includes(host));
        }
        Ok(tasks.iter().filter_map(|task| detect_drift(series, task)).collect())
    }

    fn severity(&self) -> impl Ord + use<> {
        self.streak * self.hosts.len()
    }
}

/// A handler is left out, because it only follows from the task that notified it.
fn may_drift(task: &TaskOutline) -> bool {
    task.counts.changed > 0 && !task.kind.handler
}

/// Reports the task if it has a long enough streak of changes on some host.
fn detect_drift(series: &Series, timelines: &TaskTimelines) -> Option<Drift> {
    let mut hosts = Vec::new();
    let mut streaks = Vec::new();
    for (&host, timeline) in &timelines.by_host {
        let streak = current_streak(series, timeline);
        if streak.len() >= MIN_STREAK {
            hosts.push(host.to_owned());
            streaks.push(streak);
        }
    }

    let shortest_length = streaks.iter().map(Vec::len).min()?;
    let longest_streak = streaks.into_iter().max_by_key(Vec::len)?;
    let longest_length = longest_streak.len();

    let is_predicted = series.is_dry && timelines.task.is_in_check_mode;
    let evidence = describe(is_predicted, shortest_length, longest_length, &hosts);
    let history = timelines.count_hosts_by_run(series, |outcome| {
        outcome.status == Status::Changed && is_evidence(series, outcome)
    });
    Some(Drift {
        finding: Finding::new(series, timelines.task, evidence, longest_streak, history),
        streak: longest_length,
        hosts,
    })
}

/// The latest runs in a row in which the task changed the host, newest first.
/// A run that says nothing about the task on that host is not counted, and does not end the streak.
fn current_streak(series: &Series, timeline: &Timeline) -> Vec<RunId> {
    let mut streak = Vec::new();
    for (aligned, outcome) in series.runs.iter().zip(timeline).rev() {
        let Some(outcome) = outcome.filter(|&outcome| is_evidence(series, outcome)) else {
            continue;
        };
        if outcome.status != Status::Changed {
            break;
        }
        streak.push(aligned.run.id);
    }
    streak
}

/// In a series of real runs, a task in check mode does nothing to the host, whatever it reports.
fn is_evidence(series: &Series, outcome: TaskOutcome) -> bool {
    series.is_dry || !outcome.is_in_check_mode
}

fn describe(is_predicted: bool, shortest_streak: usize, longest_streak: usize, hosts: &[String]) -> String {
    let run_count = if shortest_streak < longest_streak {
        format!("{shortest_streak} to {longest_streak}")
    } else {
        shortest_streak.to_string()
    };
    let hosts = some_of(hosts, hosts.len(), MAX_HOSTS_IN_EVIDENCE);
    let verb = if is_predicted { "would have changed" } else { "changed" };
    format!("{verb} in each of its last {run_count} runs on {hosts}")
}
