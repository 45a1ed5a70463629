//! Works out how often a series has reached each of its hosts, and which of them it no longer reaches.

use foldhash::{HashMap, HashMapExt};

use super::coverage::{Coverage, MIN_RUNS_TO_JUDGE};
use super::series::Series;
use crate::model::objects::Run;
use crate::model::time::MILLIS_PER_DAY;

/// A host is absent once this many runs that should have reached it have not.
const MIN_MISSED_RUNS: usize = 3;
/// A run with `--limit` or tags need not reach a host, so it counts as missed only if it is this much later.
const MIN_NARROWED_ABSENCE_MS: i64 = 30 * MILLIS_PER_DAY;

/// The hosts of a series that the filter selects and that some run reached.
pub struct Presence<'a> {
    by_host: HashMap<&'a str, Attendance<'a>>,
    series: &'a Series,
}

struct Attendance<'a> {
    run_count: usize,
    latest_run: &'a Run,
}

impl<'a> Presence<'a> {
    pub fn of(series: &'a Series) -> Self {
        let mut by_host = HashMap::new();
        for aligned in &series.runs {
            for host in &aligned.outline.hosts {
                if !host.was_reached || !series.includes_host(&host.name) {
                    continue;
                }
                let attendance = by_host.entry(&*host.name).or_insert(Attendance {
                    run_count: 0,
                    latest_run: &aligned.run,
                });
                attendance.run_count += 1;
                attendance.latest_run = &aligned.run;
            }
        }
        Self { by_host, series }
    }

    /// Drops the hosts that the series has stopped reaching, and notes them in `coverage`.
    pub fn leave_out_absent_hosts(&mut self, coverage: &mut Coverage) {
        let latest_runs = &self.series.latest_runs;
        self.by_host.retain(|&host, attendance| {
            let missed_runs = latest_runs.iter().filter(|run| was_missed(run, attendance.latest_run));
            let is_absent = missed_runs.count() >= MIN_MISSED_RUNS;
            if is_absent {
                coverage.absent_hosts.insert(host.to_owned());
            }
            !is_absent
        });
    }

    pub fn includes(&self, host: &str) -> bool {
        self.by_host.contains_key(host)
    }

    /// Notes whether the series has enough runs to judge a task on a host, and which of its hosts have too few.
    pub fn add_to(&self, coverage: &mut Coverage) {
        let host_run_counts = self.by_host.values().map(|attendance| attendance.run_count);
        let most_runs_of_a_host = host_run_counts.max().unwrap_or(0);
        let run_count = most_runs_of_a_host.min(self.series.most_runs_of_a_task());
        coverage.add_series(self.series, run_count);
        if run_count < MIN_RUNS_TO_JUDGE {
            return;
        }

        for (&host, attendance) in &self.by_host {
            if attendance.run_count < MIN_RUNS_TO_JUDGE {
                coverage.hosts_with_few_runs.insert(host.to_owned());
            }
        }
    }
}

/// Whether `run` should have reached a host that was last reached by `last_seen`.
fn was_missed(run: &Run, last_seen: &Run) -> bool {
    let is_later = (run.ordered_at, run.id) > (last_seen.ordered_at, last_seen.id);
    if !is_later || !run.status.has_finished() {
        return false;
    }
    let selects_as_much =
        run.metadata.covers_hosts_of(&last_seen.metadata) && run.metadata.covers_tasks_of(&last_seen.metadata);
    let elapsed_ms = run.ordered_at.millis() - last_seen.ordered_at.millis();
    selects_as_much || elapsed_ms >= MIN_NARROWED_ABSENCE_MS
}
