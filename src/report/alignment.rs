//! Lines runs up: a task is matched by its play, its name with the role's prefix, and which of that name it is.

use std::hash::Hash;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};

use crate::model::objects::Run;
use crate::store::{Outline, Reader, Result, ResultOutline};

/// Numbers names, so that they are equal across the runs that it has read.
#[derive(Default)]
pub struct Aligner {
    tasks: HashMap<(Option<Rc<str>>, Option<String>), usize>,
    hosts: HashMap<String, usize>,
}

pub struct Aligned {
    pub run: Run,
    pub outline: Outline,
    /// The shared number of each of the outline's tasks, and of each of its hosts.
    pub names: Vec<usize>,
    pub hosts: Vec<usize>,
}

/// A name, and how many tasks of that name came before.
pub type Step = (usize, u32);
/// A step on a host.
pub type Place = (Step, usize);

impl Aligner {
    pub fn read(&mut self, reader: &mut Reader, run: Run) -> Result<Aligned> {
        let outline = reader.outline(run.reference())?;
        let names = outline
            .tasks
            .iter()
            .map(|task| number(&mut self.tasks, (task.play.clone(), task.kind.name.clone())));
        let hosts = outline
            .hosts
            .iter()
            .map(|host| number(&mut self.hosts, host.name.clone()));
        Ok(Aligned {
            names: names.collect(),
            hosts: hosts.collect(),
            run,
            outline,
        })
    }
}

fn number<K: Eq + Hash>(numbers: &mut HashMap<K, usize>, name: K) -> usize {
    let next = numbers.len();
    *numbers.entry(name).or_insert(next)
}

fn count_off<K: Eq + Hash>(counts: &mut HashMap<K, u32>, key: K) -> u32 {
    let count = counts.entry(key).or_default();
    std::mem::replace(count, *count + 1)
}

impl Aligned {
    /// The results of the names that `is_wanted` picks. They are counted off by host, so batches make no difference.
    pub fn results(
        &self,
        reader: &mut Reader,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<(Place, ResultOutline)>> {
        let tasks = (1..)
            .zip(&self.names)
            .filter(|&(_, &name)| is_wanted(name))
            .map(|(number, _)| number);
        let marks = reader.result_outlines(self.run.reference(), &tasks.collect::<Vec<_>>())?;
        let mut seen = HashMap::new();
        let place = |mark: ResultOutline| {
            let (name, host) = (self.names[mark.task], self.hosts[mark.host]);
            (((name, count_off(&mut seen, (name, host))), host), mark)
        };
        Ok(marks.into_iter().map(place).collect())
    }

    /// The step of each task. Under `serial`, each batch has the same steps again.
    pub fn steps(&self) -> Vec<Step> {
        let mut seen = HashMap::new();
        let tasks = self.outline.tasks.iter().zip(&self.names);
        tasks
            .map(|(task, &name)| (name, count_off(&mut seen, (name, task.play_number))))
            .collect()
    }
}
