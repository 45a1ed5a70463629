//! What all the streams of one log share.

use std::io;

use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::structured::job_events::JobEvents;
use crate::import::text::entry::MAX_UNREAD_BYTES;
use crate::import::text::times::TimeParser;
use crate::model::limits::shorten;

struct Refusal {
    form: &'static str,
    line: u64,
    text: String,
}

pub enum Finished {
    Run(io::Result<Box<FoundRun>>),
    /// These may be the events of thousands of jobs, so each run is made only when the sink can take it.
    Jobs(Box<JobEvents>),
}

pub struct Context<'a> {
    pub input: &'a InputMetadata,
    pub time_parser: TimeParser,
    /// What has ended and has not been given to the sink yet.
    pub finished: Vec<Finished>,
    /// The forms of Ansible output that were seen but cannot be read, each with the first line that showed it.
    refusals: Vec<Refusal>,
}

impl<'a> Context<'a> {
    pub fn new(input: &'a InputMetadata) -> Self {
        Self {
            input,
            time_parser: TimeParser::new(input.zone.clone(), input.modified_at),
            finished: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// Queues what a reader gave at its end: a run, an error, or `None` if its lines were not a run after all.
    pub fn add_finished(&mut self, finished: io::Result<Option<FoundRun>>) {
        if let Some(run) = finished.transpose() {
            self.finished.push(Finished::Run(run.map(Box::new)));
        }
    }

    /// Tells the user that a `form` of output, such as "the dense callback's output", cannot be read. `text` is the line
    /// that shows it, or says what is wrong there.
    pub fn refuse(&mut self, form: &'static str, line: u64, text: &str) {
        if self.refusals.iter().all(|refusal| refusal.form != form) {
            let text = shorten(text.trim(), MAX_UNREAD_BYTES);
            self.refusals.push(Refusal { form, line, text });
        }
    }

    /// Describes each form that was refused.
    pub fn into_refusals(self) -> Vec<String> {
        let describe = |refusal: Refusal| format!("{} (line {}: {})", refusal.form, refusal.line, refusal.text);
        self.refusals.into_iter().map(describe).collect()
    }
}
