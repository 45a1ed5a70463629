//! Compares a run with a baseline, which by default is the last run of its series that succeeded.
//!
//! This file puts the [`Comparison`] together. The files beside it each find one kind of difference, or what could not
//! be compared. Throughout, `before` is the baseline and `after` is the run that is compared with it.

mod baseline;
mod compared_run;
mod files;
mod gaps;
mod missing;
mod objects;
mod plays;
mod settings;
mod slowdowns;
mod statuses;

pub use objects::{Comparison, FileChange, NotCompared, SettingChange, Slowdown, StatusChange};

use super::alignment::Aligner;
use crate::model::objects::{RunDetail, RunRef};
use crate::store::{self, Reader};
use baseline::{NoBaseline, default_baseline};
use compared_run::ComparedRun;
use files::RunFiles;

const MAX_ROWS_PER_LIST: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}; name a second run to compare it against")]
    NoBaseline(#[from] NoBaseline),
}

pub fn compare(reader: &mut Reader, run: RunRef, against: Option<RunRef>) -> Result<Comparison, CompareError> {
    let after = reader.run(run)?;
    let baseline = match against {
        Some(baseline) => baseline,
        None => default_baseline(reader, &after.run)?.reference(),
    };
    let before = reader.run(baseline)?;

    let mut comparison = find_differences(reader, before, after)?;
    truncate_lists(&mut comparison);
    load_failure_messages(reader, &mut comparison)?;
    Ok(comparison)
}

/// Finds every difference. The lists are not yet limited in length, and the failures have no messages yet.
fn find_differences(
    reader: &mut Reader,
    before_detail: RunDetail,
    after_detail: RunDetail,
) -> store::Result<Comparison> {
    let mut aligner = Aligner::default();
    let before = ComparedRun::read(reader, &mut aligner, before_detail.run.clone())?;
    let after = ComparedRun::read(reader, &mut aligner, after_detail.run.clone())?;
    drop(aligner);

    let gone = missing::only_in(&before, &after);
    let added = missing::only_in(&after, &before);
    let statuses = statuses::status_changes(&before, &after);
    let slower = slowdowns::slowdowns(&before.aligned, &after.aligned);
    let settings = settings::changed_settings(&before_detail, &after_detail);

    let before_files = RunFiles::read(reader, &before_detail.run, before.has_all_hosts_of(&after))?;
    let after_files = RunFiles::read(reader, &after_detail.run, after.has_all_hosts_of(&before))?;
    let files = files::compare_files(reader, &before_files, &after_files)?;

    let mut not_compared = gaps::general_gaps(&before_detail, &after_detail, gone.not_reached_count);
    not_compared.extend(gaps::unrecorded_files(&before_detail.run, &after_detail.run));
    not_compared.extend(files.in_one_run);
    not_compared.extend(files.partly_masked);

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
        files: files.changes,
        not_compared,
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
        + truncate_list(&mut comparison.files)
        + truncate_list(&mut comparison.not_compared);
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
