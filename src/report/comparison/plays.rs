//! Finds where each play of one run begins among the results of the run that it is compared with.

use foldhash::{HashMap, HashMapExt};

use super::compared_run::ComparedRun;
use crate::report::alignment::count_occurrence;

/// What identifies a play from run to run. Its `serial` batches count as one play.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PlayKey<'a> {
    name: Option<&'a str>,
    /// How many plays of that name came before this one.
    occurrence: u32,
}

/// The numbers of the first and the last result of a play.
struct ResultSpan {
    first: u32,
    last: u32,
}

/// For each task of `other`, the result number in `run` before which that task's play cannot have begun.
pub struct PlayStarts {
    by_task_index: Vec<u32>,
}

impl PlayStarts {
    pub fn new(run: &ComparedRun, other: &ComparedRun) -> Self {
        let spans = result_spans(run);
        let mut by_task_index = Vec::new();
        let mut after_shared_plays = 0;
        for play in play_of_each_task(other) {
            if let Some(span) = spans.get(&play) {
                by_task_index.push(span.first);
                after_shared_plays = span.last + 1;
            } else {
                by_task_index.push(after_shared_plays);
            }
        }
        Self { by_task_index }
    }

    pub fn of_task(&self, task_index: usize) -> u32 {
        self.by_task_index[task_index]
    }

    pub fn of_last_play(&self) -> u32 {
        self.by_task_index.last().copied().unwrap_or(0)
    }
}

fn result_spans(run: &ComparedRun) -> HashMap<PlayKey<'_>, ResultSpan> {
    let plays = play_of_each_task(run);
    let mut spans = HashMap::new();
    for result in &run.results {
        let number = result.outline.number;
        let span = spans.entry(plays[result.outline.task_index]).or_insert(ResultSpan {
            first: number,
            last: number,
        });
        span.last = number;
    }
    spans
}

/// Plays of one name that follow each other are batches of one play, unless a host has results in both.
fn play_of_each_task(run: &ComparedRun) -> Vec<PlayKey<'_>> {
    let mut hosts_by_play_number: HashMap<u32, Vec<usize>> = HashMap::new();
    for result in &run.results {
        let play_number = run.aligned.task_of(result).play_number;
        hosts_by_play_number
            .entry(play_number)
            .or_default()
            .push(result.outline.host_index);
    }

    let mut counts_by_name: HashMap<Option<&str>, u32> = HashMap::new();
    let mut last_play_by_host: HashMap<usize, PlayKey> = HashMap::new();
    let mut plays: Vec<PlayKey> = Vec::new();
    for tasks in run
        .aligned
        .outline
        .tasks
        .chunk_by(|task, next| task.play_number == next.play_number)
    {
        let name = tasks[0].play.as_deref();
        let hosts = hosts_by_play_number.remove(&tasks[0].play_number).unwrap_or_default();
        let continued = plays.last().copied().filter(|previous| {
            previous.name == name && hosts.iter().all(|host| last_play_by_host.get(host) != Some(previous))
        });
        let play = continued.unwrap_or_else(|| {
            let occurrence = count_occurrence(&mut counts_by_name, name);
            PlayKey { name, occurrence }
        });

        last_play_by_host.extend(hosts.into_iter().map(|host| (host, play)));
        plays.extend(tasks.iter().map(|_| play));
    }
    plays
}
