//! Chooses the runs from which insights are computed, and accounts for the matching runs that it leaves out.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::series::{Series, runs_per_series};
use crate::model::time::Time;
use crate::phrasing::{age, plural};
use crate::query::filter::Filter;
use crate::store::{ENDED_STATUSES, Reader, Result, RunCensus};

const MAX_SERIES: usize = 50;

pub struct Selection {
    /// The series that have a task which passes the filter, beginning with the one that ran last.
    pub series: Vec<Series>,
    pub looked_at: LookedAt,
}

/// The runs that were read.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LookedAt {
    pub series_count: usize,
    pub run_count: usize,
    /// When the first and the last of them started. Null if there are none.
    pub first_run_at: Option<Time>,
    pub last_run_at: Option<Time>,
    /// Sentences that say the same, and how many runs that pass the filter were left out, and why.
    pub summary: String,
}

impl Selection {
    /// Reads the latest runs of the most recently run series that pass the filter.
    pub fn read(reader: &mut Reader, filter: &Filter) -> Result<Self> {
        let eligible = eligible_runs(filter);
        let mut series_ids = reader.recent_series(&eligible, MAX_SERIES + 1)?;
        let has_more_series = series_ids.len() > MAX_SERIES;
        series_ids.truncate(MAX_SERIES);

        let mut series = Vec::new();
        for series_id in series_ids {
            series.extend(Series::read(reader, &series_id, &eligible)?);
        }

        let mut looked_at = LookedAt::new(&series);
        let census = reader.run_census(filter)?;
        let left_out = left_out_runs(&census, looked_at.run_count, filter, has_more_series);
        if !left_out.is_empty() {
            looked_at
                .summary
                .push_str(&format!(" Left out: {}.", left_out.join("; ")));
        }

        series.retain(Series::has_selected_task);
        Ok(Self { series, looked_at })
    }

    /// Reads one series as [`Self::read`] does. It is `None` if none of its runs count.
    pub fn read_one(reader: &mut Reader, series_id: &str, filter: &Filter) -> Result<Option<Series>> {
        Series::read(reader, series_id, &eligible_runs(filter))
    }
}

/// Only runs that have ended count, and dry runs count only if the filter mentions them.
fn eligible_runs(filter: &Filter) -> Filter {
    let mut eligible = filter.clone();
    eligible.run_status.retain(|status| ENDED_STATUSES.contains(status));
    if eligible.run_status.is_empty() {
        eligible.run_status = ENDED_STATUSES.to_vec();
    }
    if !filter.mentions_check_mode() {
        eligible.check_mode = vec![false];
    }
    eligible
}

impl LookedAt {
    fn new(all_series: &[Series]) -> Self {
        let runs = all_series.iter().flat_map(|series| &series.runs);
        let times: Vec<Time> = runs.map(|aligned| aligned.run.ordered_at).collect();
        let first_run_at = times.iter().copied().min();
        let last_run_at = times.iter().copied().max();

        let summary = match last_run_at {
            None => "Looked at no runs.".to_owned(),
            Some(last_run_at) => format!(
                "Looked at {} of {} series; the latest started {}.",
                plural(times.len(), "run"),
                all_series.len(),
                age(last_run_at)
            ),
        };
        Self {
            series_count: all_series.len(),
            run_count: times.len(),
            first_run_at,
            last_run_at,
            summary,
        }
    }
}

/// Gives a phrase for each reason why runs that pass the filter were not read.
fn left_out_runs(census: &RunCensus, read_count: usize, filter: &Filter, has_more_series: bool) -> Vec<String> {
    let dry_count = if filter.mentions_check_mode() { 0 } else { census.dry };
    let eligible_count = census.real + census.dry - dry_count;
    let older_count = eligible_count - read_count as i64;

    let mut phrases = Vec::new();
    if older_count > 0 {
        let mut limits = format!("the latest {} of each series", runs_per_series(filter));
        if has_more_series {
            limits.push_str(&format!(" and the {MAX_SERIES} series that ran last"));
        }
        phrases.push(format!("{} beyond {limits}", plural(older_count, "run")));
    }
    if dry_count > 0 {
        phrases.push(plural(dry_count, "dry run"));
    }
    if census.running > 0 {
        phrases.push(format!("{} still going on", plural(census.running, "run")));
    }
    if census.without_series > 0 {
        phrases.push(format!(
            "{} without a series (give logs one with `playlog import --name`)",
            plural(census.without_series, "run")
        ));
    }
    phrases
}
