//! Finds the tasks that have got slower, and those that take most of a series' time.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Insight;
use super::coverage::Coverage;
use super::durations::{Statistics, TaskDurations};
use super::finding::{Finding, Point};
use super::pace::{DurationShift, Pace, Tendency, rounded_ratio};
use super::series::Series;
use crate::model::id::RunId;
use crate::model::status::Topic;
use crate::phrasing::{duration, plural};
use crate::store::{Reader, Result};

/// A task is listed if its 95th percentile is this long, or if it has this share of its series' time.
const MIN_P95_MS: i64 = 1000;
const MIN_SHARE: f64 = 0.25;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Slow {
    #[serde(flatten)]
    pub finding: Finding,
    pub total_ms: i64,
    pub median_ms: i64,
    pub p95_ms: i64,
    /// The task's part of the time that all the series' tasks took, from 0 to 1.
    pub share: f64,
    /// How many times as long the task takes as it did, by the medians after and before its `shift`. Without a shift it
    /// compares the later half of the runs with the earlier. Null if `pace` is `unknown`.
    pub trend: Option<f64>,
    pub pace: Pace,
    /// Null unless `pace` is `slower` or `quicker`.
    pub shift: Option<DurationShift>,
}

impl Insight for Slow {
    const TOPIC: Topic = Topic::Slow;

    fn find(_reader: &mut Reader, series: &Series, coverage: &mut Coverage) -> Result<Vec<Self>> {
        let tasks = TaskDurations::of_series(series);
        note_coverage(series, &tasks, coverage);

        let all_times = tasks.iter().flat_map(|task| &task.times);
        let series_ms = all_times.map(|time| time.duration_ms).sum();
        let selected = tasks.iter().filter(|task| task.is_selected);
        Ok(selected
            .filter_map(|task| detect_slowness(series, task, series_ms))
            .collect())
    }

    /// The tasks that got slower come first, by the time that each run loses.
    fn severity(&self) -> impl Ord + use<> {
        let lost_ms = self.shift.as_ref().map_or(0, DurationShift::lost_ms);
        (lost_ms, self.total_ms)
    }
}

fn note_coverage(series: &Series, tasks: &[TaskDurations], coverage: &mut Coverage) {
    let selected = tasks.iter().filter(|task| task.is_selected);
    let most_runs_of_a_task = selected.map(|task| task.times.len()).max();
    coverage.add_series(series, most_runs_of_a_task.unwrap_or(0));

    let timed_runs: HashSet<RunId> = tasks.iter().flat_map(TaskDurations::run_ids).collect();
    coverage.untimed_run_count += series.runs.len() - timed_runs.len();
}

/// `series_ms` is the time that all the series' tasks took together.
fn detect_slowness(series: &Series, durations: &TaskDurations, series_ms: i64) -> Option<Slow> {
    let statistics = durations.statistics();
    let share = rounded_ratio(statistics.total_ms, series_ms);
    // A task that the user selected is listed however quick it is.
    let is_slow = series.has_task_filter() || statistics.p95_ms >= MIN_P95_MS || share >= MIN_SHARE;
    if !is_slow && statistics.longest_ms < MIN_P95_MS {
        return None;
    }
    // Among many runs, two slow ones are too few to move the 95th percentile.
    let tendency = durations.tendency();
    if !is_slow && tendency.pace != Pace::Slower {
        return None;
    }

    let points = durations.times.iter().map(|time| Point {
        run_id: time.run.id,
        value: time.duration_ms,
    });
    let evidence = describe(&statistics, &tendency, durations.times.len());
    let runs = durations.run_ids().rev().collect();
    Some(Slow {
        finding: Finding::new(series, durations.task, evidence, runs, points.collect()),
        total_ms: statistics.total_ms,
        median_ms: statistics.median_ms,
        p95_ms: statistics.p95_ms,
        share,
        trend: tendency.ratio,
        pace: tendency.pace,
        shift: tendency.shift,
    })
}

fn describe(statistics: &Statistics, tendency: &Tendency, run_count: usize) -> String {
    let figures = format!(
        "{} in {}: median {}, p95 {}",
        duration(statistics.total_ms),
        plural(run_count, "run"),
        duration(statistics.median_ms),
        duration(statistics.p95_ms),
    );
    if tendency.pace == Pace::Slower {
        format!("{}; {figures}", tendency.description)
    } else {
        format!("{figures}, {}", tendency.description)
    }
}
