//! Makes the runs of one job from its events, in the order of their counters, and finds the events that are missing.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};

use serde_json::Value;
use tempfile::SpooledTempFile;

use super::AWX_JOB_FIELDS;
use crate::import::draft::Draft;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::json_file::Damage;
use crate::import::structured::fields::text_at;
use crate::import::structured::runner::{JobEvent, RunnerRun};

#[derive(Default)]
pub(super) struct Job {
    events: BTreeMap<Position, StoredEvent>,
    is_from_awx: bool,
    pub is_from_pages: bool,
    playbook_uuid: Option<String>,
    /// The counter of the event that starts its first playbook.
    start_counter: Option<u64>,
    pub status: Option<String>,
    /// The most events that any of its pages says it has.
    pub promised_count: u64,
    /// The last line of the latest page that says that another follows.
    pub line_before_next_page: Option<u64>,
    pub has_last_page: bool,
    /// Damaged JSON that followed one of its events.
    pub damage: Option<Damage>,
}

/// Events sort by their counter, and then by their place in the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub counter: u64,
    pub offset: u64,
}

#[derive(Clone, Copy)]
pub(super) struct StoredEvent {
    pub length: usize,
    pub line: u64,
    /// A digest of its uuid, or 0 if it has none.
    pub uuid: u64,
    /// How many other lines stand between it and the event before it in the input.
    pub lines_before: u64,
}

/// What is remembered of the event before the one that is being read.
#[derive(Default)]
struct PreviousEvent {
    counter: u64,
    line: u64,
    /// How many lines the job had printed after it.
    printed_lines: u64,
}

impl Job {
    pub fn event_with_counter(&self, counter: u64) -> Option<(Position, StoredEvent)> {
        let (&position, &event) = self.events.range(Position { counter, offset: 0 }..).next()?;
        (position.counter == counter).then_some((position, event))
    }

    pub fn add(&mut self, position: Position, stored: StoredEvent, event: &Value) {
        self.is_from_awx |= AWX_JOB_FIELDS.iter().any(|field| !event[field].is_null());
        if self.playbook_uuid.is_none() {
            self.playbook_uuid = text_at(event, "/event_data/playbook_uuid");
        }
        if event["event"] == "playbook_on_start" && self.start_counter.is_none_or(|start| position.counter < start) {
            self.start_counter = Some(position.counter);
        }

        // Of two copies of an event the longer is kept, since AWX may have cut the other's `stdout`.
        if let Some((copy_position, copy)) = self.event_with_counter(position.counter)
            && stored.uuid != 0
        {
            if copy.length >= stored.length {
                return;
            }
            self.events.remove(&copy_position);
        }
        self.events.insert(position, stored);
    }

    /// Sends a run for each of the job's playbooks.
    pub fn send_runs<E: From<io::Error>>(
        &self,
        file: &mut SpooledTempFile,
        draft: Option<Draft>,
        input: &InputMetadata,
        send: &mut dyn FnMut(FoundRun) -> Result<(), E>,
    ) -> Result<(), E> {
        let first_line = self.events.values().next().map_or(0, |event| event.line);
        let mut run = RunnerRun::new(first_line);
        if let Some(draft) = draft {
            run.run.draft = draft;
        }
        // Each page has the playbook's uuid, so any of them is known to be a part of the same run.
        if self.is_from_pages {
            run.time_key.clone_from(&self.playbook_uuid);
        }

        let mut previous = PreviousEvent::default();
        for (position, stored) in &self.events {
            let value = read_event(file, position.offset, stored.length)?;
            if run.is_ended_by(&value) {
                let ended = std::mem::replace(&mut run, RunnerRun::new(stored.line));
                send(ended.finish(input)?)?;
            }
            if self.lacks_events_before(position.counter, stored, &value, &previous) {
                self.note_missing(&mut run, stored.line, previous.counter + 1, position.counter - 1);
            }

            previous = PreviousEvent {
                counter: position.counter,
                line: stored.line,
                printed_lines: value["end_line"].as_u64().unwrap_or(0),
            };
            run.read_event(JobEvent {
                value,
                line: stored.line,
                bytes: stored.length,
            });
        }

        self.note_missing_end(&mut run, &previous);
        if let Some(status) = &self.status {
            run.read_job_status(status);
        }
        // Of two copies whose fingerprints stop at the same gap, this prefers the one with more events.
        if self.is_from_pages {
            run.run.draft.fingerprint.tail = self.events.len() as u64;
        }
        send(run.finish(input)?)
    }

    fn lacks_events_before(&self, counter: u64, stored: &StoredEvent, event: &Value, previous: &PreviousEvent) -> bool {
        let missing = (counter - previous.counter).saturating_sub(1);
        if missing == 0 {
            return false;
        }
        if self.is_from_awx || self.is_from_pages {
            return true;
        }

        // `ansible-runner --json` counts each line that no callback printed as an event, but shows it as plain text.
        let is_before_playbook = self.start_counter.is_some_and(|start| counter <= start);
        let printed_between = event["start_line"]
            .as_u64()
            .and_then(|start| start.checked_sub(previous.printed_lines));
        let were_plain_lines = printed_between == Some(missing) && stored.lines_before >= missing;
        !is_before_playbook && !were_plain_lines
    }

    fn note_missing(&self, run: &mut RunnerRun, line: u64, first: u64, last: u64) {
        let reason = if first == last {
            format!("the job's event {first} is missing")
        } else {
            format!("the job's events {first} to {last} are missing")
        };
        run.run.note_unread(line, &reason);
        // Events that are not from pages have always had all of their run in its fingerprint.
        if self.is_from_pages {
            run.run.close_fingerprint();
        }
    }

    fn note_missing_end(&self, run: &mut RunnerRun, last: &PreviousEvent) {
        if self.promised_count > last.counter {
            self.note_missing(run, last.line, last.counter + 1, self.promised_count);
        } else if let Some(line) = self.line_before_next_page.filter(|_| !self.has_last_page) {
            run.run.note_unread(line, "the job's last page of events is missing");
        } else if let Some(damage) = self.damage.as_ref().filter(|_| !run.has_ended()) {
            run.run.note_unread(damage.line, &damage.reason);
        }
    }
}

fn read_event(file: &mut SpooledTempFile, offset: u64, length: usize) -> io::Result<Value> {
    let mut json = vec![0; length];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
