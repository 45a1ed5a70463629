//! Tasks by hosts. Hosts that fared alike share a column, so that hundreds of them take a few.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::OnHosts;
use crate::model::objects::{Run, Task};
use crate::model::status::Status;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{Reader, Result};

/// The results that one grid may read, which leaves a run with very many hosts fewer rows.
const RESULTS: i64 = 12_000;
const LEAST_ROWS: usize = 3;

#[derive(Serialize)]
pub struct Grid {
    pub tasks: Vec<Task>,
    /// The worst first.
    pub columns: Vec<Column>,
    /// Hosts that would need further columns.
    pub other_host_count: usize,
}

#[derive(Serialize)]
pub struct Column {
    pub host: String,
    pub host_count: usize,
    pub hosts: String,
    /// For each task, the status and the number of `host`'s result.
    pub cells: Vec<Option<(Status, u32)>>,
}

pub fn rows_within(run: &Run, most: usize) -> usize {
    most.min(LEAST_ROWS.max((RESULTS / run.host_count.max(1)) as usize))
}

/// As many tasks as there are rows, in run order: those that failed, then those that changed, then the others.
pub fn telling_tasks(reader: &mut Reader, run: &Run, rows: usize) -> Result<Vec<Task>> {
    use Status::{Changed, Failed, Ignored, Ok, Rescued, Unreachable};
    let (mut tasks, mut taken) = (Vec::new(), HashSet::new());
    for status in [
        vec![Failed, Unreachable],
        vec![Ignored, Rescued],
        vec![Changed],
        vec![Ok],
    ] {
        if tasks.len() < rows {
            let found = reader.tasks_of_run(
                run.reference(),
                &Filter {
                    status,
                    ..Filter::default()
                },
                &Paging::first(rows),
            )?;
            tasks.extend(found.items.into_iter().filter(|task| taken.insert(task.number)));
        }
    }
    tasks.truncate(rows);
    tasks.sort_by_key(|task| task.number);
    Result::Ok(tasks)
}

/// `tasks` are in run order, and `hosts` are patterns.
pub fn grid(reader: &mut Reader, run: &Run, tasks: Vec<Task>, hosts: &[String], most_columns: usize) -> Result<Grid> {
    let numbers: Vec<_> = tasks.iter().map(|task| task.number).collect();
    let names = reader.host_names(run.reference(), hosts)?;
    let mut cells: HashMap<_, _> = names
        .iter()
        .map(|&(index, _)| (index, vec![None; tasks.len()]))
        .collect();
    for mark in reader.result_outlines(run.reference(), &numbers)? {
        if let (Some(cells), Ok(row)) = (
            cells.get_mut(&mark.host),
            numbers.binary_search(&(mark.task as u32 + 1)),
        ) {
            cells[row] = Some((mark.status, mark.number));
        }
    }
    let (mut groups, mut known) = (Vec::<(OnHosts, Vec<Option<(Status, u32)>>)>::new(), HashMap::new());
    for (index, name) in &names {
        let cells = cells.remove(index).unwrap_or_default();
        let statuses: Vec<_> = cells.iter().map(|cell| cell.map(|(status, _)| status)).collect();
        // A few hosts each keep a column of their own.
        let key = (statuses, (names.len() <= most_columns / 2).then_some(index));
        let group = *known.entry(key).or_insert(groups.len());
        groups.extend((group == groups.len()).then(|| (OnHosts::default(), cells)));
        groups[group].0.add(name, 0);
    }
    let failing = Filter {
        status: vec![Status::Failed, Status::Unreachable],
        ..Filter::default()
    };
    let failed = reader.hosts_of_run(run.reference(), &failing, &Paging::ALL)?.items;
    let failed: HashSet<_> = failed.into_iter().map(|host| host.name).collect();
    groups.sort_by_cached_key(|(on, cells)| {
        let has = |is_wanted: fn(Status) -> bool| cells.iter().flatten().any(|&(status, _)| is_wanted(status));
        let fails_elsewhere = on.hosts.iter().any(|host| failed.contains(host));
        (
            !has(Status::is_failure),
            !fails_elsewhere,
            std::cmp::Reverse(on.host_count),
            on.hosts[0].clone(),
        )
    });
    let other_host_count = groups
        .drain(most_columns.min(groups.len())..)
        .map(|(on, _)| on.host_count)
        .sum();
    let column = |(on, cells): (OnHosts, _)| Column {
        host: on.hosts[0].clone(),
        host_count: on.host_count,
        hosts: on.some(40),
        cells,
    };
    Ok(Grid {
        tasks,
        columns: groups.into_iter().map(column).collect(),
        other_host_count,
    })
}
