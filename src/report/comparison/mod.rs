//! Compares a run with a baseline, which by default is the last run of its series that succeeded.
//!
//! This file picks the baseline and puts the [`Comparison`] together. The files beside it each find one kind of
//! difference. Throughout, `before` is the baseline and `after` is the run that is compared with it.

mod compared_run;
mod files;
mod missing;
mod objects;
mod settings;
mod slowdowns;
mod statuses;

pub use objects::{Comparison, FileChange, SettingChange, Slowdown, StatusChange};

use super::alignment::Aligner;
use crate::model::id::RunId;
use crate::model::objects::{Run, RunDetail, RunRef};
use crate::model::status::RunStatus;
use crate::store::{self, Reader};
use compared_run::ComparedRun;

const MAX_ROWS_PER_LIST: usize = 500;

/// How many earlier successes are searched for one that covers the run's tasks and hosts.
const MAX_BASELINE_CANDIDATES: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}; name a second run to compare it against")]
    NoBaseline(NoBaseline),
}

/// Why no run was found to compare with.
#[derive(Debug, thiserror::Error)]
pub enum NoBaseline {
    #[error("no run of {series:?} succeeded before run {run}")]
    NoEarlierSuccess { run: RunId, series: String },
    #[error("run {0} has no name or playbook, and so no series")]
    NoSeries(RunId),
}

pub fn compare(reader: &mut Reader, run: RunRef, against: Option<RunRef>) -> Result<Comparison, CompareError> {
    let after = reader.run(run)?;
    let baseline = match against {
        Some(baseline) => baseline,
        None => default_baseline(reader, &after.run)?,
    };
    let before = reader.run(baseline)?;

    let mut comparison = find_differences(reader, before, after)?;
    truncate_lists(&mut comparison);
    load_failure_messages(reader, &mut comparison)?;
    Ok(comparison)
}

/// The latest earlier run of the same series that succeeded.
/// A run that `--tags` or `--limit` made narrower than this one is chosen only if there is no other.
fn default_baseline(reader: &mut Reader, run: &Run) -> Result<RunRef, CompareError> {
    let Some(series) = &run.series else {
        return Err(CompareError::NoBaseline(NoBaseline::NoSeries(run.id)));
    };

    let successes = reader.runs_before(run, &[RunStatus::Succeeded], MAX_BASELINE_CANDIDATES)?;
    let Some(latest) = successes.first() else {
        return Err(CompareError::NoBaseline(NoBaseline::NoEarlierSuccess {
            run: run.id,
            series: series.clone(),
        }));
    };

    let latest_covering = successes.iter().find(|success| {
        success.metadata.covers_tasks_of(&run.metadata) && success.metadata.covers_hosts_of(&run.metadata)
    });
    Ok(latest_covering.unwrap_or(latest).reference())
}

/// Finds every difference. The lists are not yet limited in length, and the failures have no messages yet.
fn find_differences(reader: &mut Reader, before: RunDetail, after: RunDetail) -> store::Result<Comparison> {
    let settings = settings::changed_settings(&before, &after);
    let files = files::changed_files(reader, &before.run, &after.run)?;

    let mut aligner = Aligner::default();
    let before = ComparedRun::read(reader, &mut aligner, before.run)?;
    let after = ComparedRun::read(reader, &mut aligner, after.run)?;

    let gone = missing::only_in(&before, &after);
    let added = missing::only_in(&after, &before);
    let statuses = statuses::status_changes(&before, &after);
    let slower = slowdowns::slowdowns(&before.aligned, &after.aligned);

    Ok(Comparison {
        run: after.aligned.run,
        against: before.aligned.run,
        newly_failed: statuses.newly_failed,
        still_failing: statuses.still_failing,
        recovered: statuses.recovered,
        changed: statuses.other,
        tasks_added: added.tasks,
        tasks_gone: gone.tasks,
        hosts_added: added.hosts,
        hosts_gone: gone.hosts,
        not_reached: gone.not_reached_count,
        same: statuses.same_count,
        slower,
        settings,
        files,
        omitted: 0,
    })
}

fn truncate_lists(comparison: &mut Comparison) {
    comparison.omitted = truncate_list(&mut comparison.newly_failed)
        + truncate_list(&mut comparison.still_failing)
        + truncate_list(&mut comparison.recovered)
        + truncate_list(&mut comparison.changed)
        + truncate_list(&mut comparison.tasks_added)
        + truncate_list(&mut comparison.tasks_gone)
        + truncate_list(&mut comparison.hosts_added)
        + truncate_list(&mut comparison.hosts_gone)
        + truncate_list(&mut comparison.slower)
        + truncate_list(&mut comparison.files);
}

/// Cuts a list down to the limit, and returns how many rows it lost.
fn truncate_list<T>(list: &mut Vec<T>) -> usize {
    let excess = list.len().saturating_sub(MAX_ROWS_PER_LIST);
    list.truncate(MAX_ROWS_PER_LIST);
    excess
}

/// Gives each listed failure the message of its first host. Each takes a query, so the lists are truncated first.
fn load_failure_messages(reader: &mut Reader, comparison: &mut Comparison) -> store::Result<()> {
    let run = comparison.run.reference();
    for failure in comparison.newly_failed.iter_mut().chain(&mut comparison.still_failing) {
        let first_result = reader.result(run, failure.affected.results[0])?;
        failure.message = first_result.summary.message;
    }
    Ok(())
}
