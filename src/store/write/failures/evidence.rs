//! Judges whether a run shows that an earlier failure of one of its hosts is over.
//!
//! It does if the host got past the task, or if the host completed a run that nothing narrowed and the task is gone.
//! Wherever a run leaves room for doubt, the failure stays open.

use std::collections::HashMap;

use crate::db::{Driver, Error, FromRow, Result, row, values};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{RunStatus, Source, Status};
use crate::store::rows::columns::RunKey;
use crate::store::rows::failure::FailedTask;
use crate::store::rows::run::StoredRun;

/// Joins a run's tasks `t` with their kinds `k` and their plays `p`.
pub const TASKS_WITH_NAMES: &str =
    "tasks t CROSS JOIN task_kinds k JOIN plays p ON p.run_key = t.run_key AND p.number = t.play_no";

#[derive(Clone, Copy)]
pub struct HostInRun {
    pub number: u32,
    pub status: Status,
}

/// One run, and what has been read of it so far.
pub struct Evidence {
    run: StoredRun,
    tasks_by_name: HashMap<TaskName, TasksOfName>,
    has_reached_end: Option<bool>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TaskName {
    pub play: Option<String>,
    pub name: Option<String>,
}

/// The tasks of a run that have one name in plays of one name.
#[derive(Default)]
pub struct TasksOfName {
    /// The number of the last of them, if there is any.
    last_number: Option<u32>,
    /// Each host's results of them, in order.
    results_by_host: HashMap<u32, Vec<TaskResult>>,
}

row! {
    pub struct TaskResult {
        pub host as "host_no": u32,
        pub number: u32,
        pub task as "task_no": u32,
        pub status: Status,
        pub is_unreachable as "unreachable": bool,
        pub action: Option<String>,
        pub path: Option<String>,
        pub line: Option<u32>,
        pub tags: Option<Vec<String>>,
    }
}

row! {
    struct LastTask {
        number: u32,
        /// Its action, or in a log its name.
        module: Option<String>,
    }
}

impl Evidence {
    pub fn new(run: StoredRun) -> Self {
        Self {
            run,
            tasks_by_name: HashMap::new(),
            has_reached_end: None,
        }
    }

    pub fn load(db: &mut dyn Driver, key: RunKey) -> Result<Self> {
        let sql = format!(
            "SELECT {} FROM runs r WHERE r.run_key = ?1",
            StoredRun::select_list("r")
        );
        let run = db.fetch_first(&sql, &values![key])?;
        Ok(Self::new(run.ok_or_else(|| Error::damaged("a host of no run"))?))
    }

    pub fn closes(&mut self, db: &mut dyn Driver, host: HostInRun, task: &FailedTask) -> Result<bool> {
        let is_task_known = task.count_by_name > 0;
        if !is_task_known {
            return self.is_completed_by(db, host);
        }

        let name = TaskName {
            play: task.play.clone(),
            name: task.name.clone(),
        };
        if !self.tasks_by_name.contains_key(&name) {
            let tasks = TasksOfName::load(db, self.run.key, &name)?;
            self.tasks_by_name.insert(name.clone(), tasks);
        }
        let tasks = &self.tasks_by_name[&name];
        let results = tasks.results_of(host.number);
        if got_past(&self.run.row.metadata, results, task) {
            return Ok(true);
        }

        let has_own_results = !results.is_empty();
        let last_number = tasks.last_number;
        if !self.is_completed_by(db, host)? {
            return Ok(false);
        }
        match last_number {
            // The playbook now has fewer tasks of this name, or has moved them.
            Some(_) if has_own_results => Ok(self.was_reached(host, &name)),
            // The task ran for others only. This host may have skipped its include, or may have left the play.
            Some(number) => self.has_later_result_in_play(db, host, number),
            None => Ok(!self.may_have_ended_play_before(db, task)?),
        }
    }

    /// With `ignore_unreachable`, a host completes a run without having been reached.
    fn was_reached(&self, host: HostInRun, name: &TaskName) -> bool {
        let results = self.tasks_by_name[name].results_of(host.number);
        !results.iter().any(|result| result.is_unreachable)
    }

    /// Whether the host went through a whole run that nothing narrowed.
    fn is_completed_by(&mut self, db: &mut dyn Driver, host: HostInRun) -> Result<bool> {
        let run = &self.run.row;
        // A log without its command line may be of a run with `--tags`.
        let are_options_known = run.source == Source::Callback || run.metadata.step.is_some();
        if host.status.is_failure() || run.metadata.is_narrowed() || !are_options_known {
            return Ok(false);
        }
        match (run.status, self.has_reached_end) {
            (RunStatus::Succeeded, _) => Ok(true),
            (RunStatus::Failed, Some(known)) => Ok(known),
            (RunStatus::Failed, None) => {
                let has_reached_end = self.went_on_after_failures(db)?;
                self.has_reached_end = Some(has_reached_end);
                Ok(has_reached_end)
            }
            _ => Ok(false),
        }
    }

    /// Other hosts' failures may have stopped the playbook, as under `serial` or `any_errors_fatal`. They did not if a
    /// task ran after the last one of any failed host, which counts its `always` tasks too.
    fn went_on_after_failures(&self, db: &mut dyn Driver) -> Result<bool> {
        let sql = "SELECT (SELECT max(number) FROM tasks WHERE run_key = ?1 AND first_result IS NOT NULL) > max(x.task_no) \
            FROM results x CROSS JOIN run_hosts h \
            WHERE x.run_key = ?1 AND h.run_key = ?1 AND h.number = x.host_no AND h.status IN (?2, ?3)";
        let parameters = values![self.run.key, Status::Failed, Status::Unreachable];
        let went_on: Option<bool> = db.fetch_value(sql, &parameters)?;
        Ok(went_on == Some(true))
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

    /// Whether the task's play ends with a `meta` task, such as `end_play`, earlier than the task used to come.
    fn may_have_ended_play_before(&self, db: &mut dyn Driver, task: &FailedTask) -> Result<bool> {
        let sql = format!(
            "SELECT t.number, coalesce(k.action, k.name) AS module FROM {TASKS_WITH_NAMES} \
             WHERE t.run_key = ?1 AND k.id = t.kind_id AND coalesce(p.name, '') = ?2 AND k.handler = 0 \
             ORDER BY t.number DESC LIMIT 1"
        );
        let play = task.play.as_deref().unwrap_or_default();
        let Some(last) = db.fetch_first::<LastTask>(&sql, &values![self.run.key, play])? else {
            return Ok(false);
        };
        let module = last.module.unwrap_or_default();
        let is_meta = module.rsplit('.').next() == Some("meta");
        Ok(is_meta && last.number <= task.number)
    }
}

impl TasksOfName {
    pub fn load(db: &mut dyn Driver, key: RunKey, name: &TaskName) -> Result<Self> {
        let has_name =
            "t.run_key = ?1 AND k.id = t.kind_id AND coalesce(p.name, '') = ?2 AND coalesce(k.name, '') = ?3";
        let parameters = values![
            key,
            name.play.as_deref().unwrap_or_default(),
            name.name.as_deref().unwrap_or_default()
        ];
        let sql = format!("SELECT max(t.number) FROM {TASKS_WITH_NAMES} WHERE {has_name}");
        let mut tasks = Self {
            last_number: db.fetch_value(&sql, &parameters)?,
            ..Self::default()
        };

        let sql = format!(
            "SELECT x.host_no, x.number, x.task_no, x.status, x.unreachable, k.action, k.path, k.line, k.tags \
             FROM {TASKS_WITH_NAMES} CROSS JOIN results x \
             WHERE {has_name} AND x.run_key = ?1 AND x.number BETWEEN t.first_result AND t.last_result \
             AND x.task_no = t.number ORDER BY x.number"
        );
        for result in db.fetch_all::<TaskResult>(&sql, &parameters)? {
            tasks.results_by_host.entry(result.host).or_default().push(result);
        }
        Ok(tasks)
    }

    pub fn results_of(&self, host_number: u32) -> &[TaskResult] {
        self.results_by_host.get(&host_number).map_or(&[], Vec::as_slice)
    }
}

/// Whether one of a host's `results`, which are all of tasks with the failed task's name, is that task passing.
fn got_past(run: &RunMetadata, results: &[TaskResult], task: &FailedTask) -> bool {
    let is_in_same_place = |result: &&TaskResult| {
        let path = result.path.as_deref().map(|path| run.short_path(path));
        task.line.is_some() && result.line == task.line && path == task.path.as_deref()
    };
    let mut in_same_place = results.iter().filter(is_in_same_place).peekable();
    let result = if in_same_place.peek().is_some() {
        in_same_place.nth(task.count_by_place - 1)
    } else {
        let by_name = results.get(task.count_by_name - 1);
        by_name.filter(|result| is_recognisable_by_name(run, result, task))
    };

    result.is_some_and(|result| match result.status {
        Status::Failed | Status::Unreachable => false,
        // In a narrowed run, the task that its condition depends on may have been left out.
        Status::Skipped => !run.is_narrowed(),
        Status::Ok | Status::Changed | Status::Ignored | Status::Rescued => !result.is_unreachable,
    })
}

/// Whether a result is of the failed task although it is not known to be in the same place, as after an edit above it.
fn is_recognisable_by_name(run: &RunMetadata, result: &TaskResult, task: &FailedTask) -> bool {
    if !run.is_narrowed() {
        return true;
    }

    // A narrowed run may have left the failed task out, and run another of the same name.
    let is_known_to_be_elsewhere = task.line.is_some() && result.line.is_some();
    if !is_known_to_be_elsewhere {
        return task.has_own_name;
    }
    let starts_with_it = run.start_at_task.as_deref().is_some_and(|start| {
        let name = task.name.as_deref().unwrap_or_default();
        name == start || name.ends_with(&format!(" : {start}"))
    });
    task.has_own_name && result.tags == task.tags && (starts_with_it || !run.skips_by_position())
}
