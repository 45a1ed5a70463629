//! What all the streams of one log share.

use std::io;

use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::text::times::TimeParser;

pub struct Context<'a> {
    pub input: &'a InputMetadata,
    pub time_parser: TimeParser,
    /// The runs that have ended and have not been given to the sink yet.
    pub found_runs: Vec<io::Result<FoundRun>>,
    /// The forms of Ansible output that were seen but cannot be read, each named once.
    pub unsupported_forms: Vec<&'static str>,
}

impl<'a> Context<'a> {
    pub fn new(input: &'a InputMetadata) -> Self {
        Self {
            input,
            time_parser: TimeParser::new(input.zone.clone(), input.modified_at),
            found_runs: Vec::new(),
            unsupported_forms: Vec::new(),
        }
    }

    /// Queues what a reader gave at its end: a run, an error, or `None` if its lines were not a run after all.
    pub fn add_finished(&mut self, finished: io::Result<Option<FoundRun>>) {
        match finished {
            Ok(Some(run)) => self.found_runs.push(Ok(run)),
            Ok(None) => {}
            Err(error) => self.found_runs.push(Err(error)),
        }
    }

    pub fn note_unsupported(&mut self, form: &'static str) {
        if !self.unsupported_forms.contains(&form) {
            self.unsupported_forms.push(form);
        }
    }
}
