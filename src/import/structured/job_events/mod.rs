//! Collects the events of ansible-runner and AWX, and gives each to its job.
//!
//! Pages may come in any order, overlap, and mix jobs, so no run can be made until the last of them has been seen. The
//! events wait in a temporary file, and only an index of them is in memory.

mod job;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use serde_json::Value;
use tempfile::SpooledTempFile;
use xxhash_rust::xxh3::xxh3_64;

use self::job::{Job, Position, StoredEvent};
use super::fields::text_at;
use super::json_part::Page;
use crate::import::draft::Draft;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::json_file::{Damage, Node};
use crate::model::limits::MIB;
use crate::model::status::Source;

/// Later events are sorted apart from these. A job that has events on both sides then says that it lacks some.
const MAX_EVENTS: usize = 2_000_000;
const MAX_BYTES_IN_MEMORY: usize = MIB;
/// The fields in which AWX names an event's job, for each kind of job.
const AWX_JOB_FIELDS: [&str; 3] = ["job", "ad_hoc_command", "project_update"];

pub struct JobEvents {
    pub first_line: u64,
    /// The first job's draft, which has what was printed ahead of the events.
    pub first_draft: Draft,
    file: BufWriter<SpooledTempFile>,
    file_length: u64,
    write_error: Option<io::Error>,
    event_count: usize,
    jobs: Vec<Job>,
    /// The index in `jobs` of the latest job with each name.
    job_indexes: HashMap<String, usize>,
    /// The job of the latest event.
    current_job: usize,
    jobs_of_page: JobsOfPage,
    /// The last line of the latest event. It is `None` if damaged JSON has come since then.
    previous_line: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum JobsOfPage {
    None,
    One(usize),
    Several,
}

impl JobEvents {
    pub fn new(first_line: u64) -> Self {
        Self {
            first_line,
            first_draft: Draft::new(Source::Runner),
            file: BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY)),
            file_length: 0,
            write_error: None,
            event_count: 0,
            jobs: Vec::new(),
            job_indexes: HashMap::new(),
            current_job: 0,
            jobs_of_page: JobsOfPage::None,
            previous_line: Some(0),
        }
    }

    pub fn is_full(&self) -> bool {
        self.event_count >= MAX_EVENTS
    }

    pub fn add_event(&mut self, node: Node, is_from_page: bool) {
        let event = Value::Object(node.object().unwrap_or_default().fields);
        let Some(counter) = event["counter"].as_u64() else {
            self.note_damage(&Damage {
                line: node.line,
                reason: "an event has no counter".to_owned(),
            });
            return;
        };

        let json = event.to_string();
        let stored = StoredEvent {
            length: json.len(),
            line: node.line,
            uuid: event["uuid"].as_str().map_or(0, |uuid| xxh3_64(uuid.as_bytes())),
            lines_before: self
                .previous_line
                .map_or(0, |previous| node.line.saturating_sub(previous + 1)),
        };
        let position = Position {
            counter,
            offset: self.file_length,
        };
        if self.write_error.is_none() {
            self.write_error = self.file.write_all(json.as_bytes()).err();
        }
        self.file_length += json.len() as u64;
        self.event_count += 1;
        self.previous_line = Some(node.last_line);

        self.current_job = self.job_index(job_name(&event), counter, stored.uuid);
        let job = &mut self.jobs[self.current_job];
        job.add(position, stored, &event);
        if is_from_page {
            job.is_from_pages = true;
            self.jobs_of_page = match self.jobs_of_page {
                JobsOfPage::None => JobsOfPage::One(self.current_job),
                same if same == JobsOfPage::One(self.current_job) => same,
                _ => JobsOfPage::Several,
            };
        }
    }

    /// Finds or adds an event's job. A name can be used again, which shows when two events have the same counter.
    fn job_index(&mut self, name: String, counter: u64, uuid: u64) -> usize {
        if let Some(&index) = self.job_indexes.get(&name) {
            let rival = self.jobs[index].event_with_counter(counter);
            if rival.is_none_or(|(_, rival)| rival.uuid == uuid) {
                return index;
            }
        }
        self.job_indexes.insert(name, self.jobs.len());
        self.jobs.push(Job::default());
        self.jobs.len() - 1
    }

    pub fn add_status(&mut self, node: Node) {
        let report = node.value();
        let index = match report["runner_ident"] {
            Value::Null => Some(self.current_job),
            _ => self.job_indexes.get(&job_name(&report)).copied(),
        };
        // The next job with the same name reports that it is starting before it has any event.
        let status = text_at(&report, "/status").filter(|status| status != "starting" && status != "running");
        if let Some(job) = index.and_then(|index| self.jobs.get_mut(index))
            && status.is_some()
        {
            job.status = status;
        }
    }

    /// A page that mixes jobs says nothing about how many events each has.
    pub fn end_page(&mut self, page: &Page) {
        let JobsOfPage::One(index) = std::mem::replace(&mut self.jobs_of_page, JobsOfPage::None) else {
            return;
        };
        let job = &mut self.jobs[index];
        job.promised_count = job.promised_count.max(page.count.unwrap_or(0));
        match page.has_next {
            Some(true) => job.line_before_next_page = Some(page.line),
            Some(false) => job.has_last_page = true,
            None => {}
        }
    }

    /// The counters will show whether the damage cost a job any events, unless those were its last.
    pub fn note_damage(&mut self, damage: &Damage) {
        self.previous_line = None;
        if let Some(job) = self.jobs.get_mut(self.current_job) {
            job.damage = Some(damage.clone());
        }
    }

    /// Makes the runs one at a time, and gives each to `send`.
    pub fn send_runs<E: From<io::Error>>(
        self,
        input: &InputMetadata,
        send: &mut dyn FnMut(FoundRun) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(error) = self.write_error {
            return Err(error.into());
        }
        let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
        let mut first_draft = Some(self.first_draft);
        for job in self.jobs {
            job.send_runs(&mut file, first_draft.take(), input, send)?;
        }
        Ok(())
    }
}

fn job_name(event: &Value) -> String {
    let mut fields = AWX_JOB_FIELDS.iter().chain(&["runner_ident"]);
    match fields.find(|field| !event[field].is_null()) {
        Some(field) => format!("{field} {}", event[field]),
        None => String::new(),
    }
}
