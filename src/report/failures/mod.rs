//! Reports why a run failed, and what is still failing.
//!
//! `grouping` puts together the hosts that failed in the same way, which it tells by the `cause` of each message.
//! `recurrence` then finds since when each group has been failing.

pub(super) mod cause;
mod grouping;
mod objects;
mod recurrence;

pub use objects::{Failure, Failures, OpenFailureList};

use crate::model::objects::Run;
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// One page of a run's failures. Unless the filter names statuses, these are its failed and unreachable results.
pub fn failures(reader: &mut Reader, run: &Run, filter: &Filter, paging: &Paging) -> Result<Failures> {
    let mut filter = filter.clone();
    if filter.status.is_empty() {
        filter.status = Status::FAILURES.to_vec();
    }

    let groups = grouping::group_failures(reader, run, &filter)?;
    let group_count = groups.len();
    let mut page = paging.part_of(groups)?;
    recurrence::set_recurrences(reader, run, &filter, &mut page.items)?;

    Ok(Failures {
        page: page.map(|group| group.failure),
        group_count,
        ignored: run.counts.ignored,
        rescued: run.counts.rescued,
        error: run.error.clone(),
    })
}

/// The numbers of the run's results that went wrong in the same way as this one, its own included.
pub fn results_alike(reader: &mut Reader, run: &Run, number: u32) -> Result<Vec<u32>> {
    let status = reader.result(run.reference(), number)?.summary.status;
    let filter = Filter::of_statuses(&[status]);
    let mut groups = grouping::group_failures(reader, run, &filter)?.into_iter();
    let group = groups.find(|group| group.result_numbers.contains(&number));
    Ok(group.map_or_else(|| vec![number], |group| group.result_numbers))
}

pub fn open_failures(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<OpenFailureList> {
    Ok(OpenFailureList {
        page: reader.open_failures(filter, paging)?,
        total: reader.open_failure_count(filter)?,
        untracked_run_count: reader.untracked_run_count(filter)?,
    })
}
