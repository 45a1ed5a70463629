//! What all the streams of one log share.

use std::io;

use super::loose_ends::LooseEnds;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::structured::job_events::JobEvents;
use crate::import::text::entry::{MAX_UNREAD_BYTES, UnreadText};
use crate::import::text::run::{RecapTable, Refusal};
use crate::import::text::times::TimeParser;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::shorten;

const SCATTERED_OUTPUT: &str = "lines like Ansible's in a form that is not known";
const TREE_FILE: &str = "a file of the tree callback, which has one result without its run";

/// Matches a banner with more stars than a text that only mentions one would have.
static FULL_BANNER: FixedRegex = FixedRegex::new(r"(?:(?:PLAY|TASK) \[.*\]|PLAY RECAP) \*{10}");
/// Matches the start of a module's result: `{"changed": false, "ping": "pong"}`.
static BARE_RESULT: FixedRegex =
    FixedRegex::new(r#"^\{"(?:ansible_facts|ansible_loop_var|msg)": |^\{.*"changed": (?:true|false)"#);

pub enum Finished {
    Run(io::Result<Box<FoundRun>>),
    /// These may be the events of thousands of jobs, so each run is made only when the sink can take it.
    Jobs(Box<JobEvents>),
}

pub struct Context<'a> {
    pub input: &'a InputMetadata,
    pub time_parser: TimeParser,
    pub loose_ends: LooseEnds,
    /// The recap of the latest run that had plays.
    pub latest_recap: RecapTable,
    /// What has ended and has not been given to the sink yet.
    pub finished: Vec<Finished>,
    /// The forms of Ansible output that were seen but cannot be read, each with the first line that showed it.
    refusals: Vec<Refusal>,
}

impl<'a> Context<'a> {
    pub fn new(input: &'a InputMetadata) -> Self {
        Self {
            input,
            time_parser: TimeParser::new(input.zone.clone(), input.modified_at, input.started_at),
            loose_ends: LooseEnds::default(),
            latest_recap: RecapTable::new(),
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

    /// Refuses a line that is surely Ansible's output, in a form that hides it from the grammar.
    pub fn note_unread_outside_plays(&mut self, line: u64, unread: &UnreadText) {
        if FULL_BANNER.is_match(&unread.text) {
            self.refuse(SCATTERED_OUTPUT, line, &unread.text);
        } else if line == 1 && BARE_RESULT.is_match(&unread.text) {
            self.refuse(TREE_FILE, line, &unread.text);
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
