//! Finds what is worth fixing in the playbooks: tasks that drift, are flaky or are slow.
//!
//! Each [`Insight`] is judged within one [`Series`], from that series' latest runs.

mod drift;
mod finding;
mod flaky;
mod series;
mod slow;
mod timelines;

use std::cmp::Reverse;

pub use drift::Drift;
pub use finding::Finding;
pub use flaky::Flaky;
pub use series::{Series, recent_series};
pub use slow::Slow;

use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result};

/// A kind of problem that a task can have.
pub trait Insight: Sized {
    /// Finds the tasks of a series that have the problem.
    fn find(reader: &mut Reader, series: &Series) -> Result<Vec<Self>>;

    /// The insight with the highest severity is listed first.
    fn severity(&self) -> i64;
}

/// One page of the insights of one kind, for the recent series that pass the filter.
pub fn insights<I: Insight>(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<Page<I>> {
    let all_series = recent_series(reader, filter)?;
    find_in_series(reader, &all_series, paging)
}

/// As [`insights`], for a caller that wants several kinds and reads the series only once.
pub fn find_in_series<I: Insight>(reader: &mut Reader, all_series: &[Series], paging: &Paging) -> Result<Page<I>> {
    let mut found = Vec::new();
    for series in all_series {
        found.extend(I::find(reader, series)?);
    }
    found.sort_by_key(|insight| Reverse(insight.severity()));
    Ok(paging.part_of(found)?)
}
