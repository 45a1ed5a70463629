//! Turns what a user typed or pasted into searches. Each failure in a paste becomes one, and a result may match any.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::reduction::{PastedError, Reduced};
use crate::import::{Pasted, PastedResult, read_paste};
use crate::model::status::Status;
use crate::query::search::{MASK, MAX_PHRASES, Scope, Search};
use crate::redact::Redactor;

const MAX_SEARCHES_PER_PASTE: usize = 20;

/// What the texts of one request were taken to mean.
#[derive(Default)]
pub struct Reading {
    pub searches: Vec<Search>,
    /// Sentences on what was left out.
    pub notes: Vec<String>,
    /// An error does not say which host it is about, so any of these words of its text may be that host's name.
    pub possible_host_names: BTreeSet<String>,
}

impl Reading {
    pub fn of(texts: &[String], redactor: &Redactor) -> Self {
        Self::with_host_names(texts, redactor, &[])
    }

    /// Reads the texts again, once it is known which of the `possible_host_names` are names of hosts.
    pub fn with_host_names(texts: &[String], redactor: &Redactor, host_names: &[String]) -> Self {
        let mut reading = Self::default();
        for text in texts {
            let mut paste = PasteReader::new(redactor, host_names);
            paste.read(read_paste(text));
            reading.possible_host_names.append(&mut paste.possible_host_names);
            match paste.into_searches() {
                searches if searches.is_empty() => reading.add_typed(text, redactor),
                searches => reading.add_pasted(searches),
            }
        }
        if reading.searches.iter().any(|search| search.has_unused_phrases) {
            reading.add_note(format!(
                "Only the first {MAX_PHRASES} words or phrases were looked for."
            ));
        }
        reading
    }

    pub fn words_to_highlight(&self) -> Search {
        Search::of_phrases(self.searches.iter().flat_map(Search::phrase_texts))
    }

    fn add_typed(&mut self, text: &str, redactor: &Redactor) {
        let masked = redactor.mask_text(text);
        let search = Search::new(&MASK.replace_all(&masked, " "));
        // Whoever searches for nothing but a secret wants to know whether it was stored.
        if !search.has_words() {
            self.searches.push(Search::new(text));
            return;
        }
        if matches!(masked, Cow::Owned(_)) {
            self.add_note("What looks like a secret was left out, since stored text has a mask there.".to_owned());
        }
        self.searches.push(search);
    }

    fn add_pasted(&mut self, mut searches: Vec<Search>) {
        if searches.len() > MAX_SEARCHES_PER_PASTE {
            self.add_note(format!(
                "The paste has {} different messages, and only the first {MAX_SEARCHES_PER_PASTE} were looked for.",
                searches.len()
            ));
            searches.truncate(MAX_SEARCHES_PER_PASTE);
        }
        self.searches.extend(searches);
    }

    fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// Goes through the entries of one paste.
struct PasteReader<'a> {
    redactor: &'a Redactor,
    /// These are left out of an error that has no result to name its host.
    known_host_names: &'a [String],
    possible_host_names: BTreeSet<String>,
    /// The name in the latest banner.
    task: Option<String>,
    /// The current task's latest error. Ansible prints it once, before the first of the results that it is about.
    error: Option<PastedError>,
    is_error_used: bool,
    failures: Vec<Search>,
    /// These count only if the paste has no failure, and the names of tasks only if it has none of these.
    other_results: Vec<Search>,
    task_names: Vec<Search>,
}

impl<'a> PasteReader<'a> {
    fn new(redactor: &'a Redactor, known_host_names: &'a [String]) -> Self {
        Self {
            redactor,
            known_host_names,
            possible_host_names: BTreeSet::new(),
            task: None,
            error: None,
            is_error_used: false,
            failures: Vec::new(),
            other_results: Vec::new(),
            task_names: Vec::new(),
        }
    }

    fn read(&mut self, entries: Vec<Pasted>) {
        for entry in entries {
            match entry {
                Pasted::Task(name) => self.start_task(&name),
                Pasted::Result(result) => self.add_result(result),
                Pasted::Error { text, is_task_failure } => {
                    self.finish_error();
                    self.error = Some(PastedError::parse(&self.redactor.mask_text(&text), is_task_failure));
                }
            }
        }
        self.finish_error();
    }

    fn start_task(&mut self, name: &str) {
        self.finish_error();
        let name = self.redactor.mask_text(name).into_owned();
        add_if_new(
            &mut self.task_names,
            Search::pasted(&split_at_masks(&name), Scope::default()),
        );
        self.task = Some(name);
    }

    fn add_result(&mut self, result: PastedResult) {
        let payload = self.masked(result.payload);
        let host_names: Vec<&str> = result.host_names.iter().map(String::as_str).collect();
        if result.status.is_some_and(|status| !status.went_wrong()) {
            if result.status != Some(Status::Skipped) {
                let reduced = Reduced::of_output(&payload, &host_names);
                add_if_new(
                    &mut self.other_results,
                    Search::pasted(&reduced.phrases, Scope::default()),
                );
            }
            return;
        }

        let mut only_failures = result.status.is_some();
        let reduced = Reduced::of_failure(&payload, &host_names);
        if let Some(error) = &self.error {
            // An error that is not a task's has aborted the run, and may have nothing to do with this result.
            self.is_error_used |= error.is_task_failure;
            // If the result repeats such an error, the two make one search.
            let is_repeated = Reduced::of_message(&error.message, &host_names).phrases == reduced.phrases;
            only_failures &= error.is_task_failure || !is_repeated;
            if error.adds_cause_to(&payload) {
                return self.add_error_with_cause(&host_names);
            }
        }
        self.add_failure(reduced, only_failures);
    }

    fn masked(&self, payload: Map<String, Value>) -> Map<String, Value> {
        match self.redactor.mask_json(&Value::Object(payload.clone()).to_string()) {
            Some(masked) => serde_json::from_str(&masked).unwrap_or_default(),
            None => payload,
        }
    }

    /// Adds the error by itself, unless a result has stood for it.
    fn finish_error(&mut self) {
        if let Some(error) = &self.error
            && !self.is_error_used
        {
            self.possible_host_names.extend(error.possible_host_names());
            let host_names: Vec<&str> = self.known_host_names.iter().map(String::as_str).collect();
            self.add_error_with_cause(&host_names);
        }
        self.error = None;
        self.is_error_used = false;
    }

    fn add_error_with_cause(&mut self, host_names: &[&str]) {
        let Some(error) = &self.error else { return };
        let only_failures = error.is_task_failure;
        let reduced = Reduced::of_message(&error.message, host_names);
        // Runs that playlog 0.1.0 stored have only the part before the cause, as do logs that lack the error.
        let without_cause = error.before_cause().map(|message| {
            let scope = Scope {
                only_failures,
                place: error.place.clone(),
                is_whole_message: true,
            };
            Search::pasted(&[message.to_owned()], scope)
        });

        self.add_failure(reduced, only_failures);
        if let Some(search) = without_cause {
            add_if_new(&mut self.failures, search);
        }
    }

    /// A stock phrase alone would find every failed command, so then the task's name or place is asked for too.
    fn add_failure(&mut self, reduced: Reduced, only_failures: bool) {
        let mut phrases = reduced.phrases;
        let mut scope = Scope {
            only_failures,
            ..Scope::default()
        };
        if !reduced.names_a_cause {
            match &self.task {
                Some(name) => phrases.extend(split_at_masks(name)),
                None => scope.place = self.error.as_ref().and_then(|error| error.place.clone()),
            }
        }
        add_if_new(&mut self.failures, Search::pasted(&phrases, scope));
    }

    fn into_searches(self) -> Vec<Search> {
        let by_importance = [self.failures, self.other_results, self.task_names];
        by_importance
            .into_iter()
            .find(|searches| !searches.is_empty())
            .unwrap_or_default()
    }
}

fn split_at_masks(text: &str) -> Vec<String> {
    MASK.split(text).map(str::to_owned).collect()
}

/// Hosts that failed in the same way give the same search. One that could find nothing is left out too.
fn add_if_new(searches: &mut Vec<Search>, search: Search) {
    let is_known = searches
        .iter()
        .any(|known| known.scope == search.scope && known.phrase_texts().eq(search.phrase_texts()));
    if !is_known && (search.has_words() || search.is_only_a_place()) {
        searches.push(search);
    }
}
