//! Reads a playbook artifact of ansible-navigator, in its versions 1 and 2.
//!
//! Its plays and results are the `event_data` of ansible-runner. It has the recap only as printed text.

mod stdout;

use std::io;

use serde_json::Value;

use self::stdout::Stdout;
use super::dropped_results::is_dropped;
use super::fields::{into_object, take_at, text_at, time_at};
use super::run::{StructuredRun, TASK_NOT_SET};
use super::runner::is_bad_ending;
use super::runner_task::task_kind;
use crate::import::draft::{Draft, RunIdentity};
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::json_file::Node;
use crate::import::reconcile::{SourceGaps, counts_failure};
use crate::import::text::command::Command;
use crate::model::event::{PlayStart, RecapRows, TaskResult};
use crate::model::fingerprint::line_digest;
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;

const NO_RECAP: &str = "its \"stdout\" has no recap";

pub struct NavigatorRun {
    run: StructuredRun,
    pub first_line: u64,
    stdout: Stdout,
    playbook_uuid: Option<String>,
    last_result_at: Option<Time>,
    is_whole: bool,
    has_ending: bool,
}

impl NavigatorRun {
    pub fn new(first_line: u64) -> Self {
        let mut run = StructuredRun::new(Source::Runner);
        // The playbook's uuid identifies the run, so its results need not.
        run.close_fingerprint();
        Self {
            run,
            first_line,
            stdout: Stdout::default(),
            playbook_uuid: None,
            last_result_at: None,
            is_whole: false,
            has_ending: false,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Reads the artifact, or as much of it as comes before any damage.
    pub fn read_artifact(&mut self, artifact: Node) {
        self.is_whole = artifact.is_whole;
        let [plays, stdout, status, settings] = artifact.fields(["plays", "stdout", "status", "settings_entries"]);
        if let Some(settings) = settings {
            self.read_settings(&settings.value()["ansible-navigator"]["ansible"]);
        }
        if let Some(lines) = stdout {
            self.stdout = Stdout::read(lines, &mut self.run.draft);
        }
        for play in plays.into_iter().flat_map(Node::elements) {
            self.read_play(play);
        }

        let status = status.and_then(Node::text).unwrap_or_default();
        let stdout_line = stdout.map_or(artifact.line, |lines| lines.last_line);
        match self.stdout.recap.take() {
            Some(rows) => self.end_with_recap(rows, &status, stdout_line),
            None if status == "failed" && self.is_recap_hidden() => {
                self.run.note_unread(stdout_line, NO_RECAP);
                self.run.draft.add_end(Ending::Finished, self.last_result_at, None);
            }
            None if is_bad_ending(&status) => self.end_with_error(&status),
            None if self.is_whole => self.run.note_unread(stdout_line, NO_RECAP),
            None => {}
        }
        // This makes a whole artifact replace one that was cut.
        self.run.draft.fingerprint.tail += u64::from(self.is_whole);
    }

    /// Whether the run may well have reached its recap, which the stdout callback did not print.
    fn is_recap_hidden(&self) -> bool {
        self.run.has_plays() && !self.stdout.has_banners && self.stdout.fatal_error.is_none()
    }

    /// Only version 2 has the settings.
    fn read_settings(&mut self, ansible: &Value) {
        let metadata = &mut self.run.draft.start.metadata;
        let arguments = ansible["cmdline"].as_str().unwrap_or_default();
        if let Some(command) = Command::parse(&format!("$ ansible-playbook {arguments}")) {
            metadata.merge(command.metadata);
        }
        if let Some(playbook) = text_at(ansible, "/playbook/path") {
            metadata.playbook = Some(playbook);
        }
        if let Some(entries) = ansible["inventory"]["entries"].as_array() {
            let sources: Vec<_> = entries.iter().filter_map(Value::as_str).collect();
            metadata.inventory = Some(sources.join(",")).filter(|joined| !joined.is_empty());
        }
    }

    fn read_play(&mut self, play: Node) {
        let [name, pattern, playbook, playbook_uuid, tasks] =
            play.fields(["name", "pattern", "playbook", "playbook_uuid", "tasks"]);
        if !self.run.has_plays() {
            self.playbook_uuid = playbook_uuid.and_then(Node::text);
            if let Some(playbook) = playbook.and_then(Node::text) {
                self.run.draft.start.metadata.playbook = Some(playbook);
            }
        }
        // Release 0.1.0 stored an artifact as a run with this line for each play, and that run is to be replaced.
        self.run.draft.fingerprint.add_line(line_digest("play"));

        let first_task = tasks.and_then(|tasks| tasks.elements().next());
        let at = first_task.and_then(|task| time_at(&task.value(), "/start"));
        self.run.draft.start.at = self.run.draft.start.at.or(at);
        self.run.start_play(PlayStart {
            name: name.and_then(Node::text),
            at,
            host_pattern: pattern.and_then(Node::text),
            ..PlayStart::default()
        });

        match tasks.filter(Node::is_list) {
            Some(tasks) => tasks.elements().for_each(|task| self.read_task_on_host(task)),
            None if play.is_whole => self.run.note_unread(play.line, "a play has no list \"tasks\""),
            None => {}
        }
    }

    fn read_task_on_host(&mut self, node: Node) {
        if !node.is_whole {
            return;
        }
        let mut data = Value::Object(node.object().unwrap_or_default().fields);
        let (Some(task_id), Some(host)) = (text_at(&data, "/task_uuid"), text_at(&data, "/host")) else {
            self.run.note_unread(node.line, "a result names no task or no host");
            return;
        };

        let mut kind = task_kind(&data);
        let name = kind.name.clone().unwrap_or_default();
        kind.handler = self.stdout.is_handler(&name);
        let started_at = time_at(&data, "/start");
        self.run.ensure_task(&task_id, kind, started_at);

        // Version 1 writes these in capitals.
        let word = text_at(&data, "/__result").unwrap_or_default().to_lowercase();
        let status = match word.as_str() {
            "ok" => Status::Ok,
            "skipped" => Status::Skipped,
            "failed" => Status::Failed,
            "ignored" => Status::Ignored,
            "unreachable" => Status::Unreachable,
            "in progress" | "in_progress" => return,
            _ => {
                let reason = format!("the result of {host} has no known \"__result\"");
                self.run.note_unread(node.line, &reason);
                return;
            }
        };

        let cut = is_dropped(&data["res"]);
        let mut dict = into_object(take_at(&mut data, "/res"));
        if cut {
            dict = self.stdout.dict_of(&name, &host, status);
        } else if !matches!(status, Status::Ok | Status::Skipped) {
            self.stdout.add_error(&name, &host, &mut dict);
        }

        let at = time_at(&data, "/end");
        self.last_result_at = self.last_result_at.max(at);
        self.run.draft.fingerprint.tail += 1;
        let result = TaskResult {
            started_at,
            at,
            cut,
            ..TaskResult::new(TASK_NOT_SET, host, status)
        };
        self.run.add_result(&task_id, result, dict);
    }

    fn end_with_recap(&mut self, rows: RecapRows, status: &str, line: u64) {
        if is_bad_ending(status) && !counts_failure(&rows) {
            let reason = format!("its status is {status:?}, but its recap counts no failure");
            self.run.note_unread(line, &reason);
        }
        if self.run.add_recap(line, Some(rows), SourceGaps::default()) {
            self.run.draft.add_end(Ending::Finished, self.last_result_at, None);
            self.has_ending = true;
        }
    }

    fn end_with_error(&mut self, status: &str) {
        let error = self.stdout.fatal_error.take();
        let error = error.unwrap_or_else(|| format!("ansible-navigator reports the run as {status:?}"));
        // A run that never started has nothing else by which to know it.
        if !self.run.has_plays() {
            self.run.draft.fingerprint.add_line(line_digest(&error));
        }
        self.run
            .draft
            .add_end(Ending::Aborted, self.last_result_at, Some(error));
        self.has_ending = true;
    }

    /// Returns `None` if no playbook ran, as with `--syntax-check`.
    pub fn finish(self, input: &InputMetadata) -> io::Result<Option<FoundRun>> {
        if !self.run.has_plays() && !self.has_ending {
            return Ok(None);
        }
        let started_at = self.run.draft.start.at.map(|at| at.to_string());
        let time_key = self.playbook_uuid.or(started_at);
        let identity = RunIdentity {
            position: self.first_line,
            opening: "",
            first_timestamp: time_key.as_deref(),
        };
        self.run.draft.finish(input, identity).map(Some)
    }
}
