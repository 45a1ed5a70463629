//! Adds an ARA playbook's plays, tasks and results to its run. ARA files every `serial` batch under the first, so they
//! are put back in order by their times.

use std::collections::{HashMap, VecDeque};

use super::events::{self, UnfilledResult};
use super::hosts::Hosts;
use super::objects::HostResult;
use super::source::{AraSource, ResultsRead};
use crate::import::structured::run::StructuredRun;
use crate::import::task_kind::gathers_facts;
use crate::model::action::module_of;
use crate::model::event::{PlayStart, TaskKind};
use crate::model::time::Time;

pub fn add_plays_and_results<S: AraSource>(
    run: &mut StructuredRun,
    source: &mut S,
    playbook: i64,
    hosts: &mut Hosts,
) -> Result<(), S::Error> {
    let mut timeline = Timeline::default();
    for play in source.plays(playbook)? {
        timeline.schedule(play.started.time(), Step::Play(events::play_start(play)));
    }
    let tasks = source.tasks(playbook)?;
    for task in &tasks {
        run.follow_task(&task.id.to_string(), task.uuid);
        timeline.task_kinds.insert(task.id, events::task_kind(task));
        timeline.schedule(task.started.time(), Step::Task { id: task.id });
    }
    timeline.sort();

    let mut read = ResultsRead::default();
    loop {
        let page = source.results(playbook, read)?;
        if page.is_empty() {
            break;
        }
        for result in page {
            read.count += 1;
            read.last_id = result.id;
            let task_id = result.task;
            let unfilled = with_hosts_and_facts(result, &timeline.kind_of(task_id), source, hosts)?;
            timeline.add_result(run, task_id, unfilled);
        }
    }
    timeline.start_remaining(run);

    for task in &tasks {
        let number = run.first_number_of(&task.id.to_string());
        for notice in events::notices(task, number, task.started.time()) {
            run.draft.add_notice(notice);
        }
    }
    Ok(())
}

/// ARA may have a host's facts although the result that gathered them has no content.
fn with_hosts_and_facts<S: AraSource>(
    result: HostResult,
    kind: &TaskKind,
    source: &mut S,
    hosts: &mut Hosts,
) -> Result<UnfilledResult, S::Error> {
    let host_id = result.host;
    let host = hosts.name(source, host_id)?;
    let mut delegates = Vec::new();
    for &id in &result.delegated_to {
        delegates.push(hosts.name(source, id)?);
    }
    let mut unfilled = UnfilledResult::new(result, host, delegates);

    let module = module_of(kind.action.as_deref().unwrap_or_default());
    let has_succeeded = unfilled.result.status.has_succeeded();
    if gathers_facts(module) && has_succeeded && !unfilled.dict.contains_key("ansible_facts") {
        unfilled.add_facts(source.host(host_id)?.facts);
    }
    Ok(unfilled)
}

/// The plays and tasks that have not been added to the run yet.
#[derive(Default)]
struct Timeline {
    upcoming: VecDeque<ScheduledStep>,
    task_kinds: HashMap<i64, TaskKind>,
}

struct ScheduledStep {
    at: Option<Time>,
    step: Step,
}

enum Step {
    Play(PlayStart),
    Task { id: i64 },
}

impl Timeline {
    fn schedule(&mut self, at: Option<Time>, step: Step) {
        self.upcoming.push_back(ScheduledStep { at, step });
    }

    fn sort(&mut self) {
        self.upcoming.make_contiguous().sort_by_key(|scheduled| scheduled.at);
    }

    /// Adds a result, after the plays and tasks that had started by the time that it ended.
    fn add_result(&mut self, run: &mut StructuredRun, task_id: i64, unfilled: UnfilledResult) {
        let UnfilledResult { result, dict } = unfilled;
        let result_at = result.at.max(result.started_at);
        while let Some(scheduled) = self.upcoming.pop_front_if(|next| next.at <= result_at) {
            self.start(run, scheduled);
        }

        // A task has one row for all its batches, so in a later batch it starts with its first result.
        let id = task_id.to_string();
        run.ensure_task(&id, self.kind_of(task_id), result.started_at);
        run.add_result(&id, result, dict);
    }

    fn start_remaining(&mut self, run: &mut StructuredRun) {
        while let Some(scheduled) = self.upcoming.pop_front() {
            self.start(run, scheduled);
        }
    }

    fn start(&self, run: &mut StructuredRun, scheduled: ScheduledStep) {
        match scheduled.step {
            Step::Play(play) => run.start_play(play),
            Step::Task { id } => run.ensure_task(&id.to_string(), self.kind_of(id), scheduled.at),
        }
    }

    fn kind_of(&self, task_id: i64) -> TaskKind {
        self.task_kinds.get(&task_id).cloned().unwrap_or_default()
    }
}
