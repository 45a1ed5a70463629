//! The hosts that a run's recap table shows when it cannot show them all.

use super::all_statuses_except;
use crate::model::objects::{Run, RunHost};
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{self, Reader};

/// Returns at most `max_hosts` of the run's hosts: those that failed, and then the others.
pub fn hosts_failed_first(reader: &mut Reader, run: &Run, max_hosts: usize) -> store::Result<Vec<RunHost>> {
    let mut hosts = hosts_by_name(reader, run, &Status::FAILURES, max_hosts)?;

    let other_statuses = all_statuses_except(&Status::FAILURES);
    let other_hosts = hosts_by_name(reader, run, &other_statuses, max_hosts - hosts.len())?;
    hosts.extend(other_hosts);
    Ok(hosts)
}

/// Returns at most `max_hosts` of the run's hosts that have one of `statuses`, sorted by name.
fn hosts_by_name(reader: &mut Reader, run: &Run, statuses: &[Status], max_hosts: usize) -> store::Result<Vec<RunHost>> {
    let page = reader.hosts_of_run(
        run.reference(),
        &Filter::of_statuses(statuses),
        &Paging::first(max_hosts),
    )?;
    let mut hosts = page.items;
    hosts.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(hosts)
}
