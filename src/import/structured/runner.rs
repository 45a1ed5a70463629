//! Reads the job events of ansible-runner.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use super::fields::{into_object, recap_row, take_at, text_at, time_at};
use super::run::{StructuredRun, TASK_NOT_SET};
use crate::import::draft::{Draft, RunIdentity};
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::messages::{
    AD_HOC_PLAYBOOK, Level, is_task_failure, new_notice, parse_notice_start, parse_recorded_uuid,
};
use crate::import::payload::Payload;
use crate::import::reconcile::SourceGaps;
use crate::import::task_errors::{ERROR_FIELD, TaskErrors};
use crate::import::task_kind::{kind_from_name, set_location};
use crate::model::event::{PlayStart, RecapRows, Retry, TaskKind, TaskResult};
use crate::model::recap::Recap;
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;

pub struct RunnerRun {
    run: StructuredRun,
    pub first_line: u64,
    job_id: Option<String>,
    /// The first event's time and uuid, by which a later import recognises the run.
    first_timestamp: Option<String>,
    last_event_at: Option<Time>,
    /// The failed attempts of the results that have not come yet.
    retries: HashMap<TaskOnHost, Vec<Retry>>,
    task_errors: TaskErrors,
    last_error: Option<String>,
    ending: Option<Ending>,
}

#[derive(PartialEq, Eq, Hash)]
struct TaskOnHost {
    task_id: String,
    host: String,
}

impl RunnerRun {
    pub fn new(first_line: u64) -> Self {
        Self {
            run: StructuredRun::new(Source::Runner),
            first_line,
            job_id: None,
            first_timestamp: None,
            last_event_at: None,
            retries: HashMap::new(),
            task_errors: TaskErrors::default(),
            last_error: None,
            ending: None,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    /// Whether the event belongs to another job, or to this job's next playbook.
    pub fn is_ended_by(&self, event: &Value) -> bool {
        let is_other_job = match (&self.job_id, text_at(event, "/runner_ident")) {
            (Some(own_job), Some(event_job)) => *own_job != event_job,
            _ => false,
        };
        let is_next_playbook = event["event"] == "playbook_on_start" && self.run.has_plays();
        is_other_job || is_next_playbook
    }

    pub fn read_event(&mut self, mut event: Value) {
        let Some(name) = text_at(&event, "/event") else {
            self.read_job_status(&event["status"]);
            return;
        };

        let at = time_at(&event, "/created");
        if self.first_timestamp.is_none() {
            self.first_timestamp = Some(format!("{} {}", event["created"], event["uuid"]));
            self.job_id = text_at(&event, "/runner_ident");
            self.run.draft.start.at = at;
        }
        self.last_event_at = self.last_event_at.max(at);

        self.read_stdout(&name, event["stdout"].as_str().unwrap_or_default(), at);
        let mut data = take_at(&mut event, "/event_data");
        if matches!(
            name.as_str(),
            "runner_on_failed" | "runner_item_on_failed" | "runner_on_unreachable"
        ) {
            self.add_task_errors(&mut data);
        }
        self.task_errors.forget_latest();
        self.read_event_data(&name, data, at);
    }

    /// Adds its error to a failed result, or to each item of a loop. An item's error was printed with an earlier event.
    fn add_task_errors(&mut self, data: &mut Value) {
        if self.task_errors.is_empty() {
            return;
        }
        let task_id = text_at(data, "/task_uuid").unwrap_or_default();
        let Some(result) = data.get_mut("res") else { return };
        let mut add_error = |value: &mut Value| {
            if let Value::Object(dict) = value
                && let Some(error) = self.task_errors.error_of(&task_id, dict)
            {
                dict.insert(ERROR_FIELD.to_owned(), error.into());
            }
        };
        add_error(result);
        if let Some(Value::Array(items)) = result.get_mut("results") {
            items.iter_mut().filter(|item| has_failed(item)).for_each(add_error);
        }
    }

    /// A job that ended badly before its recap is an aborted run.
    fn read_job_status(&mut self, status: &Value) {
        if !matches!(status.as_str(), Some("failed" | "canceled" | "timeout")) {
            return;
        }
        if self.last_error.is_none() {
            self.last_error = Some(format!("ansible-runner reports the job as {status}"));
        }
        if self.ending.is_none() {
            self.ending = Some(Ending::Aborted);
        }
    }

    /// Finds notices, and the uuid under which playlog's callback recorded the run, in the text that an event printed.
    fn read_stdout(&mut self, event_name: &str, stdout: &str, at: Option<Time>) {
        let stdout = anstream::adapter::strip_str(stdout).to_string().replace('\r', "");
        if self.run.draft.start.uuid.is_none() {
            self.run.draft.start.uuid = stdout.lines().find_map(parse_recorded_uuid);
        }

        let is_about_one_host = event_name.starts_with("runner_");
        if is_about_one_host {
            if let Some(error) = task_error_in(&stdout) {
                self.task_errors.note_error(error);
            }
            return;
        }
        let Some((level, text)) = parse_notice_start(stdout.trim()) else {
            return;
        };
        if level == Level::Error {
            self.last_error = Some(text.to_owned());
        }
        self.run.draft.add_notice(new_notice(level, text.to_owned(), at));
    }

    fn read_event_data(&mut self, event_name: &str, data: Value, at: Option<Time>) {
        match event_name {
            "playbook_on_start" => {
                let playbook = text_at(&data, "/playbook");
                self.run.draft.start.metadata.playbook = playbook.filter(|name| name != AD_HOC_PLAYBOOK);
            }
            "playbook_on_play_start" => self.run.start_play(PlayStart {
                name: text_at(&data, "/play"),
                at,
                host_pattern: text_at(&data, "/play_pattern"),
                batch: None,
            }),
            "playbook_on_stats" => self.read_stats(data),
            "playbook_on_task_start" | "playbook_on_handler_task_start" | "runner_retry" => {
                self.read_task_event(event_name, None, data, at);
            }
            _ => {
                if let Some(status) = result_status(event_name, &data) {
                    self.read_task_event(event_name, Some(status), data, at);
                }
            }
        }
    }

    /// Reads an event that names a task. If it also names a host, it is a result with this `status`, or without a
    /// status a failed attempt.
    fn read_task_event(&mut self, event_name: &str, status: Option<Status>, mut data: Value, at: Option<Time>) {
        let Some(task_id) = text_at(&data, "/task_uuid") else {
            return;
        };
        self.run.ensure_task(&task_id, task_kind(event_name, &data), at);

        let Some(host) = text_at(&data, "/host") else { return };
        let key = TaskOnHost { task_id, host };
        let dict = take_at(&mut data, "/res");
        let Some(status) = status else {
            self.add_retry(key, &dict, at);
            return;
        };

        let result = TaskResult {
            started_at: time_at(&data, "/start"),
            at: time_at(&data, "/end").or(at),
            retries: self.retries.remove(&key).unwrap_or_default(),
            ..TaskResult::new(TASK_NOT_SET, key.host, status)
        };
        self.run.add_result(&key.task_id, result, into_object(dict));
    }

    fn add_retry(&mut self, key: TaskOnHost, dict: &Value, at: Option<Time>) {
        let retry = Retry {
            attempt: dict["attempts"].as_u64().and_then(|number| u32::try_from(number).ok()),
            at,
            payload: Payload::from_value(dict).json,
        };
        self.retries.entry(key).or_default().push(retry);
    }

    /// Reads the run's last event, which holds the values of `set_stats` and the recap.
    fn read_stats(&mut self, mut stats: Value) {
        for (key, value) in into_object(take_at(&mut stats, "/artifact_data")) {
            self.run.add_record(key, None, &value);
        }

        let mut rows = RecapRows::default();
        if let Some(processed) = stats["processed"].as_object() {
            for host in processed.keys() {
                rows.hosts.insert(host.clone(), host_recap(&stats, host));
            }
        }
        self.run.draft.add_recap(rows, SourceGaps::default());
        self.ending = Some(Ending::Finished);
    }

    /// Returns `None` if no event was seen.
    pub fn finish(mut self, input: &InputMetadata) -> io::Result<Option<FoundRun>> {
        let Some(first_timestamp) = self.first_timestamp else {
            return Ok(None);
        };
        if let Some(ending) = self.ending {
            let error = if ending == Ending::Aborted {
                self.last_error
            } else {
                None
            };
            self.run.add_end_to_fingerprint();
            self.run.draft.add_end(ending, self.last_event_at, error);
        }

        let identity = RunIdentity {
            position: self.first_line,
            opening: "ansible-runner",
            first_timestamp: Some(&first_timestamp),
        };
        self.run.draft.finish(input, identity).map(Some)
    }
}

/// What an event printed from the error of a failed task on. A warning may come before that.
fn task_error_in(stdout: &str) -> Option<&str> {
    let (level, text) = parse_notice_start(&stdout[stdout.find("[ERROR]:")?..])?;
    is_task_failure(level, text).then_some(text)
}

/// From Ansible 2.21, an item has lost its `failed` flag by the time that a callback sees it.
fn has_failed(item: &Value) -> bool {
    item["failed"] == true || item.get("exception").is_some()
}

/// The status that an event reports, or `None` if the event is not a host's final result.
fn result_status(event_name: &str, data: &Value) -> Option<Status> {
    match event_name {
        "runner_on_ok" => Some(Status::Ok),
        "runner_on_skipped" => Some(Status::Skipped),
        "runner_on_unreachable" => Some(Status::Unreachable),
        "runner_on_failed" if data["ignore_errors"] == true => Some(Status::Ignored),
        "runner_on_failed" => Some(Status::Failed),
        _ => None,
    }
}

fn task_kind(event_name: &str, data: &Value) -> TaskKind {
    let role = text_at(data, "/role");
    // The stored name is the one in Ansible's banner, which begins with the role.
    let name = match (&role, text_at(data, "/task")) {
        (Some(role), Some(task)) => Some(format!("{role} : {task}")),
        (_, task) => task,
    };

    let mut kind = kind_from_name(name);
    kind.role = role;
    kind.action = text_at(data, "/resolved_action").or_else(|| text_at(data, "/task_action"));
    kind.handler = event_name == "playbook_on_handler_task_start";
    if let Some(location) = text_at(data, "/task_path") {
        set_location(&mut kind, &location);
    }
    kind
}

/// The statistics map each counter to the counts of the hosts, and leave out a host whose count is zero.
fn host_recap(stats: &Value, host: &str) -> Recap {
    recap_row(|counter| {
        let counts_by_host = stats.get(counter)?;
        Some(counts_by_host.get(host).and_then(Value::as_u64).unwrap_or(0))
    })
}
