//! The output of the `json` and `jsonl` callbacks, which describe plays, tasks and results in the same shapes.

use std::fmt;
use std::io::{self, Read};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::InputMetadata;
use super::draft::{Blindness, Draft, FoundRun};
use super::hooks::{HookRun, object, recap_row, status_of, take, task_kind, text, time};
use super::payload::Payload;
use crate::model::event::{Event, PlayStart, RecapRows, Record, TaskResult};
use crate::model::status::{Ending, Source};
use crate::model::time::Time;

pub struct JsonRun {
    run: HookRun,
    /// The first play's name, and its start and id.
    opening: Option<(String, Option<String>)>,
    last_at: Option<Time>,
    has_recap: bool,
}

impl JsonRun {
    pub fn new() -> Self {
        Self {
            run: HookRun::new(Source::Log),
            opening: None,
            last_at: None,
            has_recap: false,
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.run.draft
    }

    pub fn has_recap(&self) -> bool {
        self.has_recap
    }

    /// Reads the `json` callback's one document, a task at a time. What precedes a fault in it is kept.
    pub fn read_document(&mut self, document: impl Read, line: u64) {
        let mut reader = serde_json::Deserializer::from_reader(io::BufReader::new(document));
        if let Err(error) = Walk(self, Level::Document).deserialize(&mut reader) {
            self.run
                .draft
                .unread
                .add(line, format!("the JSON that starts here: {error}"));
        }
    }

    /// Takes one line of the `jsonl` callback.
    pub fn read_event(&mut self, mut event: Value) {
        match &*text(&event, "/_event").unwrap_or_default() {
            "v2_playbook_on_play_start" => self.play(&take(&mut event, "/play")),
            "v2_playbook_on_stats" => {
                self.last_at = self.last_at.max(time(&event, "/_timestamp"));
                for key in ["custom_stats", "global_custom_stats", "stats"] {
                    self.summary(key, take(&mut event, &format!("/{key}")));
                }
            }
            hook => self.task(event, hook == "v2_playbook_on_handler_task_start", true),
        }
    }

    fn play(&mut self, play: &Value) {
        let (name, at) = (text(play, "/name"), time(play, "/duration/start"));
        if self.opening.is_none() {
            let stamp = at.map(|at| format!("{at} {}", text(play, "/id").unwrap_or_default()));
            self.opening = Some((name.clone().unwrap_or_default(), stamp));
            self.run.draft.start.at = at;
        }
        self.last_at = self.last_at.max(at);
        self.run.play(PlayStart {
            name,
            at,
            ..PlayStart::default()
        });
    }

    /// In a document a task's end is that of its last host, so only a line of its own dates a result.
    fn task(&mut self, mut entry: Value, handler: bool, dates_result: bool) {
        let Some(id) = text(&entry, "/task/id").or_else(|| text(&entry, "/task/name")) else {
            return;
        };
        let (started_at, ended_at) = (time(&entry, "/task/duration/start"), time(&entry, "/task/duration/end"));
        let hosts = object(take(&mut entry, "/hosts"));
        let mut kind = task_kind(text(&entry, "/task/name"), text(&entry, "/task/path").as_deref());
        (kind.action, kind.handler) = (hosts.values().find_map(|payload| text(payload, "/action")), handler);
        self.run.task(&id, kind, started_at);
        self.last_at = self.last_at.max(started_at).max(ended_at);
        let at = ended_at.filter(|_| dates_result || hosts.len() == 1);
        for (host, payload) in hosts {
            let payload = object(payload);
            self.run.result(
                &id,
                TaskResult {
                    started_at,
                    at,
                    ..TaskResult::new(0, host, status_of(&payload))
                },
                payload,
            );
        }
        if let Some(at) = ended_at.filter(|_| !dates_result) {
            self.run.end_task(&id, at);
        }
    }

    fn summary(&mut self, key: &str, value: Value) {
        let mut record = |host: Option<&String>, records: Value| {
            for (key, value) in object(records) {
                let (host, value) = (host.cloned(), Payload::from_value(&value).json);
                self.run.draft.event(Event::Record(Record { key, host, value }));
            }
        };
        match key {
            "global_custom_stats" => record(None, value),
            "custom_stats" => object(value)
                .into_iter()
                .for_each(|(host, records)| record(Some(&host), records)),
            "stats" => {
                let rows = object(value)
                    .into_iter()
                    .map(|(host, row)| (host, recap_row(|name| row.get(name)?.as_u64())));
                let blindness = Blindness {
                    to_ignoring: true,
                    to_ok: false,
                };
                self.run.draft.recap(
                    RecapRows {
                        hosts: rows.collect(),
                        ..RecapRows::default()
                    },
                    blindness,
                );
                self.run.draft.fingerprint.tail = 1;
                self.has_recap = true;
            }
            _ => {}
        }
    }

    /// `None` if the JSON held no run.
    pub fn finish(mut self, setting: &InputMetadata, line: u64, error: Option<String>) -> Option<io::Result<FoundRun>> {
        if !self.run.has_plays() {
            return None;
        }
        if self.has_recap {
            self.run.draft.end(Ending::Finished, self.last_at, None);
        } else if error.is_some() {
            self.run.draft.end(Ending::Aborted, self.last_at, error);
        }
        let (opening, stamp) = self.opening.unwrap_or_default();
        Some(self.run.draft.finish(setting, line, &opening, stamp.as_deref()))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Document,
    Plays,
    Play,
    Tasks,
}

/// Descends into the document's lists instead of loading them, which could take gigabytes.
struct Walk<'a>(&'a mut JsonRun, Level);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the json callback's plays and tasks")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match (self.1, &*key) {
                (Level::Document, "plays") => fields.next_value_seed(Walk(self.0, Level::Plays))?,
                (Level::Play, "tasks") => fields.next_value_seed(Walk(self.0, Level::Tasks))?,
                (Level::Play, "play") => self.0.play(&fields.next_value()?),
                _ => self.0.summary(&key, fields.next_value()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if self.1 == Level::Tasks {
            while let Some(task) = list.next_element()? {
                self.0.task(task, false, false);
            }
        } else {
            while list.next_element_seed(Walk(self.0, Level::Play))?.is_some() {}
        }
        Ok(())
    }
}
