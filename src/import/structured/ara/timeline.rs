//! Adds an ARA playbook's plays, tasks and results to its run. ARA files every `serial` batch under the first, so they
//! are put back in order by their times.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::tables::{AraDatabase, ResultRow, TaskRow, TaskWithPath};
use crate::import::error::AraError;
use crate::import::messages::{Level, new_notice};
use crate::import::structured::fields::{into_object, text_at};
use crate::import::structured::result::ResultDict;
use crate::import::structured::run::{StructuredRun, TASK_NOT_SET};
use crate::import::task_kind::kind_from_name;
use crate::model::event::{PlayStart, TaskKind, TaskResult};
use crate::model::status::Status;
use crate::model::time::Time;

pub fn add_plays_and_results(
    run: &mut StructuredRun,
    database: &mut AraDatabase,
    playbook_id: i64,
) -> Result<(), AraError> {
    let mut timeline = Timeline::default();
    for play in database.plays(playbook_id)? {
        timeline.schedule(play.started.0, Step::Play { name: play.name });
    }
    for TaskWithPath { path, task } in database.tasks(playbook_id)? {
        timeline.task_kinds.insert(task.id, task_kind(&task, path)?);
        timeline.schedule(task.started.0, Step::Task { id: task.id });
        add_notices(run, Level::Warning, task.warnings.as_deref(), task.started.0);
        add_notices(run, Level::Deprecation, task.deprecations.as_deref(), task.started.0);
    }
    timeline.sort();

    let mut last_result_id = 0;
    loop {
        let page = database.results_after(playbook_id, last_result_id)?;
        if page.is_empty() {
            break;
        }
        for row in page {
            last_result_id = row.id;
            timeline.add_result(run, row)?;
        }
    }
    timeline.start_remaining(run);
    Ok(())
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
    Play { name: Option<String> },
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
    fn add_result(&mut self, run: &mut StructuredRun, row: ResultRow) -> Result<(), AraError> {
        let result_at = row.ended.0.max(row.started.0);
        while let Some(scheduled) = self.upcoming.pop_front_if(|next| next.at <= result_at) {
            self.start(run, scheduled);
        }

        let kind = self.kind_of(row.task_id);
        let status = result_status(&row);
        let dict = result_dict(&row, status, &kind)?;
        let result = TaskResult {
            unreachable: row.status == "unreachable",
            changed: row.changed,
            started_at: row.started.0,
            at: row.ended.0,
            delegated_to: row.delegated_to,
            ..TaskResult::new(TASK_NOT_SET, row.host, status)
        };

        // A task has one row for all its batches, so in a later batch it starts with its first result.
        let task_id = row.task_id.to_string();
        run.ensure_task(&task_id, kind, result.started_at);
        run.add_result(&task_id, result, dict);
        Ok(())
    }

    fn start_remaining(&mut self, run: &mut StructuredRun) {
        while let Some(scheduled) = self.upcoming.pop_front() {
            self.start(run, scheduled);
        }
    }

    fn start(&self, run: &mut StructuredRun, scheduled: ScheduledStep) {
        match scheduled.step {
            Step::Play { name } => run.start_play(PlayStart {
                name,
                at: scheduled.at,
                ..PlayStart::default()
            }),
            Step::Task { id } => run.ensure_task(&id.to_string(), self.kind_of(id), scheduled.at),
        }
    }

    fn kind_of(&self, task_id: i64) -> TaskKind {
        self.task_kinds.get(&task_id).cloned().unwrap_or_default()
    }
}

fn task_kind(task: &TaskRow, path: Option<String>) -> Result<TaskKind, AraError> {
    Ok(TaskKind {
        action: task.action.clone(),
        path,
        line: task.line,
        handler: task.handler,
        tags: serde_json::from_value(task.tags.to_json()?).ok(),
        ..kind_from_name(task.name.clone())
    })
}

/// Adds the notices of a JSON list, each of which is either a string or an object with a `msg`.
fn add_notices(run: &mut StructuredRun, level: Level, json_list: Option<&str>, at: Option<Time>) {
    let Some(json_list) = json_list else { return };
    let notices: Vec<Value> = serde_json::from_str(json_list).unwrap_or_default();
    for notice in notices {
        if let Some(text) = text_at(&notice, "").or_else(|| text_at(&notice, "/msg")) {
            run.draft.add_notice(new_notice(level, text, at));
        }
    }
}

fn result_status(row: &ResultRow) -> Status {
    match row.status.as_str() {
        "failed" | "unreachable" if row.ignore_errors => Status::Ignored,
        "ignored" => Status::Ignored,
        "failed" => Status::Failed,
        "unreachable" => Status::Unreachable,
        "skipped" => Status::Skipped,
        "changed" => Status::Changed,
        _ => Status::Ok,
    }
}

/// ARA keeps a host's facts even when it is set to drop the content of results. Those facts are put back into the
/// result of the task that gathered them.
fn result_dict(row: &ResultRow, status: Status, kind: &TaskKind) -> Result<ResultDict, AraError> {
    let mut dict = into_object(row.content.to_json()?);

    let action = kind.action.as_deref().unwrap_or_default();
    if action.ends_with("setup") || action.ends_with("gather_facts") {
        let facts = into_object(row.host_facts.to_json()?);
        if matches!(status, Status::Ok | Status::Changed) && !facts.is_empty() {
            dict.entry("ansible_facts").or_insert(Value::Object(facts));
        }
    }
    Ok(dict)
}
