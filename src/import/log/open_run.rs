//! The run that a stream is reading, in any of the formats that a log can hold. The choice of format is made here.

use std::io::Read;

use serde_json::Value;

use crate::import::draft::Draft;
use crate::import::structured::json_callback::JsonRun;
use crate::import::structured::runner::RunnerRun;
use crate::import::text::run::TextRun;

pub enum OpenRun {
    Text(Box<TextRun>),
    JsonCallback(Box<JsonRun>),
    Runner(Box<RunnerRun>),
}

impl OpenRun {
    /// An empty run for the `json` callback's document.
    pub fn for_json_document(first_line: u64) -> Self {
        Self::JsonCallback(Box::new(JsonRun::new(first_line)))
    }

    /// An empty run of the format that `event` is in. Returns `None` for an event that cannot begin a run.
    pub fn for_json_event(event: &Value, first_line: u64) -> Option<Self> {
        if is_jsonl_callback_event(event) {
            return Some(Self::JsonCallback(Box::new(JsonRun::new(first_line))));
        }
        // The job events of ansible-runner are numbered, and its reports of a job's status are not.
        if event.get("counter").is_some() {
            return Some(Self::Runner(Box::new(RunnerRun::new(first_line))));
        }
        None
    }

    /// Whether `event` is in this run's format, and is not the start of another run.
    pub fn accepts_json_event(&self, event: &Value) -> bool {
        let is_jsonl = is_jsonl_callback_event(event);
        match self {
            Self::Text(_) => false,
            Self::JsonCallback(run) => is_jsonl && !run.has_recap() && run.fatal_error.is_none(),
            Self::Runner(run) => !is_jsonl && !run.is_ended_by(event),
        }
    }

    /// Reads an event that this run accepts, or that it was made for.
    pub fn read_json_event(&mut self, event: Value) {
        match self {
            Self::Text(_) => {}
            Self::JsonCallback(run) => run.read_event(event),
            Self::Runner(run) => run.read_event(event),
        }
    }

    /// Reads the document that this run was made for.
    pub fn read_json_document(&mut self, document: impl Read) {
        if let Self::JsonCallback(run) = self {
            run.read_document(document);
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        match self {
            Self::Text(run) => run.draft(),
            Self::JsonCallback(run) => run.draft(),
            Self::Runner(run) => run.draft(),
        }
    }

    pub fn first_line(&self) -> u64 {
        match self {
            Self::Text(run) => run.first_line,
            Self::JsonCallback(run) => run.first_line,
            Self::Runner(run) => run.first_line,
        }
    }
}

fn is_jsonl_callback_event(event: &Value) -> bool {
    event.get("_event").is_some()
}
