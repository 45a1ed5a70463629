//! A page of open failures, in which the hosts that failed alike in one run share a row.

use serde::Serialize;

use crate::model::failures::OpenFailure;
use crate::phrasing::message::headline;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::failures::open_failures;
use crate::store::{self, Reader};

#[derive(Serialize)]
pub struct OpenFailureGroups {
    /// No group is empty. The rest of one may be on the next page.
    groups: Vec<Vec<OpenFailure>>,
    next: Option<String>,
    total: i64,
    untracked_run_count: i64,
}

impl OpenFailureGroups {
    pub fn load(reader: &mut Reader, filter: &Filter, paging: &Paging) -> store::Result<Self> {
        let list = open_failures(reader, filter, paging)?;
        let mut groups: Vec<Vec<OpenFailure>> = Vec::new();
        for failure in list.page.items {
            match groups.iter_mut().find(|group| are_alike(&group[0], &failure)) {
                Some(group) => group.push(failure),
                None => groups.push(vec![failure]),
            }
        }
        Ok(Self {
            groups,
            next: list.page.next,
            total: list.total,
            untracked_run_count: list.untracked_run_count,
        })
    }
}

fn are_alike(left: &OpenFailure, right: &OpenFailure) -> bool {
    left.last_run_id == right.last_run_id
        && left.first_run_id == right.first_run_id
        && left.task == right.task
        && left.status == right.status
        && error_on_any_host(left) == error_on_any_host(right)
}

fn error_on_any_host(failure: &OpenFailure) -> Option<String> {
    Some(headline(failure.message.as_deref()?).replace(failure.host.as_deref()?, ""))
}
