//! Lists of results, a host's changes, and single results with their details.

use super::Reader;
use super::candidates::Candidate;
use super::changes::MAX_LISTED_DIFF_BYTES;
use super::result_rows::StoredResult;
use super::walk::NumberedPart;
use super::window::Window;
use crate::model::limits::shorten;
use crate::model::objects::{Change, Detail, ResultDetail, ResultSummary, RunRef};
use crate::model::status::Status;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::store::details::DetailCache;
use crate::store::error::{Error, Result};

const RESULTS_PER_STEP: usize = 1000;

/// Reads the detail of the result that is being visited. A visitor that needs no detail does not pay for it.
pub type DetailLoader<'a> = &'a mut dyn FnMut() -> Result<Detail>;

impl NumberedPart for StoredResult {
    fn number(&self) -> u32 {
        self.summary.number
    }
}

impl NumberedPart for Change {
    fn number(&self) -> u32 {
        self.summary.number
    }
}

impl Reader<'_> {
    /// A run's results, in the order in which they happened.
    pub fn results_of_run(&mut self, run: RunRef, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        let mut candidates = vec![Candidate::from(self.find_scope(run)?)];
        let window = Window::of_page(paging)?;
        self.narrow_by_search(&mut candidates, &filter.searches)?;
        let results = match candidates.first() {
            Some(candidate) => self.matching_results(candidate, filter, window)?,
            None => Vec::new(),
        };
        let page = paging.page(results, NumberedPart::number);
        Ok(page.map(|result| result.summary))
    }

    /// Results across runs, newest first.
    pub fn results(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<ResultSummary>> {
        let filter = with_real_changes_by_default(filter.clone());
        let page = self.page_across_runs(&filter, paging, |reader, candidate, window| {
            reader.matching_results(candidate, &filter, window)
        })?;
        Ok(page.map(|result| result.summary))
    }

    /// The results that changed a machine, newest first.
    pub fn changes(&mut self, host: &str, filter: &Filter, paging: &Paging) -> Result<Page<Change>> {
        self.require_host(host)?;
        let filter = with_real_changes_by_default(Filter {
            changed_hosts: Some(vec![Pattern::exact(host)]),
            ..filter.clone()
        });
        self.page_across_runs(&filter, paging, |reader, candidate, window| {
            reader.changes_in_run(candidate, &filter, window)
        })
    }

    fn changes_in_run(&mut self, candidate: &Candidate, filter: &Filter, window: Window) -> Result<Vec<Change>> {
        let mut details = DetailCache::new(candidate.run.key);
        let mut changes = Vec::new();
        for result in self.matching_results(candidate, filter, window)? {
            let mut diff = None;
            if result.has_diff {
                diff = details.detail(&mut *self.db, result.detail_number)?.whole_diff();
            }
            changes.push(Change {
                summary: result.summary,
                diff: diff.map(|diff| shorten(&diff, MAX_LISTED_DIFF_BYTES)),
            });
        }
        Ok(changes)
    }

    /// Visits a run's results that pass the filter, in order, and holds only some of them in memory at a time.
    pub fn each_result(
        &mut self,
        run: RunRef,
        filter: &Filter,
        mut visit: impl FnMut(ResultSummary, DetailLoader) -> Result<()>,
    ) -> Result<()> {
        let run = self.find_scope(run)?;
        let mut details = DetailCache::new(run.key);
        let mut window = Window::first(RESULTS_PER_STEP);
        loop {
            let results = self.result_rows(&run.into(), filter, window)?;
            let is_last_step = results.len() < window.limit;
            for result in results {
                window.after = Some(result.summary.number);
                visit(result.summary, &mut || {
                    Ok(details.detail(&mut *self.db, result.detail_number)?)
                })?;
            }
            if is_last_step {
                return Ok(());
            }
        }
    }

    pub fn result(&mut self, run: RunRef, number: u32) -> Result<ResultDetail> {
        let run = self.find_scope(run)?;
        let window = Window::after(number.saturating_sub(1), 1);
        let result = match self.result_rows(&run.into(), &Filter::default(), window)?.pop() {
            Some(result) if result.summary.number == number => result,
            _ => return Err(Error::NoSuchResult { run: run.id, number }),
        };
        let mut detail = DetailCache::new(run.key).detail(&mut *self.db, result.detail_number)?;
        detail.diff = detail.whole_diff();
        Ok(ResultDetail {
            summary: result.summary,
            detail,
        })
    }
}

/// Whoever asks for changes across runs means real ones, unless the filter asks for check mode or for a dry series.
fn with_real_changes_by_default(mut filter: Filter) -> Filter {
    let asks_for_changes = filter.changed_hosts.is_some() || filter.status.contains(&Status::Changed);
    filter.only_real_changes = asks_for_changes && filter.check_mode.is_empty();
    filter.with_check_mode_of_tasks()
}
