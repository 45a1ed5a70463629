//! Finds tasks that report a change on the same host run after run. Such a task is not idempotent, or something
//! undoes its work.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Insight;
use super::finding::{Finding, MAX_HOSTS_IN_EVIDENCE};
use super::series::Series;
use super::timelines::{TaskTimelines, Timeline, candidate_tasks, read_timelines};
use crate::model::id::RunId;
use crate::model::status::Status;
use crate::phrasing::some_of;
use crate::report::TaskName;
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
    fn find(reader: &mut Reader, series: &Series) -> Result<Vec<Self>> {
        let names = candidate_tasks(series, MIN_STREAK, may_drift);
        let tasks = read_timelines(reader, series, &names)?;
        Ok(tasks.iter().filter_map(|task| detect_drift(series, task)).collect())
    }

    fn severity(&self) -> i64 {
        (self.streak * self.hosts.len()) as i64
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

    let finding = Finding {
        series: series.name.clone(),
        name: TaskName::from(timelines.task),
        evidence: describe(shortest_length, longest_length, &hosts),
        runs: longest_streak,
        history: timelines.count_hosts_by_run(series, |outcome| outcome.status == Status::Changed),
    };
    Some(Drift {
        finding,
        streak: longest_length,
        hosts,
    })
}

/// The latest runs in a row in which the task changed the host, newest first.
/// A run that says nothing about the task on that host is not counted, and does not end the streak.
fn current_streak(series: &Series, timeline: &Timeline) -> Vec<RunId> {
    let mut streak = Vec::new();
    for (aligned, outcome) in series.runs.iter().zip(timeline).rev() {
        let Some(outcome) = outcome else {
            continue;
        };
        if outcome.status != Status::Changed {
            break;
        }
        streak.push(aligned.run.id);
    }
    streak
}

fn describe(shortest_streak: usize, longest_streak: usize, hosts: &[String]) -> String {
    let run_count = if shortest_streak < longest_streak {
        format!("{shortest_streak} to {longest_streak}")
    } else {
        shortest_streak.to_string()
    };
    let hosts = some_of(hosts, hosts.len(), MAX_HOSTS_IN_EVIDENCE);
    format!("changed in each of its last {run_count} runs on {hosts}")
}
