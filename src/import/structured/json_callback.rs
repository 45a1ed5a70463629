//! Reads the output of the `json` and `jsonl` callbacks and Zuul's `job-output.json`, which describe plays, tasks and
//! results in the same shapes.

use std::io;

use serde_json::Value;

use super::fields::{into_object, recap_row, text_at, time_at};
use super::result::status_from_flags;
use super::run::{StructuredRun, TASK_NOT_SET};
use crate::import::draft::{Draft, RunIdentity};
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::json_file::Node;
use crate::import::reconcile::SourceGaps;
use crate::import::task_kind::{kind_from_name, set_location};
use crate::model::event::{PlayStart, RecapRows, TaskKind, TaskResult};
use crate::model::status::{Ending, Source};
use crate::model::time::Time;

const RESULT_HOOKS: [&str; 4] = [
    "v2_runner_on_ok",
    "v2_runner_on_failed",
    "v2_runner_on_skipped",
    "v2_runner_on_unreachable",
];

pub struct JsonRun {
    run: StructuredRun,
    pub first_line: u64,
    first_play: Option<FirstPlay>,
    last_event_at: Option<Time>,
    has_recap: bool,
    /// The whole document has been read, or the last of the events.
    has_ended: bool,
    /// The latest notice printed beside the JSON, if it was an error that stops Ansible.
    pub fatal_error: Option<String>,
}

/// What a later import recognises the run by.
#[derive(Default)]
struct FirstPlay {
    name: String,
    /// The play's start, followed by its id.
    timestamp: Option<String>,
}

/// Where the description of a task was found.
#[derive(Clone, Copy, PartialEq)]
enum TaskSource {
    /// A document, which lists all of the task's hosts at once.
    Document,
    /// A line of the `jsonl` callback that has a result.
    ResultEvent,
    /// The line of the `jsonl` callback that starts a handler.
    HandlerStartEvent,
    /// Any other line of the `jsonl` callback.
    OtherEvent,
}

impl JsonRun {
    pub fn new(first_line: u64) -> Self {
        Self {
            run: StructuredRun::new(Source::Log),
            first_line,
            first_play: None,
            last_event_at: None,
            has_recap: false,
            has_ended: false,
            fatal_error: None,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether a line of the `jsonl` callback would belong to this run.
    pub fn expects_events(&self) -> bool {
        !self.has_ended && self.fatal_error.is_none()
    }

    /// Reads the document of one playbook, or as much of it as comes before any damage.
    pub fn read_document(&mut self, document: Node) {
        let [plays, playbook] = document.fields(["plays", "playbook"]);
        // Only Zuul names the playbook.
        if let Some(playbook) = playbook.and_then(Node::text) {
            self.run.draft.start.metadata.playbook = Some(playbook);
        }
        for play in plays.into_iter().flat_map(Node::elements) {
            self.read_play_and_tasks(play);
        }
        self.read_statistics(document);
        self.has_ended = document.is_whole;
    }

    /// Reads one line of the `jsonl` callback.
    pub fn read_event(&mut self, event: Node) {
        let [hook, play, timestamp] = event.fields(["_event", "play", "_timestamp"]);
        match hook.and_then(Node::text).unwrap_or_default().as_str() {
            "v2_playbook_on_play_start" => self.read_play(&value_of(play)),
            "v2_playbook_on_stats" => {
                self.last_event_at = self.last_event_at.max(time_at(&value_of(timestamp), ""));
                self.read_statistics(event);
                self.has_ended = true;
            }
            "v2_playbook_on_handler_task_start" => self.read_task(event, TaskSource::HandlerStartEvent),
            hook if RESULT_HOOKS.contains(&hook) => self.read_task(event, TaskSource::ResultEvent),
            _ => self.read_task(event, TaskSource::OtherEvent),
        }
    }

    /// A part that is not whole is left to the note about the damage.
    fn note_unknown_shape(&mut self, node: Node, reason: &str) {
        if node.is_whole {
            self.run.note_unread(node.line, reason);
        }
    }

    fn read_play_and_tasks(&mut self, entry: Node) {
        let [play, tasks] = entry.fields(["play", "tasks"]);
        let play = value_of(play);
        if !play.is_object() {
            self.note_unknown_shape(entry, "a play has no object \"play\"");
            return;
        }
        self.read_play(&play);

        let Some(tasks) = tasks.filter(Node::is_list) else {
            self.note_unknown_shape(entry, "a play has no list \"tasks\"");
            return;
        };
        for task in tasks.elements() {
            self.read_task(task, TaskSource::Document);
        }
    }

    fn read_play(&mut self, play: &Value) {
        let name = text_at(play, "/name");
        let at = time_at(play, "/duration/start");
        if self.first_play.is_none() {
            let id = text_at(play, "/id").unwrap_or_default();
            self.first_play = Some(FirstPlay {
                name: name.clone().unwrap_or_default(),
                timestamp: at.map(|at| format!("{at} {id}")),
            });
            self.run.draft.start.at = at;
        }

        self.last_event_at = self.last_event_at.max(at);
        self.run.start_play(PlayStart {
            name,
            at,
            ..PlayStart::default()
        });
    }

    /// Reads an object that describes a task under `task`, and has its results under `hosts`.
    fn read_task(&mut self, entry: Node, source: TaskSource) {
        let [task, hosts, role] = entry.fields(["task", "hosts", "role"]);
        let task = value_of(task);
        let id = text_at(&task, "/id").or_else(|| text_at(&task, "/name"));
        let hosts = hosts.filter(Node::is_object);
        let must_have_results = matches!(source, TaskSource::Document | TaskSource::ResultEvent);
        if must_have_results && (id.is_none() || hosts.is_none()) {
            self.note_unknown_shape(entry, "a task lacks its \"task\" or its \"hosts\"");
        }
        let Some(id) = id.filter(|_| entry.is_whole) else {
            return;
        };

        // The callbacks sort the hosts, and the order is part of the run's fingerprint.
        let mut results: Vec<_> = hosts.into_iter().flat_map(Node::members).collect();
        results.sort_by(|(one, _), (other, _)| one.cmp(other));

        let started_at = time_at(&task, "/duration/start");
        let ended_at = time_at(&task, "/duration/end");
        self.last_event_at = self.last_event_at.max(started_at).max(ended_at);
        let mut kind = task_kind(&task, &value_of(role), action_in(&results));
        kind.handler = source == TaskSource::HandlerStartEvent;
        self.run.ensure_task(&id, kind, started_at);

        // In a document the task's end is that of its last host, so it is not the time of each host's result.
        let is_end_of_each_result = source != TaskSource::Document || results.len() == 1;
        let result_at = if is_end_of_each_result { ended_at } else { None };
        for (host, node) in results {
            let Some(dict) = node.object() else {
                self.note_unknown_shape(node, &format!("the result of {host} is not an object"));
                continue;
            };
            let result = TaskResult {
                started_at,
                at: result_at,
                cut: dict.is_cut,
                ..TaskResult::new(TASK_NOT_SET, host, status_from_flags(&dict.fields))
            };
            self.run.add_result(&id, result, dict.fields);
        }

        if source == TaskSource::Document
            && let Some(ended_at) = ended_at
        {
            self.run.end_task(&id, ended_at);
        }
    }

    /// Reads the recap, and the values that `set_stats` saved, from the fields of `parent`.
    fn read_statistics(&mut self, parent: Node) {
        let [stats, by_host, global] = parent.fields(["stats", "custom_stats", "global_custom_stats"]);
        for (host, records) in by_host.into_iter().flat_map(Node::members) {
            self.read_records(Some(&host), records);
        }
        if let Some(records) = global {
            self.read_records(None, records);
        }

        let Some(stats) = stats.filter(|stats| stats.is_whole) else {
            self.note_unknown_shape(parent, "it has no \"stats\"");
            return;
        };
        let gaps = SourceGaps {
            hides_ignoring: true,
            hides_ok: false,
        };
        self.has_recap = self.run.add_recap(stats.line, recap_rows(stats), gaps);
    }

    fn read_records(&mut self, host: Option<&str>, records: Node) {
        for (key, value) in into_object(records.value()) {
            self.run.add_record(key, host, &value);
        }
    }

    /// Returns `None` if the JSON held no run.
    pub fn finish(mut self, input: &InputMetadata) -> io::Result<Option<FoundRun>> {
        if !self.run.has_plays() {
            return Ok(None);
        }
        if self.has_recap && self.has_ended {
            self.run.add_end_to_fingerprint();
        }
        let draft = &mut self.run.draft;
        if self.has_recap {
            draft.add_end(Ending::Finished, self.last_event_at, None);
        } else if self.fatal_error.is_some() {
            draft.add_end(Ending::Aborted, self.last_event_at, self.fatal_error);
        }

        let first_play = self.first_play.unwrap_or_default();
        let identity = RunIdentity {
            position: self.first_line,
            opening: &first_play.name,
            first_timestamp: first_play.timestamp.as_deref(),
        };
        self.run.draft.finish(input, identity).map(Some)
    }
}

fn value_of(node: Option<Node>) -> Value {
    node.map(Node::value).unwrap_or_default()
}

/// These sources name the action in each result, and not in the task.
fn action_in(results: &[(String, Node)]) -> Option<String> {
    results.iter().find_map(|(_, result)| {
        let [action] = result.fields(["action"]);
        action?.text()
    })
}

/// Only Zuul has a `role`. It leaves the role out of the task's name, and gives no name to a task that has none.
fn task_kind(task: &Value, role: &Value, action: Option<String>) -> TaskKind {
    let role = text_at(role, "/name");
    let name = text_at(task, "/name");
    let mut kind = match role {
        Some(role) => TaskKind {
            name: name.or(action.clone()).map(|name| format!("{role} : {name}")),
            role: Some(role),
            ..TaskKind::default()
        },
        None => kind_from_name(name),
    };
    kind.action = action;
    if let Some(location) = text_at(task, "/path") {
        set_location(&mut kind, &location);
    }
    kind
}

/// Returns `None` if `stats` is not an object.
fn recap_rows(stats: Node) -> Option<RecapRows> {
    let mut rows = RecapRows::default();
    for (host, counters) in stats.members() {
        let counters = counters.value();
        rows.hosts.insert(host, recap_row(|name| counters.get(name)?.as_u64()));
    }
    stats.is_object().then_some(rows)
}
