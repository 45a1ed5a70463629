//! ansible-runner's job events, one JSON object a line. An artifact folder is first turned into such lines.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use super::InputMetadata;
use super::draft::{Blindness, Draft, FoundRun};
use super::hooks::{HookRun, object, recap_row, take, task_kind, text, time};
use super::payload::Payload;
use super::text::{announced_uuid, notice_head};
use crate::model::event::{Event, Notice, PlayStart, RecapRows, Record, Retry, TaskResult};
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;

pub fn is_artifact_folder(path: &Path) -> bool {
    path.join("job_events").is_dir()
}

/// Writes the folder's command, its events in order, and its status. The environment saved there is left out.
pub fn write_artifact_lines(folder: &Path, mut out: impl Write) -> io::Result<()> {
    let launch: Value = fs::read(folder.join("command"))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default();
    let words = launch["command"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    if let Ok(command) = shlex::try_join(words) {
        writeln!(out, "$ {}", command.replace('\n', " "))?;
    }
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder.join("job_events"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // A running job also has half-written events here, under names that do not start with their counter.
        let counter = name
            .split_once('-')
            .and_then(|(counter, _)| counter.parse::<u64>().ok());
        if let Some(counter) = counter.filter(|_| name.ends_with(".json") && !name.contains("partial")) {
            files.insert(counter, name);
        }
    }
    for name in files.values() {
        let event = fs::read(folder.join("job_events").join(name))?;
        out.write_all(
            &event
                .into_iter()
                .filter(|byte| !matches!(byte, b'\n' | b'\r'))
                .collect::<Vec<_>>(),
        )?;
        writeln!(out)?;
    }
    if let Ok(status) = fs::read_to_string(folder.join("status")) {
        writeln!(
            out,
            "{}",
            serde_json::json!({"status": status.trim(), "runner_ident": null})
        )?;
    }
    out.flush()
}

pub struct RunnerRun {
    run: HookRun,
    job: Option<String>,
    /// The first event's time and uuid.
    stamp: Option<String>,
    last_at: Option<Time>,
    retries: HashMap<(String, String), Vec<Retry>>,
    last_error: Option<String>,
    ending: Option<Ending>,
}

impl RunnerRun {
    pub fn new() -> Self {
        let run = HookRun::new(Source::Runner);
        Self {
            run,
            job: None,
            stamp: None,
            last_at: None,
            retries: HashMap::new(),
            last_error: None,
            ending: None,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    /// Whether the event belongs to another job, or to the job's next playbook.
    pub fn is_ended_by(&self, event: &Value) -> bool {
        let is_other_job =
            text(event, "/runner_ident").is_some_and(|job| self.job.as_ref().is_some_and(|own| *own != job));
        is_other_job || (event["event"] == "playbook_on_start" && self.run.has_plays())
    }

    pub fn read_event(&mut self, mut event: Value) {
        let Some(name) = text(&event, "/event") else {
            if matches!(event["status"].as_str(), Some("failed" | "canceled" | "timeout")) {
                self.last_error
                    .get_or_insert_with(|| format!("ansible-runner reports the job as {}", event["status"]));
                self.ending.get_or_insert(Ending::Aborted);
            }
            return;
        };
        let at = time(&event, "/created");
        if self.stamp.is_none() {
            self.stamp = Some(format!("{} {}", event["created"], event["uuid"]));
            (self.job, self.run.draft.start.at) = (text(&event, "/runner_ident"), at);
        }
        self.last_at = self.last_at.max(at);
        self.read_output(&name, event["stdout"].as_str().unwrap_or_default(), at);
        let mut data = take(&mut event, "/event_data");
        let status = match &*name {
            "playbook_on_start" => {
                return self.run.draft.start.metadata.playbook =
                    text(&data, "/playbook").filter(|name| name != "__adhoc_playbook__");
            }
            "playbook_on_play_start" => {
                return self.run.play(PlayStart {
                    name: text(&data, "/play"),
                    at,
                    host_pattern: text(&data, "/play_pattern"),
                    batch: None,
                });
            }
            "playbook_on_stats" => return self.read_stats(data),
            "playbook_on_task_start" | "playbook_on_handler_task_start" | "runner_retry" => None,
            "runner_on_ok" => Some(Status::Ok),
            "runner_on_skipped" => Some(Status::Skipped),
            "runner_on_unreachable" => Some(Status::Unreachable),
            "runner_on_failed" if data["ignore_errors"] == true => Some(Status::Ignored),
            "runner_on_failed" => Some(Status::Failed),
            _ => return,
        };
        let Some(id) = text(&data, "/task_uuid") else { return };
        let role = text(&data, "/role");
        let task =
            text(&data, "/task").map(|task| role.as_ref().map_or(task.clone(), |role| format!("{role} : {task}")));
        let mut kind = task_kind(task, text(&data, "/task_path").as_deref());
        kind.action = text(&data, "/resolved_action").or_else(|| text(&data, "/task_action"));
        (kind.role, kind.handler) = (role, name == "playbook_on_handler_task_start");
        self.run.task(&id, kind, at);
        let (Some(host), payload) = (text(&data, "/host"), take(&mut data, "/res")) else {
            return;
        };
        let key = (id, host);
        let Some(status) = status else {
            let attempt = payload["attempts"].as_u64().and_then(|attempt| attempt.try_into().ok());
            return self.retries.entry(key).or_default().push(Retry {
                attempt,
                at,
                payload: Payload::from_value(&payload).json,
            });
        };
        let outline = TaskResult {
            started_at: time(&data, "/start"),
            at: time(&data, "/end").or(at),
            retries: self.retries.remove(&key).unwrap_or_default(),
            ..TaskResult::new(0, key.1, status)
        };
        self.run.result(&key.0, outline, object(payload));
    }

    fn read_output(&mut self, event: &str, stdout: &str, at: Option<Time>) {
        let stdout = anstream::adapter::strip_str(stdout).to_string().replace('\r', "");
        self.run.draft.start.uuid = self
            .run
            .draft
            .start
            .uuid
            .or_else(|| stdout.lines().find_map(announced_uuid));
        if let Some((level, text)) = notice_head(stdout.trim()).filter(|_| !event.starts_with("runner_")) {
            if level == "error" {
                self.last_error = Some(text.to_owned());
            }
            self.run.draft.notice(Notice {
                level: level.into(),
                text: text.to_owned(),
                at,
            });
        }
    }

    fn read_stats(&mut self, mut data: Value) {
        for (key, value) in object(take(&mut data, "/artifact_data")) {
            self.run.draft.event(Event::Record(Record {
                key,
                host: None,
                value: Payload::from_value(&value).json,
            }));
        }
        let row = |host: &str| recap_row(|name| Some(data.get(name)?.get(host).and_then(Value::as_u64).unwrap_or(0)));
        let hosts = data["processed"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(host, _)| (host.clone(), row(host)))
            .collect();
        self.run.draft.recap(
            RecapRows {
                hosts,
                ..RecapRows::default()
            },
            Blindness::default(),
        );
        self.ending = Some(Ending::Finished);
    }

    /// `None` if no event was seen.
    pub fn finish(mut self, setting: &InputMetadata, line: u64) -> Option<io::Result<FoundRun>> {
        let stamp = self.stamp?;
        if let Some(ending) = self.ending {
            self.run.draft.fingerprint.tail = 1;
            self.run.draft.end(
                ending,
                self.last_at,
                self.last_error.filter(|_| ending == Ending::Aborted),
            );
        }
        Some(self.run.draft.finish(setting, line, "ansible-runner", Some(&stamp)))
    }
}
