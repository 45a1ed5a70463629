//! What to fix in the playbooks, judged within each series by its latest runs.

mod drift;
mod flaky;
mod slow;
mod tracks;

use foldhash::{HashSet, HashSetExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use drift::Drift;
pub use flaky::Flaky;
pub use slow::Slow;

use super::TaskName;
use super::alignment::{Aligned, Aligner};
use crate::model::id::RunId;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{ENDED, Reader, Result, TaskOutline};

/// The most recently run series are looked at.
const SERIES: usize = 50;
const USUAL_RUNS: usize = 20;

/// What every insight says.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub series: String,
    #[serde(flatten)]
    pub name: TaskName,
    /// Why it is listed, in a sentence.
    pub evidence: String,
    /// The ids of the runs that show it, newest first.
    #[schema(value_type = Vec<i64>)]
    pub runs: Vec<RunId>,
    /// Each run that had the task, oldest first.
    pub history: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// The hosts that changed, the hosts that failed or retried, or the milliseconds taken.
    pub value: i64,
}

pub trait Insight: Sized {
    fn find(reader: &mut Reader, series: &Series) -> Result<Vec<Self>>;

    /// The heaviest is listed first.
    fn weight(&self) -> i64;
}

pub struct Series {
    name: String,
    /// Oldest first.
    runs: Vec<Aligned>,
    /// The names and hosts that the filter asks for, if it asks for some.
    names: Option<HashSet<usize>>,
    hosts: Option<HashSet<String>>,
}

pub fn insights<I: Insight>(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<Page<I>> {
    let series = recent_series(reader, filter)?;
    find_in_series(reader, &series, paging)
}

pub fn recent_series(reader: &mut Reader, filter: &Filter) -> Result<Vec<Series>> {
    let mut filter = Filter {
        run_status: ENDED.into(),
        ..filter.clone()
    };
    if !filter.asks_about_dry_runs() {
        filter.check_mode = vec![false];
    }
    reader
        .recent_series(&filter, SERIES)?
        .into_iter()
        .map(|name| Series::read(reader, name, &filter))
        .collect()
}

pub fn find_in_series<I: Insight>(reader: &mut Reader, all: &[Series], paging: &Paging) -> Result<Page<I>> {
    let mut found = Vec::new();
    for series in all {
        found.extend(I::find(reader, series)?);
    }
    found.sort_by_key(|insight| -insight.weight());
    Ok(paging.part_of(found)?)
}

impl Series {
    fn read(reader: &mut Reader, name: String, filter: &Filter) -> Result<Self> {
        let Filter {
            host,
            task,
            role,
            action,
            ..
        } = filter.clone();
        let (asks_for_hosts, asks_for_tasks) = (!host.is_empty(), task.len() + role.len() + action.len() > 0);
        let parts = Filter {
            host,
            task,
            role,
            action,
            ..Filter::default()
        };
        let (mut aligner, mut runs) = (Aligner::default(), Vec::new());
        let (mut names, mut hosts) = (asks_for_tasks.then(HashSet::new), asks_for_hosts.then(HashSet::new));
        for run in reader
            .runs_of_series(&name, filter, filter.runs.unwrap_or(USUAL_RUNS))?
            .into_iter()
            .rev()
        {
            let aligned = aligner.read(reader, run)?;
            if let Some(names) = &mut names {
                let tasks = reader
                    .tasks_of_run(aligned.run.reference(), &parts, &Paging::ALL)?
                    .items;
                names.extend(tasks.iter().map(|task| aligned.names[task.number as usize - 1]));
            }
            if let Some(hosts) = &mut hosts {
                let found = reader
                    .hosts_of_run(aligned.run.reference(), &parts, &Paging::ALL)?
                    .items;
                hosts.extend(found.into_iter().map(|host| host.name));
            }
            runs.push(aligned);
        }
        Ok(Self {
            name,
            runs,
            names,
            hosts,
        })
    }

    fn is_asked_for(&self, name: usize) -> bool {
        self.names.as_ref().is_none_or(|names| names.contains(&name))
    }

    fn finding(&self, task: &TaskOutline, evidence: String, runs: Vec<RunId>, history: Vec<Point>) -> Finding {
        Finding {
            series: self.name.clone(),
            name: task.into(),
            evidence,
            runs,
            history,
        }
    }
}

#[deprecated(note = "use recent_series")]
pub fn recent(reader: &mut Reader, filter: &Filter) -> Result<Vec<Series>> {
    recent_series(reader, filter)
}

#[deprecated(note = "use find_in_series")]
pub fn among<I: Insight>(reader: &mut Reader, all: &[Series], paging: &Paging) -> Result<Page<I>> {
    find_in_series(reader, all, paging)
}
