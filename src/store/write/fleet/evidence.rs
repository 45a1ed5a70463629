//! Judges whether a run shows that an earlier failure of one of its hosts is over, or a predicted change settled.
//!
//! It does if the host got past the task, or if the host completed a run that nothing narrowed and the task is gone.
//! Wherever a run leaves room for doubt, the failure stays open.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::results::{SelectedTasks, TaskResult, TaskSelector, tasks_with_names};
use super::run_hosts::HostInRun;
use super::source::{InSource, Sources};
use crate::db::{Driver, Result, values};
use crate::model::action::module_of;
use crate::model::status::Status;
use crate::store::outcomes::{HostEnd, Outcomes};
use crate::store::rows::failure::FailedTask;
use crate::store::rows::run::StoredRun;

/// One run, and what has been read of it so far.
pub struct Evidence {
    run: StoredRun,
    selected: HashMap<TaskSelector, Rc<SelectedTasks>>,
    sources: Option<Sources>,
    /// The numbers of the hosts that got to its end.
    completed_hosts: Option<HashSet<u32>>,
}

impl Evidence {
    pub fn new(run: StoredRun) -> Self {
        Self {
            run,
            selected: HashMap::new(),
            sources: None,
            completed_hosts: None,
        }
    }

    pub fn closes(&mut self, db: &mut dyn Driver, host: HostInRun, task: &FailedTask) -> Result<bool> {
        let is_task_known = task.count_by_name > 0;
        if !is_task_known {
            return self.is_completed_by(db, host, task);
        }

        let namesakes = self.namesakes_of(db, task)?;
        let results = namesakes.results_of(host.number);
        if self.find_task(results, task).is_some_and(|result| self.is_pass(result)) {
            return Ok(true);
        }
        if results.is_empty() && self.passed_without_its_name(db, host, task)? {
            return Ok(true);
        }

        if !self.is_completed_by(db, host, task)? {
            return Ok(false);
        }
        if !results.is_empty() {
            // The playbook now has fewer tasks of this name. With `ignore_unreachable`, the host may have run none.
            return Ok(!results.iter().any(|result| result.is_unreachable));
        }
        match namesakes.last_number {
            // The task ran for others only. This host may have skipped its include, or may have left the play.
            Some(number) if !task.is_handler => self.has_later_result_in_play(db, host, number),
            _ => self.is_gone(db, task),
        }
    }

    /// Whether a change that the task was predicted to make has been made or found needless. A later dry run that
    /// predicts a change there settles it too, since its own prediction takes over.
    pub fn settles(&mut self, db: &mut dyn Driver, host: HostInRun, task: &FailedTask) -> Result<bool> {
        let namesakes = self.namesakes_of(db, task)?;
        let Some(result) = self.find_task(namesakes.results_of(host.number), task) else {
            return self.is_completed_by(db, host, task);
        };
        Ok(match result.status {
            Status::Ok => true,
            Status::Changed => self.run.row.metadata.is_dry_run() || result.task.check_mode != Some(true),
            Status::Skipped => self.is_known_to_be_full(),
            Status::Failed | Status::Unreachable | Status::Ignored | Status::Rescued => false,
        })
    }

    /// A templated name changes from run to run, and a `rescue` does not run once its block passes.
    fn passed_without_its_name(&mut self, db: &mut dyn Driver, host: HostInRun, task: &FailedTask) -> Result<bool> {
        if host.status.is_failure() {
            return Ok(false);
        }

        if let Some(line) = task.line
            && self.look_up(db, task)? == InSource::Unchanged
        {
            let play = task.play.clone();
            let on_its_line = self.select(db, TaskSelector::Line { play, line })?;
            let results = on_its_line.results_of(host.number).iter();
            let in_its_place: Vec<_> = results.filter(|result| self.is_in_place_of(result, task)).collect();
            if !in_its_place.is_empty() {
                return Ok(in_its_place.iter().all(|result| self.is_pass(result)));
            }
        }

        let Some(rescued) = &task.rescued_task else {
            return Ok(false);
        };
        let namesakes = self.namesakes_of(db, rescued)?;
        let result = self.find_task(namesakes.results_of(host.number), rescued);
        let needs_no_rescue = result.is_some_and(|result| result.status != Status::Rescued && self.is_pass(result));
        Ok(needs_no_rescue && (task.is_in_rescue || self.is_completed_by(db, host, task)?))
    }

    /// Whether a task that a completed run did not run is gone from the playbook.
    fn is_gone(&mut self, db: &mut dyn Driver, task: &FailedTask) -> Result<bool> {
        match self.look_up(db, task)? {
            InSource::Unchanged | InSource::Named => Ok(false),
            InSource::Missing => Ok(true),
            InSource::Unknown => {
                let runs_only_on_request = task.is_handler || task.tags.iter().flatten().any(|tag| tag == "never");
                Ok(!runs_only_on_request && !self.ends_play_with_meta(db, task)?)
            }
        }
    }

    /// Finds the result of the failed task among a host's results of the tasks that have its name.
    fn find_task<'a>(&self, results: &'a [TaskResult], task: &FailedTask) -> Option<&'a TaskResult> {
        let mut in_its_place = results
            .iter()
            .filter(|result| self.is_in_place_of(result, task))
            .peekable();
        if in_its_place.peek().is_some() {
            return in_its_place.nth(task.count_by_place - 1);
        }
        let by_name = results.get(task.count_by_name - 1);
        by_name.filter(|result| self.is_recognisable_by_name(result, task))
    }

    fn is_in_place_of(&self, result: &TaskResult, task: &FailedTask) -> bool {
        let path = result
            .task
            .path
            .as_deref()
            .map(|path| self.run.row.metadata.short_path(path));
        task.line.is_some() && result.task.line == task.line && path == task.path.as_deref()
    }

    /// Whether a result is of the failed task although it is not known to be in its place, as after an edit above it.
    fn is_recognisable_by_name(&self, result: &TaskResult, task: &FailedTask) -> bool {
        let run = &self.run.row.metadata;
        if !run.is_narrowed() {
            return true;
        }

        // A narrowed run may have left the failed task out, and run another of the same name.
        let is_known_to_be_elsewhere = task.line.is_some() && result.task.line.is_some();
        if !is_known_to_be_elsewhere {
            return task.has_own_name;
        }
        let starts_with_it = run.start_at_task.as_deref().is_some_and(|start| {
            let name = task.name.as_deref().unwrap_or_default();
            name == start || name.ends_with(&format!(" : {start}"))
        });
        task.has_own_name && result.task.tags == task.tags && (starts_with_it || !run.skips_by_position())
    }

    fn is_pass(&self, result: &TaskResult) -> bool {
        match result.status {
            Status::Failed | Status::Unreachable => false,
            // In a narrowed run, the task that its condition depends on may have been left out.
            Status::Skipped => self.is_known_to_be_full(),
            Status::Ok | Status::Changed | Status::Ignored | Status::Rescued => !result.is_unreachable,
        }
    }

    pub fn is_known_to_be_full(&self) -> bool {
        self.run.row.are_options_known() && !self.run.row.metadata.is_narrowed()
    }

    /// Whether the host went through a whole run of the task's playbook that nothing narrowed.
    fn is_completed_by(&mut self, db: &mut dyn Driver, host: HostInRun, task: &FailedTask) -> Result<bool> {
        let run = &self.run.row;
        let is_other_playbook =
            task.playbook.is_some() && task.playbook.as_deref() != run.metadata.playbook_file_name();
        if host.status.is_failure() || is_other_playbook || !self.is_known_to_be_full() {
            return Ok(false);
        }
        if self.completed_hosts.is_none() {
            let hosts = Outcomes::of(db, &self.run)?.hosts.into_iter();
            let completed = hosts.filter(|judged| judged.end == HostEnd::Completed);
            self.completed_hosts = Some(completed.filter_map(|judged| judged.number).collect());
        }
        let completed = self.completed_hosts.as_ref();
        Ok(completed.is_some_and(|numbers| numbers.contains(&host.number)))
    }

    fn has_later_result_in_play(&self, db: &mut dyn Driver, host: HostInRun, task_number: u32) -> Result<bool> {
        let sql = "SELECT x.number FROM tasks t CROSS JOIN results x \
            WHERE t.run_key = ?1 AND t.number > ?2 \
            AND t.play_no = (SELECT play_no FROM tasks WHERE run_key = ?1 AND number = ?2) \
            AND x.run_key = ?1 AND x.number BETWEEN t.first_result AND t.last_result AND x.task_no = t.number \
            AND x.host_no = ?3 LIMIT 1";
        let later: Option<u32> = db.fetch_value(sql, &values![self.run.key, task_number, host.number])?;
        Ok(later.is_some())
    }

    /// Whether the last task of the task's play is a `meta` task, which may be `end_play`. A log has only its name.
    fn ends_play_with_meta(&self, db: &mut dyn Driver, task: &FailedTask) -> Result<bool> {
        let tasks = tasks_with_names();
        let sql = format!(
            "SELECT coalesce(k.action, k.name) FROM {tasks} \
             WHERE t.run_key = ?1 AND k.id = t.kind_id AND coalesce(p.name, '') = ?2 AND k.handler = 0 \
             ORDER BY t.number DESC LIMIT 1"
        );
        let play = task.play.as_deref().unwrap_or_default();
        let action: Option<String> = db.fetch_value(&sql, &values![self.run.key, play])?;
        Ok(action.as_deref().map(module_of) == Some("meta"))
    }

    fn namesakes_of(&mut self, db: &mut dyn Driver, task: &FailedTask) -> Result<Rc<SelectedTasks>> {
        let selector = TaskSelector::Name {
            play: task.play.clone(),
            name: task.name.clone(),
        };
        self.select(db, selector)
    }

    fn select(&mut self, db: &mut dyn Driver, selector: TaskSelector) -> Result<Rc<SelectedTasks>> {
        if let Some(tasks) = self.selected.get(&selector) {
            return Ok(tasks.clone());
        }
        let tasks = Rc::new(SelectedTasks::load(db, self.run.key, &selector, None)?);
        self.selected.insert(selector, tasks.clone());
        Ok(tasks)
    }

    fn look_up(&mut self, db: &mut dyn Driver, task: &FailedTask) -> Result<InSource> {
        let sources = match &mut self.sources {
            Some(sources) => sources,
            None => self.sources.insert(Sources::load(db, &self.run)?),
        };
        sources.look_up(db, task)
    }
}
