//! Readies events for the writer: everything that needs no database is done here, outside the transaction.

use std::hash::Hash;

use foldhash::HashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::blocks::{Packed, Packer, Place};
use super::shared::{SharedFile, kind_id};
use crate::event_io::NumberedEvent;
use crate::model::event::{Event, RunStart, TaskResult, TaskStart};
use crate::model::objects::Detail;
use crate::model::recap::CountedResult;
use crate::model::time::Time;
use crate::phrasing::message::message;
use crate::query::fields::output;
use crate::query::words::terms;

/// Consecutive events of one run.
pub struct Batch {
    pub(super) steps: Vec<Step>,
    pub(super) blocks: Vec<Packed>,
    pub(super) messages: Vec<String>,
    /// The search terms of each distinct text that its results have.
    pub(super) texts: Vec<String>,
}

pub(super) struct Step {
    pub seq: u32,
    pub line: u64,
    pub change: Change,
}

pub(super) enum Change {
    Task(Box<TaskStart>, i64),
    Result(ResultRow),
    File(String, SharedFile),
    Other(Box<Event>),
}

pub(super) struct ResultRow {
    pub task: u32,
    pub host: String,
    pub counted: CountedResult,
    pub changed: Option<bool>,
    pub facts: bool,
    pub item_count: u32,
    pub retry_count: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub delegated_to: Option<String>,
    /// An index into the batch's messages.
    pub message: Option<usize>,
    pub detail: Option<Place>,
    pub has_diff: bool,
    /// An index into the batch's texts.
    pub text: usize,
}

impl Batch {
    /// Takes events from `next` until it gives none.
    pub fn gather<E>(mut next: impl FnMut() -> Result<Vec<NumberedEvent>, E>) -> Result<Self, E> {
        let mut builder = Builder::default();
        loop {
            let events = next()?;
            if events.is_empty() {
                return Ok(builder.finish());
            }
            events.into_iter().for_each(|event| builder.add(event));
        }
    }

    pub fn of(events: Vec<NumberedEvent>) -> Self {
        let mut builder = Builder::default();
        events.into_iter().for_each(|event| builder.add(event));
        builder.finish()
    }

    pub(super) fn run_start(&mut self) -> Option<&mut RunStart> {
        let Change::Other(event) = &mut self.steps.first_mut()?.change else {
            return None;
        };
        if let Event::RunStart(start) = &mut **event {
            Some(start)
        } else {
            None
        }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

/// Stores each distinct message, detail and text of a batch once.
#[derive(Default)]
struct Builder {
    steps: Vec<Step>,
    messages: HashMap<String, usize>,
    details: HashMap<u128, Place>,
    texts: Vec<String>,
    /// By the texts themselves: a search checks one result for all that share its terms, so their order matters too.
    text_indices: HashMap<u128, usize>,
    /// By message and detail, so that a repeat is not read again.
    known_texts: HashMap<(Option<usize>, Option<Place>), usize>,
    packer: Packer,
}

impl Builder {
    fn add(&mut self, NumberedEvent { seq, line, event }: NumberedEvent) {
        let change = match event {
            Event::Result(result) => Change::Result(self.result_row(result)),
            Event::TaskStart(task) => {
                let id = kind_id(&task.kind);
                Change::Task(Box::new(task), id)
            }
            Event::File(file) => Change::File(file.path, SharedFile::new(&file.content)),
            other => Change::Other(Box::new(other)),
        };
        self.steps.push(Step { seq, line, change });
    }

    fn result_row(&mut self, result: TaskResult) -> ResultRow {
        let (said, counted) = (message(&result), result.counted());
        let message = said.as_ref().map(|text| self.message_index(text));
        let TaskResult {
            payload,
            items,
            retries,
            diff,
            cut,
            ..
        } = result;
        let detail = Detail {
            payload,
            items,
            retries,
            diff,
            cut,
        };
        let place = self.place(&detail);
        let text = *self.known_texts.entry((message, place)).or_insert_with(|| {
            let output = output(&detail);
            let mut digest = Xxh3::new();
            (&said, &output).hash(&mut digest);
            *self.text_indices.entry(digest.digest128()).or_insert_with(|| {
                self.texts.push(terms(
                    said.iter()
                        .chain(output.iter().map(|(_, text)| text))
                        .map(String::as_str),
                ));
                self.texts.len() - 1
            })
        });
        ResultRow {
            task: result.task,
            host: result.host,
            counted,
            changed: result.changed,
            facts: result.facts,
            item_count: result.item_count.unwrap_or(detail.items.len() as u32),
            retry_count: detail.retries.len() as u32,
            started_at: result.started_at,
            ended_at: result.at,
            delegated_to: result.delegated_to,
            message,
            detail: place,
            has_diff: detail.has_diff(),
            text,
        }
    }

    fn message_index(&mut self, text: &str) -> usize {
        self.messages.get(text).copied().unwrap_or_else(|| {
            self.messages.insert(text.to_owned(), self.messages.len());
            self.messages.len() - 1
        })
    }

    fn place(&mut self, detail: &Detail) -> Option<Place> {
        let Detail {
            payload,
            items,
            retries,
            diff,
            cut,
        } = detail;
        if payload.is_none() && items.is_empty() && retries.is_empty() && diff.is_none() && !cut {
            return None;
        }
        let line = serde_json::to_vec(detail).expect("a detail is plain data");
        Some(
            *self
                .details
                .entry(xxh3_128(&line))
                .or_insert_with(|| self.packer.add(&line)),
        )
    }

    fn finish(self) -> Batch {
        let mut messages = vec![String::new(); self.messages.len()];
        self.messages
            .into_iter()
            .for_each(|(text, index)| messages[index] = text);
        Batch {
            steps: self.steps,
            blocks: self.packer.finish(),
            messages,
            texts: self.texts,
        }
    }
}
