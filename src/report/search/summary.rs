//! Says when a search's text was first and last seen, how often, and on which hosts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::objects::{AbortedRun, HostCount, LookedFor, SearchSummary, Sighting};
use crate::model::fleet::MAX_LISTED_HOSTS;
use crate::model::id::RunId;
use crate::model::objects::{ResultSummary, Run, RunRef};
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::phrasing::plural;
use crate::query::filter::Filter;
use crate::query::page::{DEFAULT_LIMIT, MAX_LIMIT, Page, Paging};
use crate::query::search::error_snippet;
use crate::query::words::MAX_INDEXED_BYTES;
use crate::store::{Reader, Result};

/// A common word is in millions of results, and the first page must not wait until all of them have been checked.
/// This is one page, so that counting ordinary words costs nothing.
const DEFAULT_COUNTED_FOR_WORDS: usize = DEFAULT_LIMIT;
/// Whoever types the words of an error wants to know how often it happened.
const DEFAULT_COUNTED_FOR_FAILURES: usize = 1000;
const DEFAULT_COUNTED_FOR_PASTE: usize = 100_000;
const MAX_LISTED_ABORTED_RUNS: usize = 1000;

#[derive(Default)]
struct Tally {
    result_count: usize,
    runs: HashSet<RunId>,
    results_by_host: BTreeMap<String, usize>,
    aborted_run_count: usize,
    aborted_runs: Vec<AbortedRun>,
    /// The first and the last of the results, and those of the aborted runs.
    ends: Vec<Sighting>,
    has_stopped_early: bool,
}

/// `first_page` is the start of the filter's results. Counting goes on from there, so nothing is searched twice.
pub fn summarize(
    reader: &mut Reader,
    filter: &Filter,
    first_page: &Page<ResultSummary>,
    notes: &[String],
) -> Result<SearchSummary> {
    let mut tally = Tally::default();
    tally.count_results(reader, filter, first_page)?;
    if let Some(aborted_filter) = filter_for_aborted_runs(filter) {
        tally.count_aborted_runs(reader, &aborted_filter)?;
    }

    let mut notes = notes.to_vec();
    let partly_indexed_run_count = reader.partly_indexed_run_count(filter)?;
    if partly_indexed_run_count > 0 {
        notes.push(format!(
            "In {}, a result has over {} KiB of distinct words. Only its first and last words were searched.",
            plural(partly_indexed_run_count, "run"),
            MAX_INDEXED_BYTES / 1024
        ));
    }

    let mut ends = Vec::new();
    for sighting in &tally.ends {
        ends.push((order_of(reader, sighting)?, sighting));
    }
    ends.sort_by_key(|&(order, _)| order);

    Ok(SearchSummary {
        looked_for: filter.searches.iter().map(LookedFor::from).collect(),
        notes,
        how_often: tally.how_often(),
        first_seen: ends.first().map(|&(_, sighting)| sighting.clone()),
        last_seen: ends.last().map(|&(_, sighting)| sighting.clone()),
        is_count_complete: !tally.has_stopped_early,
        result_count: tally.result_count,
        run_count: tally.runs.len(),
        host_count: tally.results_by_host.len(),
        hosts: most_frequent_hosts(tally.results_by_host),
        aborted_run_count: tally.aborted_run_count,
        aborted_runs: tally.aborted_runs,
        partly_indexed_run_count,
    })
}

impl Tally {
    fn count_results(&mut self, reader: &mut Reader, filter: &Filter, first_page: &Page<ResultSummary>) -> Result<()> {
        let max_count = filter
            .count_up_to
            .unwrap_or_else(|| default_max_count(filter, &first_page.items));
        self.add_results(&first_page.items);
        let mut last = first_page.items.last().map(Sighting::from);
        let mut cursor = first_page.next.clone();
        while cursor.is_some() && self.result_count < max_count {
            let limit = MAX_LIMIT.min(max_count - self.result_count);
            let page = reader.results(filter, &Paging { limit, cursor })?;
            self.add_results(&page.items);
            last = page.items.last().map(Sighting::from).or(last);
            cursor = page.next;
        }

        if cursor.is_some() {
            self.has_stopped_early = true;
            let far_end = reader.results(&reversed(filter), &Paging::first(1))?;
            last = far_end.items.first().map(Sighting::from);
        }
        self.ends.extend(first_page.items.first().map(Sighting::from));
        self.ends.extend(last);
        Ok(())
    }

    fn add_results(&mut self, results: &[ResultSummary]) {
        self.result_count += results.len();
        for result in results {
            self.runs.insert(result.run_id);
            *self.results_by_host.entry(result.host.clone()).or_default() += 1;
        }
    }

    /// Aborted runs are few, so all of them are counted.
    fn count_aborted_runs(&mut self, reader: &mut Reader, filter: &Filter) -> Result<()> {
        let mut first = None;
        let mut last = None;
        let mut paging = Paging::first(MAX_LIMIT);
        loop {
            let page = reader.runs(filter, &paging)?;
            for run in &page.items {
                if self.add_if_error_matches(run, filter) {
                    first.get_or_insert_with(|| Sighting::from(run));
                    last = Some(Sighting::from(run));
                }
            }
            paging.cursor = page.next;
            if paging.cursor.is_none() {
                break;
            }
        }
        self.ends.extend(first);
        self.ends.extend(last);
        Ok(())
    }

    /// The list of runs also has those in which only a result matches.
    fn add_if_error_matches(&mut self, run: &Run, filter: &Filter) -> bool {
        let Some(snippet) = error_snippet(&filter.searches, run) else {
            return false;
        };
        self.runs.insert(run.id);
        self.aborted_run_count += 1;
        if self.aborted_runs.len() < MAX_LISTED_ABORTED_RUNS {
            self.aborted_runs.push(AbortedRun {
                run_id: run.id,
                title: run.metadata.title().map(str::to_owned),
                started_at: run.started_at,
                snippet: snippet.text,
            });
        }
        true
    }

    fn how_often(&self) -> String {
        let times = plural(self.result_count + self.aborted_run_count, "time");
        let mut text = format!("{times} in {}", plural(self.runs.len(), "run"));
        if !self.results_by_host.is_empty() {
            text.push_str(&format!(", on {}", plural(self.results_by_host.len(), "host")));
        }
        if self.has_stopped_early {
            return format!("more than {text}");
        }
        text
    }
}

fn default_max_count(filter: &Filter, first_results: &[ResultSummary]) -> usize {
    if filter.searches.iter().all(|search| search.is_pasted) {
        DEFAULT_COUNTED_FOR_PASTE
    } else if first_results.iter().all(|result| result.status.went_wrong()) {
        DEFAULT_COUNTED_FOR_FAILURES
    } else {
        DEFAULT_COUNTED_FOR_WORDS
    }
}

fn reversed(filter: &Filter) -> Filter {
    Filter {
        is_oldest_first: !filter.is_oldest_first,
        ..filter.clone()
    }
}

/// Returns `None` if the filter rules out the errors that abort runs, which belong to no task and have no status.
fn filter_for_aborted_runs(filter: &Filter) -> Option<Filter> {
    let is_about_tasks = [&filter.task, &filter.role, &filter.action]
        .iter()
        .any(|names| !names.is_empty());
    let allows_aborted = filter.run_status.is_empty() || filter.run_status.contains(&RunStatus::Aborted);
    if is_about_tasks || !filter.status.is_empty() || !allows_aborted {
        return None;
    }
    Some(Filter {
        run_status: vec![RunStatus::Aborted],
        ..filter.clone()
    })
}

/// A sighting's place in history. Its own time would not do, since a controller's clock may be wrong.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Order {
    run_ordered_at: Time,
    run_id: RunId,
    number: u32,
}

fn order_of(reader: &mut Reader, sighting: &Sighting) -> Result<Order> {
    let run = reader.run(RunRef::Id(sighting.run_id))?.run;
    Ok(Order {
        run_ordered_at: run.ordered_at,
        run_id: run.id,
        // The error that aborts a run comes after all of its results.
        number: sighting.number.unwrap_or(u32::MAX),
    })
}

fn most_frequent_hosts(results_by_host: BTreeMap<String, usize>) -> Vec<HostCount> {
    let mut hosts: Vec<HostCount> = results_by_host
        .into_iter()
        .map(|(name, result_count)| HostCount { name, result_count })
        .collect();
    hosts.sort_by_key(|host| Reverse(host.result_count));
    hosts.truncate(MAX_LISTED_HOSTS);
    hosts
}

impl From<&ResultSummary> for Sighting {
    fn from(result: &ResultSummary) -> Self {
        Self {
            at: result.ended_at.or(result.started_at).unwrap_or(result.run_started_at),
            run_id: result.run_id,
            number: Some(result.number),
            host: Some(result.host.clone()),
        }
    }
}

impl From<&Run> for Sighting {
    fn from(run: &Run) -> Self {
        Self {
            at: run.started_at,
            run_id: run.id,
            number: None,
            host: None,
        }
    }
}
