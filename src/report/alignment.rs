//! Matches up the tasks, hosts and results of different runs.
//!
//! A task's number and line change whenever the playbook is edited. So two tasks are taken to be the same [`Step`] if
//! they have the same play, the same name (with the role's prefix), and as many tasks of that name before them.

use std::hash::Hash;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};

use crate::model::objects::Run;
use crate::store::{Outline, Reader, Result, ResultOutline, TaskOutline};

/// Stands for a play's name and a task's name together, in all the runs that one [`Aligner`] has read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameId(u32);

/// Stands for a host's name, in all the runs that one [`Aligner`] has read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct HostId(u32);

/// What identifies a task from run to run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub name: NameId,
    /// How many tasks of that name came before this one.
    pub occurrence: u32,
}

/// What identifies a result from run to run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResultKey {
    pub step: Step,
    pub host: HostId,
}

/// Reads runs, and gives a name the same id in each of them.
#[derive(Default)]
pub struct Aligner {
    name_ids: HashMap<PlayAndTask, NameId>,
    host_ids: HashMap<Rc<str>, HostId>,
}

#[derive(PartialEq, Eq, Hash)]
struct PlayAndTask {
    play: Option<Rc<str>>,
    task: Option<String>,
}

pub struct AlignedRun {
    pub run: Run,
    pub outline: Outline,
    /// An id for each of the outline's tasks, in the same order.
    pub name_ids: Vec<NameId>,
    /// An id for each of the outline's hosts, in the same order.
    pub host_ids: Vec<HostId>,
}

pub struct AlignedResult {
    pub key: ResultKey,
    pub outline: ResultOutline,
}

/// A task that ran on at least one host, and whose duration is known.
pub struct TimedTask<'a> {
    pub step: Step,
    pub task: &'a TaskOutline,
    pub duration_ms: i64,
}

impl Aligner {
    pub fn read(&mut self, reader: &mut Reader, run: Run) -> Result<AlignedRun> {
        let mut outline = reader.outline(run.reference())?;
        let name_ids = outline.tasks.iter().map(|task| self.name_id(task)).collect();
        let host_ids = outline
            .hosts
            .iter_mut()
            .map(|host| self.host_id(&mut host.name))
            .collect();
        Ok(AlignedRun {
            run,
            outline,
            name_ids,
            host_ids,
        })
    }

    fn name_id(&mut self, task: &TaskOutline) -> NameId {
        let names = PlayAndTask {
            play: task.play.clone(),
            task: task.kind.name.clone(),
        };
        let unused_id = NameId(self.name_ids.len() as u32);
        *self.name_ids.entry(names).or_insert(unused_id)
    }

    /// This also makes the name share its memory with the same name in the other runs.
    fn host_id(&mut self, name: &mut Rc<str>) -> HostId {
        let unused_id = HostId(self.host_ids.len() as u32);
        let entry = self.host_ids.entry(Rc::clone(name));
        *name = Rc::clone(entry.key());
        *entry.or_insert(unused_id)
    }
}

impl AlignedRun {
    pub fn task_of(&self, result: &AlignedResult) -> &TaskOutline {
        &self.outline.tasks[result.outline.task_index]
    }

    pub fn host_name_of(&self, result: &AlignedResult) -> &str {
        &self.outline.hosts[result.outline.host_index].name
    }

    /// Reads, in run order, the results of the tasks whose names `is_wanted` accepts.
    pub fn results(&self, reader: &mut Reader, is_wanted: impl Fn(NameId) -> bool) -> Result<Vec<AlignedResult>> {
        let mut task_numbers = Vec::new();
        for (task, &name) in self.outline.tasks.iter().zip(&self.name_ids) {
            if is_wanted(name) {
                task_numbers.push(task.number);
            }
        }
        let outlines = reader.result_outlines(self.run.reference(), &task_numbers)?;

        // Occurrences are counted for each host, so it makes no difference which `serial` batch a host was in.
        let mut counts = HashMap::new();
        let mut results = Vec::with_capacity(outlines.len());
        for outline in outlines {
            let name = self.name_ids[outline.task_index];
            let host = self.host_ids[outline.host_index];
            let occurrence = count_occurrence(&mut counts, (name, host));
            let step = Step { name, occurrence };
            let key = ResultKey { step, host };
            results.push(AlignedResult { key, outline });
        }
        Ok(results)
    }

    /// The tasks that took time, in run order. Under `serial` each batch is a play, and has the same steps again.
    pub fn timed_tasks(&self) -> Vec<TimedTask<'_>> {
        let mut counts_in_play = HashMap::new();
        let mut counts_in_run = HashMap::new();
        let mut occurrences = HashMap::new();
        let mut timed = Vec::new();
        let tasks = self.outline.tasks.iter().zip(&self.name_ids);
        for ((task, &name), written_task) in tasks.zip(self.written_task_ids()) {
            let repetition = count_occurrence(&mut counts_in_play, (written_task, task.play_number));
            let occurrence = *occurrences
                .entry((written_task, repetition))
                .or_insert_with(|| count_occurrence(&mut counts_in_run, name));
            if task.has_run()
                && let Some(duration_ms) = task.duration_ms
            {
                let step = Step { name, occurrence };
                timed.push(TimedTask {
                    step,
                    task,
                    duration_ms,
                });
            }
        }
        timed
    }

    /// Two plays of one name look like two batches, but their tasks are written in different places. This gives each task
    /// a number that only those with its name and its place share.
    fn written_task_ids(&self) -> Vec<u32> {
        let mut ids_by_place = HashMap::new();
        let mut ids = Vec::new();
        for (task, &name) in self.outline.tasks.iter().zip(&self.name_ids) {
            let place = (name, &task.kind.path, task.kind.line, task.kind.handler);
            ids.push(*ids_by_place.entry(place).or_insert(task.number));
        }
        ids
    }
}

/// Counts one more occurrence of `key`, and returns how many there were before it.
pub fn count_occurrence<K: Eq + Hash>(counts: &mut HashMap<K, u32>, key: K) -> u32 {
    let count = counts.entry(key).or_default();
    let earlier = *count;
    *count += 1;
    earlier
}
