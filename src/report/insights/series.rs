//! Reads the latest runs of one series, from which its insights are computed.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::alignment::{AlignedRun, Aligner, NameId};
use crate::store::{Reader, Result, TaskOutline};

const DEFAULT_RUNS_PER_SERIES: usize = 20;

/// The latest runs of one series, aligned with each other.
pub struct Series {
    pub id: String,
    pub(super) name: String,
    /// The name, followed by what tells it apart if another series has the same.
    pub label: String,
    pub(super) is_dry: bool,
    /// The runs, oldest first. With a filter on hosts, they are those that had one of the hosts.
    pub(super) runs: Vec<AlignedRun>,
    /// The latest runs, whichever hosts they had.
    pub(super) latest_runs: Vec<Run>,
    /// The tasks that the filter selects, or `None` if it says nothing about tasks.
    selected_tasks: Option<HashSet<NameId>>,
    /// The hosts that the filter selects, or `None` if it says nothing about hosts.
    selected_hosts: Option<HashSet<String>>,
}

pub fn runs_per_series(filter: &Filter) -> usize {
    filter.runs.unwrap_or(DEFAULT_RUNS_PER_SERIES)
}

impl Series {
    /// Gives `None` if no run of the series passes the filter.
    pub(super) fn read(reader: &mut Reader, series_id: &str, filter: &Filter) -> Result<Option<Self>> {
        let newest_first = reader.runs_of_series(series_id, filter, runs_per_series(filter))?;
        let Some(newest) = newest_first.first() else {
            return Ok(None);
        };
        let name = newest.series.clone().unwrap_or_default();
        let label = reader.series_label(newest)?.unwrap_or_default();
        let is_dry = newest.metadata.is_dry_run();

        let latest_runs = if filter.host.is_empty() {
            newest_first.clone()
        } else {
            let on_any_host = Filter {
                host: Vec::new(),
                ..filter.clone()
            };
            reader.runs_of_series(series_id, &on_any_host, runs_per_series(filter))?
        };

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
        Ok(Some(Self {
            id: series_id.to_owned(),
            name,
            label,
            is_dry,
            selected_tasks: select_tasks(reader, &runs, &within_run)?,
            selected_hosts: select_hosts(reader, &runs, &within_run)?,
            runs,
            latest_runs,
        }))
    }

    pub(super) fn has_selected_task(&self) -> bool {
        self.selected_tasks.as_ref().is_none_or(|names| !names.is_empty())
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

    /// The tasks that the filter selects, in all the runs.
    pub(super) fn tasks(&self) -> impl Iterator<Item = (NameId, &TaskOutline)> {
        let all_tasks = self
            .runs
            .iter()
            .flat_map(|aligned| aligned.name_ids.iter().copied().zip(&aligned.outline.tasks));
        all_tasks.filter(|&(name, _)| self.includes_task(name))
    }

    /// For each selected task that meets the condition in some run, the number of runs in which it does.
    pub(super) fn count_runs_by_task(&self, condition: impl Fn(&TaskOutline) -> bool) -> HashMap<NameId, usize> {
        let mut counted: HashSet<(NameId, RunId)> = HashSet::new();
        let mut run_counts = HashMap::new();
        for (name, task) in self.tasks() {
            if condition(task) && counted.insert((name, task.run_id)) {
                *run_counts.entry(name).or_default() += 1;
            }
        }
        run_counts
    }

    /// The number of runs that ran the selected task which ran most often.
    pub(super) fn most_runs_of_a_task(&self) -> usize {
        // A log that hides ok results has none for a task that ran.
        let run_counts = self.count_runs_by_task(|task| task.has_run() || task.counts.total() == 0);
        run_counts.into_values().max().unwrap_or(0)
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
