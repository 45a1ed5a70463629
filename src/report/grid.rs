//! The grid on a run's pages, with a row for each task and a column for each host.
//!
//! Hosts that have the same status in every row share a column, so hundreds of hosts take only a few columns.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::MAX_LISTED_HOSTS;
use crate::model::objects::{Run, Task};
use crate::model::status::Status;
use crate::phrasing::some_of;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// One grid reads about this many results at most, so a run with very many hosts gets fewer rows.
const MAX_RESULTS: i64 = 12_000;
const MIN_ROWS: usize = 3;
const MAX_NAMES_PER_COLUMN: usize = 40;

/// The statuses that earn a task a row, the most important first.
const STATUSES_BY_IMPORTANCE: [&[Status]; 4] = [
    &Status::FAILURES,
    &[Status::Ignored, Status::Rescued],
    &[Status::Changed],
    &[Status::Ok],
];

#[derive(Serialize)]
pub struct TaskGrid {
    pub tasks: Vec<Task>,
    /// The columns with failures come first.
    pub columns: Vec<Column>,
    /// How many hosts were left out because their columns did not fit.
    pub other_host_count: usize,
}

#[derive(Serialize)]
pub struct Column {
    /// The first of the hosts that share the column. The cells are its results.
    pub host: String,
    pub host_count: usize,
    /// The names of those hosts, as a phrase.
    pub hosts: String,
    /// A cell for each task, or `None` where the host has no result.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Cell {
    pub status: Status,
    pub result_number: u32,
}

/// One or more hosts on their way to becoming a [`Column`].
struct HostGroup {
    hosts: Vec<String>,
    /// The results of the first host.
    cells: Vec<Option<Cell>>,
}

/// How many rows a grid of this run may have, up to `max_rows`.
pub fn row_limit(run: &Run, max_rows: usize) -> usize {
    let affordable_rows = (MAX_RESULTS / run.host_count.max(1)) as usize;
    affordable_rows.max(MIN_ROWS).min(max_rows)
}

/// Picks up to `max_tasks` tasks, preferring those that failed and then those that changed. They come in run order.
pub fn notable_tasks(reader: &mut Reader, run: &Run, max_tasks: usize) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    let mut picked_numbers = HashSet::new();

    for statuses in STATUSES_BY_IMPORTANCE {
        if tasks.len() >= max_tasks {
            break;
        }
        let filter = Filter::of_statuses(statuses);
        let page = reader.tasks_of_run(run.reference(), &filter, &Paging::first(max_tasks))?;
        for task in page.items {
            if picked_numbers.insert(task.number) {
                tasks.push(task);
            }
        }
    }

    tasks.truncate(max_tasks);
    tasks.sort_by_key(|task| task.number);
    Ok(tasks)
}

/// Builds the grid of `tasks`, which must be in run order. With no `host_patterns`, it covers every host.
pub fn task_grid(
    reader: &mut Reader,
    run: &Run,
    tasks: Vec<Task>,
    host_patterns: &[Pattern],
    max_columns: usize,
) -> Result<TaskGrid> {
    let mut groups = group_for_each_host(reader, run, &tasks, host_patterns)?;

    // When there are only a few hosts, each keeps a column of its own.
    if groups.len() > max_columns / 2 {
        groups = merge_equal_statuses(groups);
    }
    sort_worst_first(&mut groups, &failed_hosts(reader, run)?);

    let other_host_count = groups.iter().skip(max_columns).map(|group| group.hosts.len()).sum();
    groups.truncate(max_columns);
    Ok(TaskGrid {
        tasks,
        columns: groups.into_iter().map(HostGroup::into_column).collect(),
        other_host_count,
    })
}

/// Reads the cells of each host that matches the patterns, in the order in which the run met the hosts.
fn group_for_each_host(
    reader: &mut Reader,
    run: &Run,
    tasks: &[Task],
    host_patterns: &[Pattern],
) -> Result<Vec<HostGroup>> {
    let mut groups = Vec::new();
    let mut group_of_host = HashMap::new();
    for host in reader.hosts_matching(run.reference(), host_patterns)? {
        group_of_host.insert(host.index, groups.len());
        groups.push(HostGroup {
            hosts: vec![host.name],
            cells: vec![None; tasks.len()],
        });
    }

    let task_numbers: Vec<u32> = tasks.iter().map(|task| task.number).collect();
    for result in reader.result_outlines(run.reference(), &task_numbers)? {
        // A result holds its task's index, which is one below the task's number.
        let task_number = result.task_index as u32 + 1;
        if let Some(&group_index) = group_of_host.get(&result.host_index)
            && let Ok(row) = task_numbers.binary_search(&task_number)
        {
            groups[group_index].cells[row] = Some(Cell {
                status: result.status,
                result_number: result.number,
            });
        }
    }
    Ok(groups)
}

/// Merges the groups that have the same status in every row.
fn merge_equal_statuses(groups: Vec<HostGroup>) -> Vec<HostGroup> {
    let mut merged: Vec<HostGroup> = Vec::new();
    let mut index_by_statuses: HashMap<Vec<Option<Status>>, usize> = HashMap::new();

    for group in groups {
        let statuses = group.statuses();
        if let Some(&index) = index_by_statuses.get(&statuses) {
            merged[index].hosts.extend(group.hosts);
        } else {
            index_by_statuses.insert(statuses, merged.len());
            merged.push(group);
        }
    }
    merged
}

fn failed_hosts(reader: &mut Reader, run: &Run) -> Result<HashSet<String>> {
    let filter = Filter::of_statuses(&Status::FAILURES);
    let page = reader.hosts_of_run(run.reference(), &filter, &Paging::ALL)?;
    Ok(page.items.into_iter().map(|host| host.name).collect())
}

/// Puts first the groups that show a failure, then those that failed in a task outside the grid, then the largest.
fn sort_worst_first(groups: &mut [HostGroup], failed_hosts: &HashSet<String>) {
    groups.sort_by_cached_key(|group| {
        let shows_failure = group.cells.iter().flatten().any(|cell| cell.status.is_failure());
        let mut listed_hosts = group.hosts.iter().take(MAX_LISTED_HOSTS);
        let has_failed_host = listed_hosts.any(|host| failed_hosts.contains(host));
        (
            Reverse(shows_failure),
            Reverse(has_failed_host),
            Reverse(group.hosts.len()),
            group.hosts[0].clone(),
        )
    });
}

impl HostGroup {
    fn statuses(&self) -> Vec<Option<Status>> {
        self.cells.iter().map(|cell| cell.map(|cell| cell.status)).collect()
    }

    fn into_column(self) -> Column {
        Column {
            host: self.hosts[0].clone(),
            host_count: self.hosts.len(),
            hosts: some_of(&self.hosts, self.hosts.len(), MAX_NAMES_PER_COLUMN),
            cells: self.cells,
        }
    }
}
