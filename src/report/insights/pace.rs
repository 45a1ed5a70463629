//! Judges from a task's durations whether it has got slower, has got quicker, or takes as long as it did.
//!
//! It looks for a shift: a run from which on the task has taken clearly more or less time than it usually did before.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::id::RunId;
use crate::phrasing::{duration, plural};

/// One run that differs may be chance, so a shift needs this many runs on each side.
const MIN_RUNS_PER_SIDE: usize = 2;
/// One time is clearly longer than another if it is longer by both of these.
const MIN_EXCESS_PERCENT: i64 = 20;
const MIN_EXCESS_MS: i64 = 500;
/// With fewer runs than this on a side, a shift must also be several times the distance of a typical run from the median.
const MIN_RUNS_TO_RULE_OUT_CHANCE: usize = 8;
const MIN_SHIFT_OVER_NOISE: i64 = 4;
/// A steady task may have one run in this many that is far from its median.
const RUNS_PER_OUTLIER: usize = 10;

/// How a task's duration is developing. It is `unknown` with fewer than four runs that can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Slower,
    Quicker,
    Steady,
    Uneven,
    Unknown,
}

/// A lasting change in how long a task takes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DurationShift {
    /// The first run that took the new time.
    #[schema(value_type = i64)]
    pub first_run_id: RunId,
    /// How many runs there are from that one on.
    pub run_count: usize,
    /// The medians of the runs before it, and of those from it on.
    pub before_ms: i64,
    pub after_ms: i64,
}

/// A task's time in one run.
#[derive(Clone, Copy)]
pub struct Sample {
    pub run_id: RunId,
    pub duration_ms: i64,
    /// How many hosts got through the task.
    pub host_count: i64,
    /// Whether the run succeeded without `--limit`.
    pub is_whole_run: bool,
}

pub struct Tendency {
    pub pace: Pace,
    pub shift: Option<DurationShift>,
    /// How many times as long the task takes as it did.
    pub ratio: Option<f64>,
    /// The same in words, such as `steady`.
    pub description: String,
}

/// The samples, divided into the earlier and the later ones.
struct Split<'a> {
    before: Side<'a>,
    after: Side<'a>,
}

/// One or more consecutive samples.
struct Side<'a> {
    samples: &'a [Sample],
    sorted_ms: Vec<i64>,
}

impl Tendency {
    /// Judges the samples, which come oldest first.
    pub(super) fn of(samples: impl Iterator<Item = Sample>) -> Self {
        let samples = comparable_samples(samples);
        if samples.len() < 2 * MIN_RUNS_PER_SIDE {
            return Self {
                pace: Pace::Unknown,
                shift: None,
                ratio: None,
                description: "too few runs to show a trend".to_owned(),
            };
        }

        let indices = MIN_RUNS_PER_SIDE..=samples.len() - MIN_RUNS_PER_SIDE;
        let splits = indices.map(|index| Split::at(&samples, index));
        let shifts = splits.filter(|split| (split.is_slowdown() || split.is_speedup()) && split.exceeds_noise());
        match shifts.min_by_key(Split::scatter) {
            Some(split) => Self::with_shift(&split),
            None => Self::without_shift(&samples),
        }
    }

    fn with_shift(split: &Split) -> Self {
        let shift = DurationShift {
            first_run_id: split.after.first().run_id,
            run_count: split.after.samples.len(),
            before_ms: split.before.median(),
            after_ms: split.after.median(),
        };
        let (pace, word) = if split.is_slowdown() {
            (Pace::Slower, "slower")
        } else {
            (Pace::Quicker, "quicker")
        };

        let mut description = format!(
            "{word} in its last {}: from {} to {}",
            plural(shift.run_count, "run"),
            duration(shift.before_ms),
            duration(shift.after_ms)
        );
        let hosts_before = split.before.last().host_count;
        let hosts_after = split.after.first().host_count;
        if hosts_before != hosts_after {
            let hosts_after = plural(hosts_after, "host");
            description.push_str(&format!(", and from {hosts_before} to {hosts_after}"));
        }

        Self {
            pace,
            shift: Some(shift),
            ratio: Some(split.ratio()),
            description,
        }
    }

    fn without_shift(samples: &[Sample]) -> Self {
        let all = Side::new(samples);
        let median_ms = all.median();
        let is_outlier = |sample: &Sample| {
            is_clearly_longer(sample.duration_ms, median_ms) || is_clearly_longer(median_ms, sample.duration_ms)
        };
        let outlier_count = samples.iter().filter(|sample| is_outlier(sample)).count();
        let latest = all.last();

        let (pace, description) = if is_outlier(latest) {
            let latest_time = duration(latest.duration_ms);
            (Pace::Uneven, format!("uneven: {latest_time} in run {}", latest.run_id))
        } else if outlier_count > samples.len() / RUNS_PER_OUTLIER {
            let shortest = duration(all.sorted_ms[0]);
            let longest = duration(all.sorted_ms[samples.len() - 1]);
            (Pace::Uneven, format!("uneven: between {shortest} and {longest}"))
        } else {
            (Pace::Steady, "steady".to_owned())
        };
        Self {
            pace,
            shift: None,
            ratio: Some(Split::at(samples, samples.len() / 2).ratio()),
            description,
        }
    }
}

impl DurationShift {
    /// How much longer each run takes than it did, or zero if the task has got quicker.
    pub(super) fn lost_ms(&self) -> i64 {
        (self.after_ms - self.before_ms).max(0)
    }
}

/// Leaves out a run that was quicker while a failure or `--limit` kept hosts from getting through the task. Such a run
/// does not show that the task has got quicker, nor that a slowdown has ended.
fn comparable_samples(samples: impl Iterator<Item = Sample>) -> Vec<Sample> {
    let mut kept: Vec<Sample> = Vec::new();
    for sample in samples {
        let did_less_work = kept.last().is_some_and(|previous| {
            !sample.is_whole_run
                && sample.host_count < previous.host_count
                && is_clearly_longer(previous.duration_ms, sample.duration_ms)
        });
        if !did_less_work {
            kept.push(sample);
        }
    }
    kept
}

impl<'a> Split<'a> {
    fn at(samples: &'a [Sample], index: usize) -> Self {
        let (before, after) = samples.split_at(index);
        Self {
            before: Side::new(before),
            after: Side::new(after),
        }
    }

    /// Quartiles are compared, so that a stray run on either side does not hide a shift.
    fn is_slowdown(&self) -> bool {
        let usual_ms = self.before.upper_quartile();
        let later_times = self.after.times_that_must_agree(self.after.lower_quartile());
        later_times.iter().all(|&ms| is_clearly_longer(ms, usual_ms))
    }

    fn is_speedup(&self) -> bool {
        let usual_ms = self.before.lower_quartile();
        let later_times = self.after.times_that_must_agree(self.after.upper_quartile());
        later_times.iter().all(|&ms| is_clearly_longer(usual_ms, ms))
    }

    /// How far the samples lie from the medians of their sides. The split that fits best has the least.
    fn scatter(&self) -> i64 {
        self.before.deviations().chain(self.after.deviations()).sum()
    }

    /// A task whose time varies widely has two long runs in a row now and then, by chance. The side with more runs
    /// shows best how much it varies.
    fn exceeds_noise(&self) -> bool {
        if self.before.samples.len().min(self.after.samples.len()) >= MIN_RUNS_TO_RULE_OUT_CHANCE {
            return true;
        }
        let has_more_after = self.after.samples.len() > self.before.samples.len();
        let longer_side = if has_more_after { &self.after } else { &self.before };
        let mut deviations: Vec<i64> = longer_side.deviations().collect();
        deviations.sort_unstable();

        let shift_ms = (self.after.median() - self.before.median()).abs();
        shift_ms >= median(&deviations) * MIN_SHIFT_OVER_NOISE
    }

    fn ratio(&self) -> f64 {
        rounded_ratio(self.after.median(), self.before.median())
    }
}

impl<'a> Side<'a> {
    fn new(samples: &'a [Sample]) -> Self {
        let mut sorted_ms: Vec<i64> = samples.iter().map(|sample| sample.duration_ms).collect();
        sorted_ms.sort_unstable();
        Self { samples, sorted_ms }
    }

    fn first(&self) -> &Sample {
        &self.samples[0]
    }

    fn last(&self) -> &Sample {
        &self.samples[self.samples.len() - 1]
    }

    /// A shift shows in its first run, in most of its runs, and still in the latest.
    fn times_that_must_agree(&self, quartile_ms: i64) -> [i64; 3] {
        [self.first().duration_ms, quartile_ms, self.last().duration_ms]
    }

    fn median(&self) -> i64 {
        median(&self.sorted_ms)
    }

    fn lower_quartile(&self) -> i64 {
        self.sorted_ms[self.sorted_ms.len() / 4]
    }

    fn upper_quartile(&self) -> i64 {
        self.sorted_ms[self.sorted_ms.len() - 1 - self.sorted_ms.len() / 4]
    }

    /// How far each sample lies from the median.
    fn deviations(&self) -> impl Iterator<Item = i64> {
        let median_ms = self.median();
        self.sorted_ms.iter().map(move |ms| (ms - median_ms).abs())
    }
}

fn is_clearly_longer(time_ms: i64, other_ms: i64) -> bool {
    let excess_ms = time_ms - other_ms;
    excess_ms >= MIN_EXCESS_MS && excess_ms * 100 >= other_ms * MIN_EXCESS_PERCENT
}

/// `sorted` must not be empty.
pub fn median(sorted: &[i64]) -> i64 {
    let lower_middle = sorted[(sorted.len() - 1) / 2];
    let upper_middle = sorted[sorted.len() / 2];
    (lower_middle + upper_middle) / 2
}

/// `part / whole`, to two decimal places. A `whole` of zero counts as one.
pub fn rounded_ratio(part: i64, whole: i64) -> f64 {
    let ratio = part as f64 / whole.max(1) as f64;
    (ratio * 100.0).round() / 100.0
}
