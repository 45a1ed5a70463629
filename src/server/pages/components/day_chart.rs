//! The chart of how many runs each day had, and how they ended.

use serde::Serialize;

use crate::model::status::RunStatus;
use crate::model::time::{MILLIS_PER_DAY, Time};
use crate::query::filter::Filter;
use crate::store::{self, Reader, RunsOfDay};

const DAY_COUNT: i64 = 30;
/// The first page asks for the chart every few seconds, so it must cost little in a busy fleet too.
const MAX_RUNS: i64 = 20_000;

/// The segments of a column, from the bottom. Each has the CSS class that colours it, and its words.
const OUTCOMES: [Outcome; 6] = [
    Outcome::new("failed", "failed"),
    Outcome::new("aborted", "aborted"),
    Outcome::new("incomplete", "incomplete"),
    Outcome::new("running", "running"),
    Outcome::new("skipped", "on no host"),
    Outcome::new("succeeded", "succeeded"),
];

#[derive(Clone, Copy, Serialize)]
struct Outcome {
    class: &'static str,
    words: &'static str,
}

#[derive(Serialize)]
pub struct DayChart {
    /// The oldest is first.
    days: Vec<Day>,
    totals: Vec<Segment>,
    /// If the period has more runs than were counted, this is the number of those that were.
    cut_at: Option<i64>,
}

#[derive(Serialize)]
struct Day {
    /// Such as `2024-05-01`, in UTC.
    date: String,
    run_count: i64,
    segments: Vec<Segment>,
}

#[derive(Serialize)]
struct Segment {
    #[serde(flatten)]
    outcome: Outcome,
    run_count: i64,
}

impl Outcome {
    const fn new(class: &'static str, words: &'static str) -> Self {
        Self { class, words }
    }

    fn has(&self, runs: &RunsOfDay) -> bool {
        match runs.status {
            RunStatus::Succeeded if !runs.has_tasks => self.class == "skipped",
            status => self.class == status.to_string(),
        }
    }
}

impl DayChart {
    /// The chart ends today, unless the newest run is too old to be in it then.
    pub fn load(reader: &mut Reader, filter: &Filter, newest_run_at: Time) -> store::Result<Self> {
        let today = Time::now().millis() / MILLIS_PER_DAY;
        let newest_day = newest_run_at.millis() / MILLIS_PER_DAY;
        let last_day = if today - newest_day < DAY_COUNT {
            today.max(newest_day)
        } else {
            newest_day
        };
        let first_day = last_day - DAY_COUNT + 1;

        let in_period = Filter {
            since: filter.since.max(Some(start_of(first_day))),
            ..filter.clone()
        };
        let counts = reader.runs_by_day(&in_period, MAX_RUNS)?;

        let mut days = Vec::new();
        for day in first_day..=last_day {
            let segments = segments_of(counts.iter().filter(|runs| runs.day == day));
            days.push(Day {
                date: start_of(day).timestamp().strftime("%Y-%m-%d").to_string(),
                run_count: segments.iter().map(|segment| segment.run_count).sum(),
                segments,
            });
        }
        let run_count: i64 = counts.iter().map(|runs| runs.run_count).sum();
        Ok(Self {
            days,
            totals: segments_of(counts.iter()),
            cut_at: (run_count == MAX_RUNS).then_some(MAX_RUNS),
        })
    }
}

fn start_of(day: i64) -> Time {
    Time::from_millis(day * MILLIS_PER_DAY)
}

fn segments_of<'a>(counts: impl Iterator<Item = &'a RunsOfDay> + Clone) -> Vec<Segment> {
    let mut segments = Vec::new();
    for outcome in OUTCOMES {
        let with_outcome = counts.clone().filter(|runs| outcome.has(runs));
        let run_count = with_outcome.map(|runs| runs.run_count).sum();
        if run_count > 0 {
            segments.push(Segment { outcome, run_count });
        }
    }
    segments
}
