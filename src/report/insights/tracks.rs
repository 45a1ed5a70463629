//! How a task fared on each host, run by run.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Point, Series};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{RecapCheck, Status};
use crate::report::alignment::{Aligned, Step};
use crate::store::{Reader, Result, TaskOutline};

#[derive(Clone, Copy)]
pub struct Turn {
    pub status: Status,
    pub was_retried: bool,
}

/// A turn for each run of the series, or none where the run says nothing of the task on that host.
pub type Track = Vec<Option<Turn>>;

pub struct TaskTracks<'a> {
    /// As the latest run had it.
    pub task: &'a TaskOutline,
    pub hosts: BTreeMap<&'a str, Track>,
}

impl Series {
    /// The tasks that `is_suspect` picks in at least so many runs. Only their results are read.
    pub(super) fn suspects(&self, least: usize, is_suspect: impl Fn(&TaskOutline) -> bool) -> HashSet<usize> {
        let mut runs = HashMap::<_, HashSet<_>>::new();
        for (task, &name) in self
            .runs
            .iter()
            .flat_map(|run| run.outline.tasks.iter().zip(&run.names))
        {
            if is_suspect(task) && self.is_asked_for(name) {
                runs.entry(name).or_default().insert(task.run_id);
            }
        }
        runs.into_iter()
            .filter(|(_, runs)| runs.len() >= least)
            .map(|(name, _)| name)
            .collect()
    }

    pub(super) fn tracks(&self, reader: &mut Reader, names: &HashSet<usize>) -> Result<Vec<TaskTracks<'_>>> {
        let mut steps = BTreeMap::<Step, TaskTracks>::new();
        let unshown: Vec<_> = self.runs.iter().map(unshown_turns).collect();
        for (index, run) in self.runs.iter().enumerate() {
            for ((step, _), mark) in run.results(reader, |name| names.contains(&name))? {
                let (task, host) = (&run.outline.tasks[mark.task], &*run.outline.hosts[mark.host].name);
                if self.hosts.as_ref().is_none_or(|hosts| hosts.contains(host)) {
                    let tracks = steps.entry(step).or_insert(TaskTracks {
                        task,
                        hosts: BTreeMap::new(),
                    });
                    tracks.task = task;
                    let blank = || unshown.iter().map(|turns| turns.get(host).copied()).collect();
                    let turn = Turn {
                        status: mark.status,
                        was_retried: mark.retry_count > 0,
                    };
                    tracks.hosts.entry(host).or_insert_with(blank)[index] = (!mark.is_unreachable).then_some(turn);
                }
            }
        }
        Ok(steps.into_values().collect())
    }

    /// For each run that tried the task, on how many hosts `counts` holds.
    pub(super) fn history(&self, tracks: &TaskTracks, counts: impl Fn(Turn) -> bool) -> Vec<Point> {
        let point = |(index, run): (usize, &Aligned)| {
            let tried = tracks.hosts.values().filter_map(|track| track[index]);
            let turns: Vec<_> = tried.filter(|turn| turn.status != Status::Skipped).collect();
            let value = turns.iter().filter(|&&turn| counts(turn)).count() as i64;
            (!turns.is_empty()).then_some(Point {
                run_id: run.run.id,
                value,
            })
        };
        self.runs.iter().enumerate().filter_map(point).collect()
    }
}

/// A host that got through the whole playbook with no result for a task did without it, unless the log hides lines.
fn unshown_turns(Aligned { run, outline, .. }: &Aligned) -> HashMap<&str, Turn> {
    let has_all_tasks = run.metadata.covers_tasks_of(&RunMetadata::default());
    let status = if run.recap_check == RecapCheck::Partial {
        Status::Ok
    } else {
        Status::Skipped
    };
    let through = outline
        .hosts
        .iter()
        .filter(|host| has_all_tasks && run.status.has_finished() && !host.status.is_failure());
    through
        .map(|host| {
            (
                &*host.name,
                Turn {
                    status,
                    was_retried: false,
                },
            )
        })
        .collect()
}
