//! What differs between a run and a baseline, by default the last run of its series that succeeded.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::alignment::{Aligned, Aligner, Place};
use super::setup;
pub use super::setup::{FileChange, SettingChange};
use super::{AffectedHosts, TaskName};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::status::{RecapCheck, RunStatus, Status};
use crate::store::{self, Reader, Result, ResultOutline, TaskOutline};

const ROWS_PER_LIST: usize = 500;
/// How far to look for a baseline that tags or a limit did not narrow.
const SUCCESSES_BACK: usize = 20;
/// A task is much slower if it takes this many times as long, and this much longer.
const SLOWER: (i64, i64) = (2, 1000);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub run: Run,
    pub against: Run,
    pub newly_failed: Vec<StatusChange>,
    pub still_failing: Vec<StatusChange>,
    pub recovered: Vec<StatusChange>,
    /// Any other difference in status.
    pub changed: Vec<StatusChange>,
    pub tasks_added: Vec<TaskName>,
    pub tasks_gone: Vec<TaskName>,
    pub hosts_added: Vec<String>,
    pub hosts_gone: Vec<String>,
    /// The baseline's results that this run stopped short of.
    pub not_reached: usize,
    /// Results with the same status in both, other than failures.
    pub same: usize,
    pub slower: Vec<Slowdown>,
    /// Arguments, versions and the git commit.
    pub settings: Vec<SettingChange>,
    pub files: Vec<FileChange>,
    /// Rows left out of the lists, which hold 500 each.
    pub omitted: usize,
}

/// A task that went from one status to another on some hosts.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Shift)]
pub struct StatusChange {
    #[serde(flatten)]
    pub name: TaskName,
    /// Null if the baseline has no such result.
    pub before: Option<Status>,
    pub after: Status,
    #[serde(flatten)]
    pub on: AffectedHosts,
    /// For a failure, that of the first host.
    pub message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Slowdown {
    #[serde(flatten)]
    pub name: TaskName,
    pub before_ms: i64,
    pub after_ms: i64,
}

pub fn compare(
    reader: &mut Reader,
    run: RunRef,
    against: Option<RunRef>,
) -> std::result::Result<Comparison, CompareError> {
    let run = reader.run(run)?;
    let against = against.map_or_else(|| last_success(reader, &run.run), Ok)?;
    let against = reader.run(against)?;
    let (settings, mut files) = (
        setup::settings(&against, &run),
        setup::files(reader, &against.run, &run.run)?,
    );
    let aligner = &mut Aligner::default();
    let (before, after) = (
        Side::read(reader, aligner, against.run)?,
        Side::read(reader, aligner, run.run)?,
    );
    let (mut gone, mut added) = (before.missing_from(&after), after.missing_from(&before));
    let ([mut newly_failed, mut still_failing, mut recovered, mut changed], same) = shifts(&before, &after);
    let mut slower = slowdowns(&before.aligned, &after.aligned);
    let omitted = [&mut newly_failed, &mut still_failing, &mut recovered, &mut changed]
        .map(cap)
        .iter()
        .sum::<usize>()
        + [&mut gone, &mut added]
            .map(|side| cap(&mut side.tasks) + cap(&mut side.hosts))
            .iter()
            .sum::<usize>()
        + cap(&mut slower)
        + cap(&mut files);
    for shift in newly_failed.iter_mut().chain(&mut still_failing) {
        shift.message = reader
            .result(after.aligned.run.reference(), shift.on.results[0])?
            .summary
            .message;
    }
    Ok(Comparison {
        run: after.aligned.run,
        against: before.aligned.run,
        newly_failed,
        still_failing,
        recovered,
        changed,
        tasks_added: added.tasks,
        tasks_gone: gone.tasks,
        hosts_added: added.hosts,
        hosts_gone: gone.hosts,
        not_reached: gone.not_reached,
        same,
        slower,
        settings,
        files,
        omitted,
    })
}

fn cap<T>(list: &mut Vec<T>) -> usize {
    list.drain(ROWS_PER_LIST.min(list.len())..).count()
}

fn last_success(reader: &mut Reader, run: &Run) -> std::result::Result<RunRef, CompareError> {
    let successes = reader.runs_before(run, &[RunStatus::Succeeded], SUCCESSES_BACK)?;
    let is_as_wide =
        |other: &&Run| other.metadata.covers_tasks_of(&run.metadata) && other.metadata.covers_hosts_of(&run.metadata);
    let found = successes.iter().find(is_as_wide).or(successes.first());
    found.map(Run::reference).ok_or_else(|| {
        CompareError::NoBaseline(match run.series.clone() {
            Some(series) => NoBaseline::NoEarlierSuccess { run: run.id, series },
            None => NoBaseline::NoSeries(run.id),
        })
    })
}

struct Side {
    aligned: Aligned,
    results: Vec<(Place, ResultOutline)>,
    by_place: HashMap<Place, ResultOutline>,
}

/// What one run has and the other lacks.
#[derive(Default)]
struct Missing {
    tasks: Vec<TaskName>,
    hosts: Vec<String>,
    not_reached: usize,
}

impl Side {
    fn read(reader: &mut Reader, aligner: &mut Aligner, run: Run) -> Result<Self> {
        let aligned = aligner.read(reader, run)?;
        let results = aligned.results(reader, |_| true)?;
        Ok(Self {
            by_place: results.iter().copied().collect(),
            aligned,
            results,
        })
    }

    /// Whether all hosts stopped at once, as after Ctrl-C, `any_errors_fatal` or a failed batch.
    fn has_halted(&self) -> bool {
        let last_task = self
            .results
            .last()
            .map(|(_, mark)| self.aligned.outline.tasks[mark.task].counts);
        !self.aligned.run.status.has_finished()
            || last_task.is_some_and(|counts| counts.failed + counts.unreachable > 0)
    }

    /// For each host, the numbers of `other`'s results that a failure kept it from in this run.
    fn stretches_missed(&self, other: &Self) -> HashMap<usize, Vec<Range<u32>>> {
        #[derive(Default)]
        struct Way {
            last_shared: u32,
            is_in_rescue: bool,
            missed: Vec<Range<u32>>,
        }
        let mut ways = HashMap::<_, Way>::new();
        for (place, mark) in &self.results {
            let way = ways.entry(place.1).or_default();
            if let Some(twin) = other.by_place.get(place) {
                way.missed
                    .extend(std::mem::take(&mut way.is_in_rescue).then_some(way.last_shared..twin.number));
                way.last_shared = twin.number;
            }
            way.is_in_rescue |= mark.status == Status::Rescued;
            way.missed
                .extend(mark.status.is_failure().then_some(way.last_shared..u32::MAX));
        }
        let has_halted = self.has_halted();
        let finish = |(host, mut way): (usize, Way)| {
            way.missed
                .extend((has_halted || way.is_in_rescue).then_some(way.last_shared..u32::MAX));
            (host, way.missed)
        };
        ways.into_iter().map(finish).collect()
    }

    fn missing_from(&self, other: &Self) -> Missing {
        let (outline, missed, has_halted) = (&self.aligned.outline, other.stretches_missed(self), other.has_halted());
        let [their_names, their_hosts]: [HashSet<_>; 2] =
            [&other.aligned.names, &other.aligned.hosts].map(|numbers| numbers.iter().copied().collect());
        let (shared, own): (Vec<_>, Vec<_>) = self
            .results
            .iter()
            .partition(|(place, _)| other.by_place.contains_key(place));
        let last_shared = shared.last().map_or(0, |(_, mark)| mark.number);
        let mut known_steps: HashSet<_> = shared.iter().map(|((step, _), _)| *step).collect();
        let hides_results = other.aligned.run.recap_check == RecapCheck::Partial;
        let (mut missing, mut is_gone) = (Missing::default(), HashMap::new());
        for ((step, host), mark) in own {
            // A host of a later play or batch is absent from a halted run without being gone.
            let is_host_gone = !their_hosts.contains(&host)
                && *is_gone.entry(host).or_insert_with(|| {
                    let is_gone = !has_halted || mark.number < last_shared;
                    missing
                        .hosts
                        .extend(is_gone.then(|| outline.hosts[mark.host].name.clone()));
                    is_gone
                });
            let was_out_of_reach = match missed.get(&host) {
                Some(stretches) => stretches.iter().any(|stretch| stretch.contains(&mark.number)),
                None => has_halted && mark.number > last_shared,
            };
            let may_be_there = hides_results && matches!(mark.status, Status::Ok | Status::Skipped)
                || is_host_gone && their_names.contains(&step.0);
            let task = &outline.tasks[mark.task];
            if was_out_of_reach {
                missing.not_reached += usize::from(!is_host_gone && !task.kind.handler);
            } else if !may_be_there && !task.kind.handler && known_steps.insert(step) {
                missing.tasks.push(task.into());
            }
        }
        missing
    }
}

/// What newly failed, still fails, recovered and otherwise changed, and how many results stayed the same.
fn shifts(before: &Side, after: &Side) -> ([Vec<StatusChange>; 4], usize) {
    let (mut lists, mut rows, mut same) = (<[Vec<StatusChange>; 4]>::default(), HashMap::new(), 0);
    for (place, mark) in &after.results {
        let earlier = before.by_place.get(place).map(|twin| twin.status);
        let list = match (earlier.map(Status::is_failure), mark.status.is_failure()) {
            (None | Some(false), true) => &mut lists[0],
            (Some(true), true) => &mut lists[1],
            (Some(true), false) => &mut lists[2],
            (Some(false), false) if earlier != Some(mark.status) => &mut lists[3],
            _ => {
                same += usize::from(earlier.is_some());
                continue;
            }
        };
        let outline = &after.aligned.outline;
        let row = *rows.entry((place.0, earlier, mark.status)).or_insert_with(|| {
            let name = (&outline.tasks[mark.task]).into();
            list.push(StatusChange {
                name,
                before: earlier,
                after: mark.status,
                on: AffectedHosts::default(),
                message: None,
            });
            list.len() - 1
        });
        list[row].on.add(&outline.hosts[mark.host].name, mark.number);
    }
    (lists, same)
}

/// The greatest loss of time first. Of a task's batches, the slowest counts.
fn slowdowns(before: &Aligned, after: &Aligned) -> Vec<Slowdown> {
    let [earlier, later] = [before, after].map(|run| {
        let mut times: Vec<_> = run.steps().into_iter().zip(&run.outline.tasks).collect();
        times.retain(|(_, task)| task.counts.total() > task.counts.skipped);
        times.sort_by_key(|(_, task)| task.duration_ms);
        times.into_iter().collect::<HashMap<_, _>>()
    });
    let slowdown = |(step, task): (_, &TaskOutline)| {
        let (before_ms, after_ms) = (earlier.get(&step)?.duration_ms?, task.duration_ms?);
        let is_much_slower = after_ms >= (before_ms * SLOWER.0).max(before_ms + SLOWER.1);
        is_much_slower.then(|| {
            (
                task.number,
                Slowdown {
                    name: task.into(),
                    before_ms,
                    after_ms,
                },
            )
        })
    };
    let mut slower: Vec<_> = later.into_iter().filter_map(slowdown).collect();
    slower.sort_by_key(|(number, task)| (task.before_ms - task.after_ms, *number));
    slower.into_iter().map(|(_, task)| task).collect()
}

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}; name a second run to compare it against")]
    NoBaseline(NoBaseline),
}

/// Why no run was found to compare with.
#[derive(Debug, thiserror::Error)]
pub enum NoBaseline {
    #[error("no run of {series:?} succeeded before run {run}")]
    NoEarlierSuccess { run: RunId, series: String },
    #[error("run {0} has no name or playbook, and so no series")]
    NoSeries(RunId),
}

#[deprecated(note = "use StatusChange")]
pub type Shift = StatusChange;
