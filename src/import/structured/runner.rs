//! Makes a run of one playbook's job events, from ansible-runner or AWX. `job_events` has put them in order.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use super::dropped_results::{LoopItems, dict_in, is_dropped};
use super::fields::{into_object, recap_row, take_at, text_at, time_at};
use super::printed::printed_recap;
use super::result::item_label;
use super::run::{StructuredRun, TASK_NOT_SET};
use super::runner_task::{short_name, task_kind};
use crate::import::draft::RunIdentity;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::messages::{
    AD_HOC_PLAYBOOK, Level, is_fatal_error, is_task_failure, new_notice, parse_notice_start, parse_recorded_uuid,
};
use crate::import::payload::Payload;
use crate::import::reconcile::SourceGaps;
use crate::import::task_errors::{ERROR_FIELD, TaskErrors};
use crate::model::event::{PlayStart, RecapRows, Retry, TaskResult};
use crate::model::recap::Recap;
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;
use crate::phrasing::terminal_codes::without_terminal_codes;

pub struct RunnerRun {
    pub run: StructuredRun,
    first_line: u64,
    /// What a later import recognises the run by. Unless it is set first, it is the first event's time and uuid.
    pub time_key: Option<String>,
    last_event_at: Option<Time>,
    /// The failed attempts of the results that have not come yet.
    retries: HashMap<TaskOnHost, Vec<Retry>>,
    /// The items of the loops that have not ended yet.
    loop_items: HashMap<TaskOnHost, LoopItems>,
    task_errors: TaskErrors,
    last_error: Option<String>,
    ending: Option<Ending>,
}

/// An event, and what is known about its place in the input.
pub struct JobEvent {
    pub value: Value,
    pub line: u64,
    pub bytes: usize,
}

/// An event's `event_data`, with what else its readers need.
struct EventData<'a> {
    name: String,
    data: Value,
    stdout: &'a str,
    line: u64,
    bytes: usize,
    at: Option<Time>,
    /// Its `res` was dropped for its size, and has been rebuilt from what was printed.
    is_cut: bool,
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
            time_key: None,
            last_event_at: None,
            retries: HashMap::new(),
            loop_items: HashMap::new(),
            task_errors: TaskErrors::default(),
            last_error: None,
            ending: None,
        }
    }

    /// Whether the event begins the job's next playbook.
    pub fn is_ended_by(&self, event: &Value) -> bool {
        event["event"] == "playbook_on_start" && self.run.has_plays()
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    pub fn read_event(&mut self, event: JobEvent) {
        let JobEvent { mut value, line, bytes } = event;
        let name = text_at(&value, "/event").unwrap_or_default();
        let at = time_at(&value, "/created");
        self.time_key
            .get_or_insert_with(|| format!("{} {}", value["created"], value["uuid"]));
        self.run.draft.start.at = self.run.draft.start.at.or(at);
        self.last_event_at = self.last_event_at.max(at);
        self.read_job_template(&value["summary_fields"]["job"]);

        let mut data = take_at(&mut value, "/event_data");
        let stdout = value["stdout"].as_str().unwrap_or_default();
        let is_cut = is_dropped(&data["res"]);
        if is_cut {
            data["res"] = dict_in(stdout).into();
        }

        // Ansible goes on after some errors, such as one about a missing file of tasks.
        let is_progress = name.starts_with("runner_") || name.starts_with("playbook_");
        if is_progress && self.ending == Some(Ending::Aborted) {
            self.ending = None;
        }
        self.read_stdout(&name, stdout, at);
        if matches!(
            name.as_str(),
            "runner_on_failed" | "runner_item_on_failed" | "runner_on_unreachable"
        ) {
            self.add_task_errors(&mut data);
        }
        self.task_errors.forget_latest();
        self.read_event_data(EventData {
            name,
            data,
            stdout,
            line,
            bytes,
            at,
            is_cut,
        });
    }

    /// AWX describes the job beside each of its events.
    fn read_job_template(&mut self, job: &Value) {
        let metadata = &mut self.run.draft.start.metadata;
        if let Some(id) = job["job_template_id"].as_u64() {
            metadata.job_template_id = Some(id.to_string());
            metadata.job_template = text_at(job, "/job_template_name");
        }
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
    pub fn read_job_status(&mut self, status: &str) {
        if !is_bad_ending(status) {
            return;
        }
        if self.last_error.is_none() {
            self.last_error = Some(format!("ansible-runner reports the job as {status:?}"));
        }
        if self.ending.is_none() {
            self.ending = Some(Ending::Aborted);
        }
    }

    /// Finds notices, and the uuid under which playlog's callback recorded the run, in the text that an event printed.
    fn read_stdout(&mut self, event_name: &str, stdout: &str, at: Option<Time>) {
        let stdout = without_terminal_codes(stdout).replace('\r', "");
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
        if is_fatal_error(level, text) && self.ending.is_none() {
            self.ending = Some(Ending::Aborted);
        }
        self.run.draft.add_notice(new_notice(level, text.to_owned(), at));
    }

    fn read_event_data(&mut self, event: EventData) {
        let data = &event.data;
        match event.name.as_str() {
            "playbook_on_start" => {
                let playbook = text_at(data, "/playbook");
                self.run.draft.start.metadata.playbook = playbook.filter(|name| name != AD_HOC_PLAYBOOK);
            }
            "playbook_on_play_start" => self.run.start_play(PlayStart {
                name: text_at(data, "/play"),
                at: event.at,
                host_pattern: text_at(data, "/play_pattern"),
                ..PlayStart::default()
            }),
            "playbook_on_stats" => self.read_stats(event),
            "playbook_on_task_start" | "playbook_on_handler_task_start" => self.ensure_task(&event),
            "runner_retry" => {
                self.ensure_task(&event);
                if let Some(key) = task_on_host(data) {
                    self.add_retry(key, &data["res"], event.at);
                }
            }
            name if name.starts_with("runner_item_on_") => self.read_loop_item(event),
            name => {
                if let Some(status) = result_status(name, data) {
                    self.read_result(status, event);
                }
            }
        }
    }

    fn ensure_task(&mut self, event: &EventData) {
        let Some(task_id) = text_at(&event.data, "/task_uuid") else {
            return;
        };
        let mut kind = task_kind(&event.data);
        // ansible-runner announces a handler as a task that is conditional.
        kind.handler = event.name == "playbook_on_handler_task_start" || event.data["is_conditional"] == true;
        self.run
            .ensure_task_known_as(&task_id, short_name(&event.data), kind, event.at);
    }

    fn read_loop_item(&mut self, mut event: EventData) {
        if let Some(key) = task_on_host(&event.data) {
            let item = into_object(take_at(&mut event.data, "/res"));
            // Ansible does not say which item it is retrying, but reports that item next.
            let retries = self.retries.get_mut(&key).into_iter().flatten().rev();
            for retry in retries.take_while(|retry| retry.label.is_none()) {
                retry.set_label(item_label(&item).as_deref());
            }
            let items = self.loop_items.entry(key).or_default();
            items.add(&event.name, item, event.bytes);
        }
    }

    fn read_result(&mut self, status: Status, mut event: EventData) {
        self.ensure_task(&event);
        let Some(key) = task_on_host(&event.data) else {
            let reason = format!("the event {} names no task or no host", event.name);
            self.run.note_unread(event.line, &reason);
            return;
        };

        let mut dict = into_object(take_at(&mut event.data, "/res"));
        if let Some(items) = self.loop_items.remove(&key)
            && event.is_cut
        {
            items.move_to(&mut dict);
        }
        let result = TaskResult {
            started_at: time_at(&event.data, "/start"),
            at: time_at(&event.data, "/end").or(event.at),
            retries: self.retries.remove(&key).unwrap_or_default(),
            cut: event.is_cut,
            ..TaskResult::new(TASK_NOT_SET, key.host, status)
        };
        self.run.add_result(&key.task_id, result, dict);
    }

    fn add_retry(&mut self, key: TaskOnHost, dict: &Value, at: Option<Time>) {
        let retry = Retry {
            attempt: dict["attempts"].as_u64().and_then(|number| u32::try_from(number).ok()),
            label: None,
            at,
            payload: Payload::from_value(dict).json,
        };
        self.retries.entry(key).or_default().push(retry);
    }

    /// Reads the run's last event, which holds the values of `set_stats` and the recap.
    fn read_stats(&mut self, mut event: EventData) {
        for (key, value) in into_object(take_at(&mut event.data, "/artifact_data")) {
            self.run.add_record(key, None, &value);
        }

        // ansible-runner can be told to leave out the data of its events.
        let rows = recap_rows(&event.data).or_else(|| printed_recap(event.stdout));
        if self.run.add_recap(event.line, rows, SourceGaps::default()) {
            self.ending = Some(Ending::Finished);
        }
    }

    pub fn finish(mut self, input: &InputMetadata) -> io::Result<FoundRun> {
        if let Some(ending) = self.ending {
            let error = if ending == Ending::Aborted {
                self.last_error
            } else {
                None
            };
            // This makes the run replace a stored copy that has the same results, but was imported before its end.
            self.run.draft.fingerprint.tail += 1;
            self.run.draft.add_end(ending, self.last_event_at, error);
        }

        let identity = RunIdentity {
            position: self.first_line,
            opening: "ansible-runner",
            first_timestamp: self.time_key.as_deref(),
        };
        self.run.draft.finish(input, identity)
    }
}

/// Whether ansible-runner's word for a job's status says that it ended badly.
pub fn is_bad_ending(status: &str) -> bool {
    matches!(status, "failed" | "canceled" | "timeout")
}

fn task_on_host(data: &Value) -> Option<TaskOnHost> {
    Some(TaskOnHost {
        task_id: text_at(data, "/task_uuid")?,
        host: text_at(data, "/host")?,
    })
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

/// Returns `None` if the statistics do not list their hosts.
fn recap_rows(stats: &Value) -> Option<RecapRows> {
    let mut rows = RecapRows::default();
    for host in stats["processed"].as_object()?.keys() {
        rows.hosts.insert(host.clone(), host_recap(stats, host));
    }
    Some(rows)
}

/// The statistics map each counter to the counts of the hosts, and leave out a host whose count is zero.
fn host_recap(stats: &Value, host: &str) -> Recap {
    recap_row(|counter| match stats[counter].as_object()?.get(host) {
        Some(count) => count.as_u64(),
        None => Some(0),
    })
}
