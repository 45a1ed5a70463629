//! The tasks that the time goes to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Finding, Insight, Point, Series};
use crate::phrasing::{duration, plural};
use crate::store::{Reader, Result, TaskOutline};

/// A task is listed if it mostly takes this long, or has this share of its series' time.
const NOTABLE_MS: i64 = 1000;
const NOTABLE_SHARE: f64 = 0.25;
const LEAST_RUNS_FOR_TREND: usize = 4;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Slow {
    #[serde(flatten)]
    pub finding: Finding,
    pub total_ms: i64,
    pub median_ms: i64,
    pub p95_ms: i64,
    /// Its part of the time of all the series' tasks, from 0 to 1.
    pub share: f64,
    /// The median of the later half of the runs over that of the earlier half. Null with fewer than four runs.
    pub trend: Option<f64>,
}

impl Insight for Slow {
    fn find(_: &mut Reader, series: &Series) -> Result<Vec<Self>> {
        let (mut steps, mut series_ms) = (BTreeMap::<_, (&TaskOutline, Vec<Point>)>::new(), 0);
        for run in &series.runs {
            if series
                .hosts
                .as_ref()
                .is_some_and(|hosts| !run.outline.hosts.iter().any(|host| hosts.contains(&host.name)))
            {
                continue;
            }
            for (step, task) in run.steps().into_iter().zip(&run.outline.tasks) {
                let Some(value) = task.duration_ms.filter(|_| task.counts.total() > task.counts.skipped) else {
                    continue;
                };
                series_ms += value;
                let (latest, history) = steps.entry(step).or_insert((task, Vec::new()));
                *latest = task;
                match history.last_mut().filter(|point| point.run_id == task.run_id) {
                    Some(earlier_batches) => earlier_batches.value += value,
                    None => history.push(Point {
                        run_id: task.run_id,
                        value,
                    }),
                }
            }
        }
        let asked_for = steps.into_iter().filter(|((name, _), _)| series.is_asked_for(*name));
        let measured = asked_for.map(|(_, (task, history))| measure(series, task, history, series_ms));
        Ok(measured
            .filter(|slow| series.names.is_some() || slow.is_notable())
            .collect())
    }

    fn weight(&self) -> i64 {
        self.total_ms
    }
}

impl Slow {
    fn is_notable(&self) -> bool {
        self.p95_ms >= NOTABLE_MS || self.share >= NOTABLE_SHARE
    }
}

fn sorted(points: &[Point]) -> Vec<i64> {
    let mut values: Vec<_> = points.iter().map(|point| point.value).collect();
    values.sort_unstable();
    values
}

fn median(points: &[Point]) -> i64 {
    let values = sorted(points);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2
}

fn measure(series: &Series, task: &TaskOutline, history: Vec<Point>, series_ms: i64) -> Slow {
    let (total_ms, median_ms) = (history.iter().map(|point| point.value).sum::<i64>(), median(&history));
    let p95_ms = sorted(&history)[(history.len() * 95).div_ceil(100) - 1];
    let ratio = |part: i64, whole: i64| (part as f64 / whole.max(1) as f64 * 100.0).round() / 100.0;
    let (earlier, later) = history.split_at(history.len() / 2);
    let trend = (history.len() >= LEAST_RUNS_FOR_TREND).then(|| ratio(median(later), median(earlier)));
    let direction = match trend {
        Some(trend @ 1.2..) => format!(", {trend:.1} times as slow lately"),
        Some(trend @ ..=0.8) => format!(", {:.0}% quicker lately", (1.0 - trend) * 100.0),
        Some(_) => ", steady".to_owned(),
        None => String::new(),
    };
    let ([total, median, p95], runs) = (
        [total_ms, median_ms, p95_ms].map(duration),
        plural(history.len(), "run"),
    );
    let evidence = format!("{total} in {runs}: median {median}, p95 {p95}{direction}");
    let runs = history.iter().rev().map(|point| point.run_id).collect();
    let finding = series.finding(task, evidence, runs, history);
    Slow {
        finding,
        total_ms,
        median_ms,
        p95_ms,
        share: ratio(total_ms, series_ms),
        trend,
    }
}
