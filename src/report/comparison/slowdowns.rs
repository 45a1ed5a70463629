//! Finds the tasks that took much longer than they did in the baseline.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::objects::Slowdown;
use crate::report::TaskName;
use crate::report::alignment::{AlignedRun, Step, TimedTask};

/// A task is listed only if it takes this many times as long, and also this much longer.
const MIN_SLOWDOWN_FACTOR: i64 = 2;
const MIN_SLOWDOWN_MS: i64 = 1000;

/// The tasks that slowed down. The one that lost the most time comes first, and ties are in run order.
pub fn slowdowns(before: &AlignedRun, after: &AlignedRun) -> Vec<Slowdown> {
    let baseline = slowest_batch_of_each_step(before);
    let mut tasks: Vec<TimedTask> = slowest_batch_of_each_step(after).into_values().collect();
    tasks.sort_by_key(|timed| timed.task.number);

    let mut slowdowns = Vec::new();
    for timed in tasks {
        if let Some(earlier) = baseline.get(&timed.step)
            && is_much_slower(earlier.duration_ms, timed.duration_ms)
        {
            slowdowns.push(Slowdown {
                name: TaskName::from(timed.task),
                before_ms: earlier.duration_ms,
                after_ms: timed.duration_ms,
            });
        }
    }
    slowdowns.sort_by_key(|slowdown| Reverse(slowdown.after_ms - slowdown.before_ms));
    slowdowns
}

fn is_much_slower(before_ms: i64, after_ms: i64) -> bool {
    after_ms >= before_ms * MIN_SLOWDOWN_FACTOR && after_ms >= before_ms + MIN_SLOWDOWN_MS
}

/// Under `serial` a step runs once in each batch, and only the slowest of those counts.
fn slowest_batch_of_each_step(run: &AlignedRun) -> HashMap<Step, TimedTask<'_>> {
    let mut slowest: HashMap<Step, TimedTask> = HashMap::default();
    for timed in run.timed_tasks() {
        let known = slowest.get(&timed.step);
        if known.is_none_or(|known| timed.duration_ms >= known.duration_ms) {
            slowest.insert(timed.step, timed);
        }
    }
    slowest
}
