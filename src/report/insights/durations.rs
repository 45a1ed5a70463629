//! How long each task of a series took, run by run. Insights and the task page both take their figures from here.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pace::{Sample, Tendency, median};
use super::series::Series;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::recap::Counts;
use crate::model::status::RunStatus;
use crate::report::alignment::{Step, TimedTask};
use crate::store::TaskOutline;

pub struct TaskDurations<'a> {
    /// The task as the latest run had it.
    pub task: &'a TaskOutline,
    /// Whether the task passes the filter.
    pub is_selected: bool,
    /// A time for each run that ran the task, oldest first. There is at least one.
    pub times: Vec<RunTime<'a>>,
}

/// A task in one run. Under `serial` it runs once for each batch, and the batches are added up.
pub struct RunTime<'a> {
    pub run: &'a Run,
    /// The task's number in the first batch.
    pub task_number: u32,
    pub batch_count: u32,
    pub duration_ms: i64,
    pub counts: Counts,
}

#[derive(Serialize)]
pub struct Statistics {
    pub total_ms: i64,
    pub shortest_ms: i64,
    pub median_ms: i64,
    pub p95_ms: i64,
    pub longest_ms: i64,
}

impl<'a> TaskDurations<'a> {
    /// The durations of all the series' tasks that took a known time in some run.
    pub fn of_series(series: &'a Series) -> Vec<Self> {
        let mut by_step: BTreeMap<Step, Self> = BTreeMap::new();
        for aligned in &series.runs {
            for timed in aligned.timed_tasks() {
                let durations = by_step.entry(timed.step).or_insert(Self {
                    task: timed.task,
                    is_selected: series.includes_task(timed.step.name),
                    times: Vec::new(),
                });
                durations.add(&aligned.run, &timed);
            }
        }
        by_step.into_values().collect()
    }

    fn add(&mut self, run: &'a Run, timed: &TimedTask<'a>) {
        self.task = timed.task;
        if let Some(time) = self.times.last_mut().filter(|time| time.run.id == run.id) {
            return time.add_batch(timed);
        }
        // A series may have a great many tasks, so no room is kept for runs that may not come.
        self.times.reserve_exact(1);
        self.times.push(RunTime {
            run,
            task_number: timed.task.number,
            batch_count: 1,
            duration_ms: timed.duration_ms,
            counts: timed.task.counts,
        });
    }

    pub fn run_ids(&self) -> impl DoubleEndedIterator<Item = RunId> {
        self.times.iter().map(|time| time.run.id)
    }

    pub fn statistics(&self) -> Statistics {
        let mut sorted: Vec<i64> = self.times.iter().map(|time| time.duration_ms).collect();
        sorted.sort_unstable();

        // The 95th percentile is the smallest time that at least 95% of the runs do not exceed.
        let p95_rank = (sorted.len() * 95).div_ceil(100);
        Statistics {
            total_ms: sorted.iter().sum(),
            shortest_ms: sorted[0],
            median_ms: median(&sorted),
            p95_ms: sorted[p95_rank - 1],
            longest_ms: sorted[sorted.len() - 1],
        }
    }

    pub fn tendency(&self) -> Tendency {
        Tendency::of(self.times.iter().map(RunTime::sample))
    }
}

impl RunTime<'_> {
    fn add_batch(&mut self, timed: &TimedTask) {
        self.batch_count += 1;
        self.duration_ms += timed.duration_ms;
        for (status, count) in timed.task.counts.by_status() {
            *self.counts.get_mut(status) += count;
        }
    }

    fn sample(&self) -> Sample {
        let counts = self.counts;
        Sample {
            run_id: self.run.id,
            duration_ms: self.duration_ms,
            host_count: counts.ok + counts.changed + counts.ignored + counts.rescued,
            is_whole_run: self.run.status == RunStatus::Succeeded && self.run.metadata.host_limit.is_none(),
        }
    }
}
