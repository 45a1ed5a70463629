//! Reads the latest runs of each series, from which the insights are computed.

use foldhash::{HashSet, HashSetExt};

use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::alignment::{AlignedRun, Aligner, NameId};
use crate::store::{ENDED_STATUSES, Reader, Result};

const MAX_SERIES: usize = 50;
const DEFAULT_RUNS_PER_SERIES: usize = 20;

/// The latest runs of one series, aligned with each other.
pub struct Series {
    pub(super) name: String,
    /// The runs, oldest first.
    pub(super) runs: Vec<AlignedRun>,
    /// The tasks that the filter selects, or `None` if it says nothing about tasks.
    selected_tasks: Option<HashSet<NameId>>,
    /// The hosts that the filter selects, or `None` if it says nothing about hosts.
    selected_hosts: Option<HashSet<String>>,
}

/// Reads the most recently run series that pass the filter.
/// Only runs that have ended count, and runs in check mode count only if the filter mentions them.
pub fn recent_series(reader: &mut Reader, filter: &Filter) -> Result<Vec<Series>> {
    let mut filter = filter.clone();
    filter.run_status = ENDED_STATUSES.to_vec();
    if !filter.mentions_check_mode() {
        filter.check_mode = vec![false];
    }

    let mut all_series = Vec::new();
    for series_id in reader.recent_series(&filter, MAX_SERIES)? {
        all_series.push(Series::read(reader, &series_id, &filter)?);
    }
    Ok(all_series)
}

impl Series {
    fn read(reader: &mut Reader, series_id: &str, filter: &Filter) -> Result<Self> {
        let run_count = filter.runs.unwrap_or(DEFAULT_RUNS_PER_SERIES);
        let newest_first = reader.runs_of_series(series_id, filter, run_count)?;
        let name = newest_first
            .first()
            .and_then(|run| run.series.clone())
            .unwrap_or_default();

        let mut aligner = Aligner::default();
        let mut runs = Vec::new();
        for run in newest_first.into_iter().rev() {
            runs.push(aligner.read(reader, run)?);
        }

        let within_run = Filter {
            host: filter.host.clone(),
            task: filter.task.clone(),
            role: filter.role.clone(),
            action: filter.action.clone(),
            ..Filter::default()
        };
        Ok(Self {
            name,
            selected_tasks: select_tasks(reader, &runs, &within_run)?,
            selected_hosts: select_hosts(reader, &runs, &within_run)?,
            runs,
        })
    }

    pub(super) fn has_task_filter(&self) -> bool {
        self.selected_tasks.is_some()
    }

    pub(super) fn includes_task(&self, name: NameId) -> bool {
        self.selected_tasks.as_ref().is_none_or(|names| names.contains(&name))
    }

    pub(super) fn includes_host(&self, host: &str) -> bool {
        self.selected_hosts.as_ref().is_none_or(|hosts| hosts.contains(host))
    }

    /// With a filter on hosts, a run is included only if it had one of those hosts.
    pub(super) fn includes_run(&self, run: &AlignedRun) -> bool {
        let Some(selected_hosts) = &self.selected_hosts else {
            return true;
        };
        run.outline.hosts.iter().any(|host| selected_hosts.contains(&host.name))
    }
}

/// The tasks that pass the filter in any of the runs, or `None` if it says nothing about tasks.
fn select_tasks(reader: &mut Reader, runs: &[AlignedRun], filter: &Filter) -> Result<Option<HashSet<NameId>>> {
    if filter.task.is_empty() && filter.role.is_empty() && filter.action.is_empty() {
        return Ok(None);
    }

    let mut names = HashSet::new();
    for aligned in runs {
        for task in reader
            .tasks_of_run(aligned.run.reference(), filter, &Paging::ALL)?
            .items
        {
            let task_index = task.number as usize - 1;
            names.insert(aligned.name_ids[task_index]);
        }
    }
    Ok(Some(names))
}

/// The hosts that pass the filter in any of the runs, or `None` if it says nothing about hosts.
fn select_hosts(reader: &mut Reader, runs: &[AlignedRun], filter: &Filter) -> Result<Option<HashSet<String>>> {
    if filter.host.is_empty() {
        return Ok(None);
    }

    let mut names = HashSet::new();
    for aligned in runs {
        for host in reader
            .hosts_of_run(aligned.run.reference(), filter, &Paging::ALL)?
            .items
        {
            names.insert(host.name);
        }
    }
    Ok(Some(names))
}
