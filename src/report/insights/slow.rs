//! Finds the tasks that take most of a series' time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Insight;
use super::finding::{Finding, Point};
use super::series::Series;
use crate::phrasing::{duration, plural};
use crate::report::TaskName;
use crate::report::alignment::Step;
use crate::store::{Reader, Result, TaskOutline};

/// A task is listed if its 95th percentile is this long, or if it has this share of its series' time.
const MIN_P95_MS: i64 = 1000;
const MIN_SHARE: f64 = 0.25;

const MIN_RUNS_FOR_TREND: usize = 4;
/// A trend between these two is called steady.
const QUICKER_TREND: f64 = 0.8;
const SLOWER_TREND: f64 = 1.2;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Slow {
    #[serde(flatten)]
    pub finding: Finding,
    pub total_ms: i64,
    pub median_ms: i64,
    pub p95_ms: i64,
    /// The task's part of the time that all the series' tasks took, from 0 to 1.
    pub share: f64,
    /// The median of the later half of the runs, divided by that of the earlier half. Null with fewer than four runs.
    pub trend: Option<f64>,
}

/// How long one task took in each run that ran it.
struct TaskTimes<'a> {
    /// The task as the latest run had it.
    task: &'a TaskOutline,
    /// The milliseconds in each run, oldest first. There is at least one point.
    history: Vec<Point>,
}

impl Insight for Slow {
    fn find(_reader: &mut Reader, series: &Series) -> Result<Vec<Self>> {
        let times_by_step = times_by_step(series);
        let series_ms = times_by_step.values().map(|times| total(&times.history)).sum();

        let mut found = Vec::new();
        for (step, times) in times_by_step {
            if !series.includes_task(step.name) {
                continue;
            }
            let slow = measure(series, times, series_ms);

            // A task that the user selected is listed however quick it is.
            if series.has_task_filter() || slow.p95_ms >= MIN_P95_MS || slow.share >= MIN_SHARE {
                found.push(slow);
            }
        }
        Ok(found)
    }

    fn severity(&self) -> i64 {
        self.total_ms
    }
}

fn times_by_step(series: &Series) -> BTreeMap<Step, TaskTimes<'_>> {
    let mut by_step = BTreeMap::new();
    for aligned in series.runs.iter().filter(|run| series.includes_run(run)) {
        for timed in aligned.timed_tasks() {
            let times = by_step.entry(timed.step).or_insert(TaskTimes {
                task: timed.task,
                history: Vec::new(),
            });
            times.add(timed.task, timed.duration_ms);
        }
    }
    by_step
}

impl<'a> TaskTimes<'a> {
    /// Records one execution of the task. Under `serial` a run has one for each batch, and their times are added up.
    fn add(&mut self, task: &'a TaskOutline, duration_ms: i64) {
        self.task = task;
        if let Some(point) = self.history.last_mut()
            && point.run_id == task.run_id
        {
            point.value += duration_ms;
        } else {
            self.history.push(Point {
                run_id: task.run_id,
                value: duration_ms,
            });
        }
    }
}

/// Computes a task's statistics. `series_ms` is the time that all the series' tasks took together.
fn measure(series: &Series, times: TaskTimes, series_ms: i64) -> Slow {
    let history = times.history;
    let total_ms = total(&history);
    let median_ms = median(&history);
    let p95_ms = percentile_95(&history);
    let trend = trend(&history);

    let mut evidence = format!(
        "{} in {}: median {}, p95 {}",
        duration(total_ms),
        plural(history.len(), "run"),
        duration(median_ms),
        duration(p95_ms),
    );
    if let Some(trend) = trend {
        evidence.push_str(", ");
        evidence.push_str(&describe_trend(trend));
    }

    let finding = Finding {
        series: series.name.clone(),
        name: TaskName::from(times.task),
        evidence,
        runs: history.iter().rev().map(|point| point.run_id).collect(),
        history,
    };
    Slow {
        finding,
        total_ms,
        median_ms,
        p95_ms,
        share: rounded_ratio(total_ms, series_ms),
        trend,
    }
}

/// How many times as long the later half of the runs took as the earlier half, by their medians.
fn trend(history: &[Point]) -> Option<f64> {
    if history.len() < MIN_RUNS_FOR_TREND {
        return None;
    }
    let (earlier, later) = history.split_at(history.len() / 2);
    Some(rounded_ratio(median(later), median(earlier)))
}

fn describe_trend(trend: f64) -> String {
    if trend >= SLOWER_TREND {
        format!("{trend:.1} times as slow lately")
    } else if trend <= QUICKER_TREND {
        let percent_saved = (1.0 - trend) * 100.0;
        format!("{percent_saved:.0}% quicker lately")
    } else {
        "steady".to_owned()
    }
}

fn total(points: &[Point]) -> i64 {
    points.iter().map(|point| point.value).sum()
}

fn median(points: &[Point]) -> i64 {
    let values = sorted_values(points);
    let lower_middle = values[(values.len() - 1) / 2];
    let upper_middle = values[values.len() / 2];
    (lower_middle + upper_middle) / 2
}

/// The smallest value that at least 95% of the points do not exceed.
fn percentile_95(points: &[Point]) -> i64 {
    let values = sorted_values(points);
    let rank = (values.len() * 95).div_ceil(100);
    values[rank - 1]
}

fn sorted_values(points: &[Point]) -> Vec<i64> {
    let mut values: Vec<i64> = points.iter().map(|point| point.value).collect();
    values.sort_unstable();
    values
}

/// `part / whole`, to two decimal places. A `whole` of zero counts as one.
fn rounded_ratio(part: i64, whole: i64) -> f64 {
    let ratio = part as f64 / whole.max(1) as f64;
    (ratio * 100.0).round() / 100.0
}
