//! Finds what is worth fixing in the playbooks: tasks that drift, are flaky or are slow.
//!
//! A [`Selection`] holds the latest runs of each [`Series`] that a filter chooses. Each [`Insight`] is judged within one
//! series. An [`InsightPage`] lists the findings, and says what was looked at and what could not be judged.

mod coverage;
mod drift;
mod durations;
mod finding;
mod flaky;
mod pace;
mod presence;
mod selection;
mod series;
mod slow;
mod timelines;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use coverage::Coverage;
pub use drift::Drift;
pub use durations::{RunTime, Statistics, TaskDurations};
pub use finding::Finding;
pub use flaky::Flaky;
pub use selection::{LookedAt, Selection};
pub use series::Series;
pub use slow::Slow;

use crate::model::status::Topic;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// A kind of problem that a task can have.
pub trait Insight: Sized {
    const TOPIC: Topic;

    /// Finds the tasks of a series that have the problem, and notes in `coverage` how much of it could be judged.
    fn find(reader: &mut Reader, series: &Series, coverage: &mut Coverage) -> Result<Vec<Self>>;

    /// The insight with the highest severity is listed first.
    fn severity(&self) -> impl Ord + use<Self>;
}

/// A page of insights of one kind. An empty one is good news only if `has_enough_runs` is true.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
// Clients that were generated from an earlier OpenAPI document know it by this name.
#[schema(as = Page)]
pub struct InsightPage<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
    pub looked_at: LookedAt,
    /// Whether at least one series had enough runs to show that it is free of the problem.
    pub has_enough_runs: bool,
    /// A sentence for each part of what was looked at that could not be judged.
    pub not_judged: Vec<String>,
    /// If nothing was found, a sentence that says whether there is nothing to find or too little to go by.
    pub message: Option<String>,
}

/// One page of the insights of one kind, for the recent series that pass the filter.
pub fn insights<I: Insight>(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<InsightPage<I>> {
    let selection = Selection::read(reader, filter)?;
    find_in_selection(reader, &selection, paging)
}

/// As [`insights`], for a caller that wants several kinds and reads the runs only once.
pub fn find_in_selection<I: Insight>(
    reader: &mut Reader,
    selection: &Selection,
    paging: &Paging,
) -> Result<InsightPage<I>> {
    let mut coverage = Coverage::new(I::TOPIC);
    let mut found = Vec::new();
    for series in &selection.series {
        found.extend(I::find(reader, series, &mut coverage)?);
    }
    found.sort_by_key(|insight| Reverse(insight.severity()));

    let message = found.is_empty().then(|| coverage.why_nothing_was_found(selection));
    let page = paging.part_of(found)?;
    Ok(InsightPage {
        items: page.items,
        next: page.next,
        looked_at: selection.looked_at.clone(),
        has_enough_runs: coverage.has_enough_runs(),
        not_judged: coverage.not_judged(),
        message,
    })
}
