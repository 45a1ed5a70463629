//! Chooses the run to compare with when the user names none.

use super::CompareError;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::RunStatus;
use crate::store::Reader;

/// This many earlier successes are searched for a baseline.
const MAX_CANDIDATES: usize = 1000;
const CANDIDATES_PER_QUERY: usize = 50;

/// Why no run was found to compare with.
#[derive(Debug, thiserror::Error)]
pub enum NoBaseline {
    #[error("no run of {series:?} succeeded before run {run}")]
    NoEarlierSuccess { run: RunId, series: String },
    #[error(
        "each run of {series:?} that succeeded before run {run}, such as run {latest}, \
         was narrowed by tags, --start-at-task or --step, or ran on no host"
    )]
    OnlyNarrowed { run: RunId, series: String, latest: RunId },
    #[error(
        "each of the last {MAX_CANDIDATES} runs of {series:?} that succeeded before run {run} \
         was narrowed by tags, --start-at-task or --step, or ran on no host"
    )]
    TooManyNarrowed { run: RunId, series: String },
    #[error("run {0} has no name or playbook, and so no series")]
    NoSeries(RunId),
}

/// The latest earlier run of the same series that succeeded, and whose options select all the tasks that this run's do.
/// One that `--limit` kept to other hosts is chosen only if there is no other.
pub fn default_baseline(reader: &mut Reader, run: &Run) -> Result<Run, CompareError> {
    let Some(series) = reader.series_label(run)? else {
        return Err(NoBaseline::NoSeries(run.id).into());
    };

    let mut latest_success = None;
    let mut latest_on_other_hosts = None;
    let mut oldest_searched = run.clone();
    let mut has_more = true;
    for _ in 0..MAX_CANDIDATES / CANDIDATES_PER_QUERY {
        let successes = reader.runs_before(&oldest_searched, &[RunStatus::Succeeded], CANDIDATES_PER_QUERY)?;
        has_more = successes.len() == CANDIDATES_PER_QUERY;
        for success in successes {
            latest_success.get_or_insert(success.id);
            if !success.ran_on_no_host && success.metadata.covers_tasks_of(&run.metadata) {
                if success.metadata.covers_hosts_of(&run.metadata) {
                    return Ok(success);
                }
                latest_on_other_hosts.get_or_insert_with(|| success.clone());
            }
            oldest_searched = success;
        }
        if !has_more {
            break;
        }
    }
    if let Some(baseline) = latest_on_other_hosts {
        return Ok(baseline);
    }

    let run = run.id;
    let reason = match latest_success {
        None => NoBaseline::NoEarlierSuccess { run, series },
        Some(_) if has_more => NoBaseline::TooManyNarrowed { run, series },
        Some(latest) => NoBaseline::OnlyNarrowed { run, series, latest },
    };
    Err(reason.into())
}
