//! Builds a run from a source that identifies each task by an id.
//!
//! Ansible uses a task's id again in each `serial` batch, at each flush of handlers, and for each host under the free
//! strategy. One id may therefore stand for several of the run's tasks, or be announced several times for one.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use uuid::Uuid;

use super::includes::{counted_results, include_uncertainty};
use super::result::{ResultDict, fill_result};
use crate::import::draft::Draft;
use crate::import::payload::Payload;
use crate::import::reconcile::SourceGaps;
use crate::model::action::module_of;
use crate::model::event::{Event, PlayStart, RecapRows, Record, TaskEnd, TaskKind, TaskResult, TaskStart};
use crate::model::fingerprint::line_digest;
use crate::model::recap::Recap;
use crate::model::status::{Source, Status};
use crate::model::time::Time;

/// The task number of a result that has not yet been given to [`StructuredRun::add_result`].
pub const TASK_NOT_SET: u32 = 0;

pub struct StructuredRun {
    pub draft: Draft,
    current_play: Option<u32>,
    /// The latest task of the current play for each id.
    tasks: HashMap<String, StartedTask>,
    /// The tasks whose later runs name the first, by their ids.
    origins: HashMap<String, TaskOrigin>,
    /// Whether there is a result that a recap must count. It leaves out some skipped ones.
    has_counted_results: bool,
    /// These count the failures that were ignored too, and `has_failure` does not.
    hosts_with_failure: HashSet<String>,
    has_failure: bool,
    is_fingerprint_closed: bool,
}

#[derive(Clone, Copy, Default)]
struct TaskOrigin {
    uuid: Option<Uuid>,
    first_number: Option<u32>,
}

struct StartedTask {
    number: u32,
    known_as: Option<String>,
    kind: TaskKind,
    hosts_with_result: HashSet<String>,
}

impl StructuredRun {
    pub fn new(source: Source) -> Self {
        Self {
            draft: Draft::new(source),
            current_play: None,
            tasks: HashMap::new(),
            origins: HashMap::new(),
            has_counted_results: false,
            hosts_with_failure: HashSet::new(),
            has_failure: false,
            is_fingerprint_closed: false,
        }
    }

    pub fn has_plays(&self) -> bool {
        self.current_play.is_some()
    }

    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    pub fn start_play(&mut self, play: PlayStart) {
        self.add_to_fingerprint(&format!("play {}", play.name.as_deref().unwrap_or_default()));
        self.current_play = Some(self.draft.add_play(play));
        self.tasks.clear();
    }

    /// Makes the tasks of this id keep Ansible's uuid, and each after the first say which that was.
    pub fn follow_task(&mut self, id: &str, uuid: Option<Uuid>) {
        let first_number = None;
        self.origins.insert(id.to_owned(), TaskOrigin { uuid, first_number });
    }

    /// The number of the first task of an id that is followed.
    pub fn first_number_of(&self, id: &str) -> Option<u32> {
        self.origins.get(id)?.first_number
    }

    /// Starts the task, unless the current play already has one with this id.
    pub fn ensure_task(&mut self, id: &str, kind: TaskKind, at: Option<Time>) {
        self.ensure_task_known_as(id, kind.name.clone(), kind, at);
    }

    /// As [`Self::ensure_task`], for a task whose name in the fingerprints of stored runs is `known_as`.
    pub fn ensure_task_known_as(&mut self, id: &str, known_as: Option<String>, kind: TaskKind, at: Option<Time>) {
        if !self.tasks.contains_key(id) {
            self.start_task(id, known_as, kind, at);
        }
    }

    fn start_task(&mut self, id: &str, known_as: Option<String>, kind: TaskKind, at: Option<Time>) {
        self.add_to_fingerprint(&format!("task {}", known_as.as_deref().unwrap_or_default()));

        // A task that comes before any play gets a play with no name.
        let play = match self.current_play {
            Some(play) => play,
            None => self.draft.add_play(PlayStart::default()),
        };
        self.current_play = Some(play);

        let origin = self.origins.get(id).copied().unwrap_or_default();
        let number = self.draft.add_task(TaskStart {
            play,
            uuid: origin.uuid,
            repeat_of: origin.first_number,
            at,
            check_mode: None,
            kind: kind.clone(),
        });
        if let Some(origin) = self.origins.get_mut(id) {
            origin.first_number.get_or_insert(number);
        }
        let task = StartedTask {
            number,
            known_as,
            kind,
            hosts_with_result: HashSet::new(),
        };
        self.tasks.insert(id.to_owned(), task);
    }

    pub fn end_task(&mut self, id: &str, at: Time) {
        if let Some(task) = self.tasks.get(id) {
            self.draft.add_event(Event::TaskEnd(TaskEnd { task: task.number, at }));
        }
    }

    /// Adds a result to a task that has been started. `result` has the host, status and times, and `dict` the rest.
    pub fn add_result(&mut self, task_id: &str, mut result: TaskResult, dict: ResultDict) {
        let Some(task) = self.tasks.get(task_id) else { return };
        let module = module_name(&task.kind, &dict).to_owned();
        let uncertainty = include_uncertainty(&module);
        let is_include = uncertainty.is_some();

        // Only an include can have two results for one host. Any other task must be running again.
        if !is_include && task.hosts_with_result.contains(&result.host) {
            self.start_task(task_id, task.known_as.clone(), task.kind.clone(), result.started_at);
        }
        self.add_to_fingerprint(&format!("{} {}", result.host, result.status));
        self.has_counted_results |= result.status != Status::Skipped;
        self.has_failure |= result.status.is_failure();
        if result.status.went_wrong() {
            self.hosts_with_failure.insert(result.host.clone());
        }

        let Some(task) = self.tasks.get_mut(task_id) else {
            return;
        };
        task.hosts_with_result.insert(result.host.clone());
        result.task = task.number;
        fill_result(&mut result, dict, &module);

        for counted in counted_results(result, &module) {
            let uncertainty = uncertainty.filter(|_| counted.status == Status::Ok);
            self.draft.add_result(counted, uncertainty);
        }
    }

    /// Adds a value that the playbook saved, for one host or for the whole run.
    pub fn add_record(&mut self, key: String, host: Option<&str>, value: &Value) {
        self.draft.add_event(Event::Record(Record {
            key,
            host: host.map(str::to_owned),
            value: Payload::from_value(value).json,
            value_type: None,
        }));
    }

    /// Adds the recap that the source has at `line`. If it is unusable, the run says so and this returns false.
    pub fn add_recap(&mut self, line: u64, rows: Option<RecapRows>, gaps: SourceGaps) -> bool {
        let Some(rows) = rows.filter(|rows| rows.hosts.values().all(has_basic_counters)) else {
            self.note_unread(line, "the recap lacks counters that Ansible always gives");
            return false;
        };
        if rows.hosts.is_empty() && self.has_counted_results {
            self.note_unread(line, "the recap is empty, though there are results");
            return false;
        }

        for (host, row) in &rows.hosts {
            if self.hosts_with_failure.contains(host) && denies_any_failure(row) {
                self.note_unread(line, &format!("the recap counts no failure of {host}, which has one"));
            }
        }
        self.draft.add_recap(rows, gaps);
        true
    }

    /// Makes the run say that a part of its source, which may have held a failure, is missing or was not understood.
    pub fn note_unread(&mut self, line: u64, reason: &str) {
        self.draft.note_unread_result(line, reason.to_owned());
    }

    /// Leaves the rest of the run out of its fingerprint. After a gap, this lets a whole copy be known as the same run.
    pub fn close_fingerprint(&mut self) {
        self.is_fingerprint_closed = true;
    }

    /// Makes this copy of the run replace a stored one that has the same results but was imported before the end.
    pub fn add_end_to_fingerprint(&mut self) {
        self.draft.fingerprint.tail = 1;
    }

    /// These sources have no lines to digest, so a line that describes each play, task and result is digested instead.
    fn add_to_fingerprint(&mut self, description: &str) {
        if !self.is_fingerprint_closed {
            self.draft.fingerprint.add_line(line_digest(description));
        }
    }
}

fn has_basic_counters(row: &Recap) -> bool {
    [row.ok, row.changed, row.unreachable, row.failed]
        .iter()
        .all(Option::is_some)
}

/// Before Ansible 2.8 a row does not count tolerated failures, so it cannot deny them.
fn denies_any_failure(row: &Recap) -> bool {
    [row.unreachable, row.failed, row.rescued, row.ignored] == [Some(0); 4]
}

fn module_name<'a>(kind: &'a TaskKind, dict: &'a ResultDict) -> &'a str {
    let action = match &kind.action {
        Some(action) => action.as_str(),
        None => dict.get("action").and_then(Value::as_str).unwrap_or_default(),
    };
    module_of(action)
}
