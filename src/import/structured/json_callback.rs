//! Reads the output of the `json` and `jsonl` callbacks, which describe plays, tasks and results in the same shapes.

use std::fmt;
use std::io::{self, BufReader, Read};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::fields::{into_object, recap_row, take_at, text_at, time_at};
use super::result::status_from_flags;
use super::run::{StructuredRun, TASK_NOT_SET};
use crate::import::draft::{Draft, RunIdentity};
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::reconcile::SourceGaps;
use crate::import::task_kind::{kind_from_name, set_location};
use crate::model::event::{PlayStart, RecapRows, TaskKind, TaskResult};
use crate::model::status::{Ending, Source};
use crate::model::time::Time;

pub struct JsonRun {
    run: StructuredRun,
    pub first_line: u64,
    first_play: Option<FirstPlay>,
    last_event_at: Option<Time>,
    has_recap: bool,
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
    /// The `json` callback's document, which lists all of the task's hosts at once.
    Document,
    /// A line of the `jsonl` callback.
    Event,
    /// The line of the `jsonl` callback that starts a handler.
    HandlerStartEvent,
}

impl JsonRun {
    pub fn new(first_line: u64) -> Self {
        Self {
            run: StructuredRun::new(Source::Log),
            first_line,
            first_play: None,
            last_event_at: None,
            has_recap: false,
            fatal_error: None,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    pub fn has_recap(&self) -> bool {
        self.has_recap
    }

    /// Reads the `json` callback's one document, a task at a time. If it is damaged, what comes before that is kept.
    pub fn read_document(&mut self, document: impl Read) {
        let mut deserializer = serde_json::Deserializer::from_reader(BufReader::new(document));
        let visitor = DocumentVisitor::new(self, Node::Document);
        if let Err(error) = visitor.deserialize(&mut deserializer) {
            let description = format!("the JSON that starts here: {error}");
            self.run.draft.unread.add(self.first_line, description);
        }
    }

    /// Reads one line of the `jsonl` callback.
    pub fn read_event(&mut self, mut event: Value) {
        let hook = text_at(&event, "/_event").unwrap_or_default();
        match hook.as_str() {
            "v2_playbook_on_play_start" => self.read_play(&take_at(&mut event, "/play")),
            "v2_playbook_on_stats" => {
                self.last_event_at = self.last_event_at.max(time_at(&event, "/_timestamp"));
                self.read_host_records(take_at(&mut event, "/custom_stats"));
                self.read_records(None, take_at(&mut event, "/global_custom_stats"));
                self.read_recap(take_at(&mut event, "/stats"));
            }
            "v2_playbook_on_handler_task_start" => self.read_task(event, TaskSource::HandlerStartEvent),
            _ => self.read_task(event, TaskSource::Event),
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
    fn read_task(&mut self, mut entry: Value, source: TaskSource) {
        let Some(id) = text_at(&entry, "/task/id").or_else(|| text_at(&entry, "/task/name")) else {
            return;
        };
        let started_at = time_at(&entry, "/task/duration/start");
        let ended_at = time_at(&entry, "/task/duration/end");
        self.last_event_at = self.last_event_at.max(started_at).max(ended_at);
        self.run.ensure_task(&id, task_kind(&entry, source), started_at);

        // In a document the task's end is that of its last host, so it is not the time of each host's result.
        let hosts = into_object(take_at(&mut entry, "/hosts"));
        let is_end_of_each_result = source != TaskSource::Document || hosts.len() == 1;
        let result_at = if is_end_of_each_result { ended_at } else { None };
        for (host, dict) in hosts {
            let dict = into_object(dict);
            let result = TaskResult {
                started_at,
                at: result_at,
                ..TaskResult::new(TASK_NOT_SET, host, status_from_flags(&dict))
            };
            self.run.add_result(&id, result, dict);
        }

        if source == TaskSource::Document
            && let Some(ended_at) = ended_at
        {
            self.run.end_task(&id, ended_at);
        }
    }

    /// Reads the values that `set_stats` saved for each host.
    fn read_host_records(&mut self, records_by_host: Value) {
        for (host, records) in into_object(records_by_host) {
            self.read_records(Some(&host), records);
        }
    }

    fn read_records(&mut self, host: Option<&str>, records: Value) {
        for (key, value) in into_object(records) {
            self.run.add_record(key, host, &value);
        }
    }

    fn read_recap(&mut self, stats: Value) {
        let mut rows = RecapRows::default();
        for (host, counters) in into_object(stats) {
            rows.hosts.insert(host, recap_row(|name| counters.get(name)?.as_u64()));
        }
        let gaps = SourceGaps {
            hides_ignoring: true,
            hides_ok: false,
        };
        self.run.draft.add_recap(rows, gaps);
        self.run.add_end_to_fingerprint();
        self.has_recap = true;
    }

    /// Returns `None` if the JSON held no run.
    pub fn finish(mut self, input: &InputMetadata) -> io::Result<Option<FoundRun>> {
        if !self.run.has_plays() {
            return Ok(None);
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

fn task_kind(entry: &Value, source: TaskSource) -> TaskKind {
    let mut kind = kind_from_name(text_at(entry, "/task/name"));
    kind.handler = source == TaskSource::HandlerStartEvent;
    if let Some(location) = text_at(entry, "/task/path") {
        set_location(&mut kind, &location);
    }
    // These callbacks name the action in each result, and not in the task.
    if let Some(hosts) = entry["hosts"].as_object() {
        kind.action = hosts.values().find_map(|dict| text_at(dict, "/action"));
    }
    kind
}

/// A place in the document `{"plays": [{"play": {…}, "tasks": [{…}]}], "stats": {…}}`.
#[derive(Clone, Copy, PartialEq)]
enum Node {
    Document,
    PlayList,
    Play,
    TaskList,
}

/// Gives the parts of a document to a run as they are parsed. Loading the whole document could take gigabytes.
struct DocumentVisitor<'a> {
    run: &'a mut JsonRun,
    node: Node,
}

impl<'a> DocumentVisitor<'a> {
    fn new(run: &'a mut JsonRun, node: Node) -> Self {
        Self { run, node }
    }
}

impl<'de> DeserializeSeed<'de> for DocumentVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for DocumentVisitor<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the json callback's plays and tasks")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let run = self.run;
        while let Some(key) = fields.next_key::<String>()? {
            match (self.node, key.as_str()) {
                (Node::Document, "plays") => fields.next_value_seed(DocumentVisitor::new(run, Node::PlayList))?,
                (Node::Play, "tasks") => fields.next_value_seed(DocumentVisitor::new(run, Node::TaskList))?,
                (Node::Play, "play") => run.read_play(&fields.next_value()?),
                (_, "custom_stats") => run.read_host_records(fields.next_value()?),
                (_, "global_custom_stats") => run.read_records(None, fields.next_value()?),
                (_, "stats") => run.read_recap(fields.next_value()?),
                _ => {
                    let _unknown_field: Value = fields.next_value()?;
                }
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if self.node == Node::TaskList {
            while let Some(task) = list.next_element()? {
                self.run.read_task(task, TaskSource::Document);
            }
            return Ok(());
        }
        loop {
            let play = list.next_element_seed(DocumentVisitor::new(self.run, Node::Play))?;
            if play.is_none() {
                return Ok(());
            }
        }
    }
}
