//! Prepares events for the writer. All the work that needs no database is done here, so that transactions stay short:
//! compressing details and files, finding search terms, and noticing repeats.

use std::hash::Hash;

use foldhash::HashMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::event_io::NumberedEvent;
use crate::model::event::{Event, RunStart, TaskResult, TaskStart};
use crate::model::objects::Detail;
use crate::model::recap::CountedResult;
use crate::model::subjects::{ChangedPart, ResultHead, changed_parts};
use crate::model::time::Time;
use crate::phrasing::message::{self, MessageParts};
use crate::query::fields::{self, Field};
use crate::query::words::terms;
use crate::store::blocks::{BlockWriter, CompressedBlock, LinePosition};
use crate::store::details::write_line;
use crate::store::rows::columns::KindId;
use crate::store::rows::facts::{FactSetDigest, Gathered};
use crate::store::rows::hosts::SelectionRow;
use crate::store::rows::shared::{FileRow, kind_id};

/// Consecutive events of one run. Its results refer by index to its blocks, messages and texts, each kept once.
pub struct Batch {
    pub(super) events: Vec<BatchEvent>,
    pub(super) blocks: Vec<CompressedBlock>,
    pub(super) messages: Vec<String>,
    /// The search terms of each distinct text.
    pub(super) texts: Vec<String>,
}

pub(super) struct BatchEvent {
    pub seq: u32,
    /// The line that it was read from, for error messages.
    pub line: u64,
    pub content: PreparedEvent,
}

pub(super) enum PreparedEvent {
    TaskStart {
        task: Box<TaskStart>,
        kind_id: KindId,
    },
    Result(PreparedResult),
    File {
        path: String,
        file: FileRow,
    },
    /// This holds the data of its row.
    Selection(Vec<u8>),
    /// Any other event, which needs no preparing.
    Other(Box<Event>),
}

pub(super) struct PreparedResult {
    pub task: u32,
    pub host: String,
    pub counted: CountedResult,
    pub changed: Option<bool>,
    pub check_mode: Option<bool>,
    pub has_facts: bool,
    pub item_count: u32,
    pub retry_count: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub delegated_to: Option<String>,
    pub has_diff: bool,
    pub message_index: Option<usize>,
    pub detail: Option<LinePosition>,
    pub text_index: usize,
    pub changed_parts: Vec<ChangedPart>,
    pub gathered: Option<Box<Gathered>>,
}

impl Batch {
    /// Makes one batch of all the events that `next` gives, until it gives none.
    pub fn gather<E>(mut next: impl FnMut() -> Result<Vec<NumberedEvent>, E>) -> Result<Self, E> {
        let mut builder = BatchBuilder::default();
        loop {
            let events = next()?;
            if events.is_empty() {
                return Ok(builder.finish());
            }
            builder.add(events);
        }
    }

    pub fn of(events: Vec<NumberedEvent>) -> Self {
        let mut builder = BatchBuilder::default();
        builder.add(events);
        builder.finish()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// This is 0 for an empty batch.
    pub(super) fn last_seq(&self) -> u32 {
        self.events.last().map_or(0, |event| event.seq)
    }

    /// The batch's first event, if that is the start of the run.
    pub(super) fn run_start_mut(&mut self) -> Option<&mut RunStart> {
        if let PreparedEvent::Other(event) = &mut self.events.first_mut()?.content
            && let Event::RunStart(start) = event.as_mut()
        {
            return Some(start);
        }
        None
    }
}

/// Results that have the same message and the same detail have the same text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TextSource {
    message_index: Option<usize>,
    detail: Option<LinePosition>,
}

#[derive(Default)]
struct BatchBuilder {
    events: Vec<BatchEvent>,
    message_indices: HashMap<String, usize>,
    blocks: BlockWriter,
    details_by_digest: HashMap<u128, LinePosition>,
    texts: Vec<String>,
    /// The digest is of the text itself and not of its terms. A search checks only one of the results that share a
    /// text, so they must have their words in the same order too.
    text_indices_by_digest: HashMap<u128, usize>,
    /// This spares reading a repeated detail again.
    text_indices_by_source: HashMap<TextSource, usize>,
}

impl BatchBuilder {
    fn add(&mut self, events: Vec<NumberedEvent>) {
        for NumberedEvent { seq, line, event } in events {
            let content = self.prepare(event);
            self.events.push(BatchEvent { seq, line, content });
        }
    }

    fn prepare(&mut self, event: Event) -> PreparedEvent {
        match event {
            Event::Result(result) => PreparedEvent::Result(self.prepare_result(result)),
            Event::TaskStart(task) => PreparedEvent::TaskStart {
                kind_id: kind_id(&task.kind),
                task: Box::new(task),
            },
            Event::File(file) => PreparedEvent::File {
                path: file.path,
                file: FileRow::new(&file.content),
            },
            Event::Selection(selection) => PreparedEvent::Selection(SelectionRow::data_of(&selection)),
            other => PreparedEvent::Other(Box::new(other)),
        }
    }

    fn prepare_result(&mut self, mut result: TaskResult) -> PreparedResult {
        let head = ResultHead {
            host: &result.host,
            delegated_to: result.delegated_to.as_deref(),
            status: result.status,
            changed: result.changed,
        };
        // Facts are most of a payload, so the steps below are quicker without them.
        let mut gathered = None;
        if result.facts
            && let Some(payload) = &mut result.payload
        {
            gathered = Gathered::take_from(payload, head.machine()).map(Box::new);
        }
        let counted = result.counted();
        let detail = Detail {
            payload: result.payload,
            items: result.items,
            retries: result.retries,
            diff: result.diff,
            cut: result.cut,
        };
        let members = detail.payload_members();
        let message = message::of_parts(&MessageParts {
            status: result.status,
            given: result.message.as_deref(),
            payload: members.as_ref(),
            items: &detail.items,
            retry_count: detail.retries.len(),
        });
        let changed_parts = changed_parts(&head, &detail, members.as_ref());

        let source = TextSource {
            message_index: message.as_deref().map(|text| self.add_message(text)),
            detail: self.add_detail(&detail, gathered.as_ref().map(|gathered| gathered.set.digest)),
        };
        let text_index = match self.text_indices_by_source.get(&source) {
            Some(&index) => index,
            None => {
                let index = self.add_text(message.as_deref(), &fields::of_detail_with(&detail, members.as_ref()));
                self.text_indices_by_source.insert(source, index);
                index
            }
        };

        PreparedResult {
            task: result.task,
            host: result.host,
            counted,
            changed: result.changed,
            check_mode: result.check_mode,
            has_facts: result.facts,
            item_count: result.item_count.unwrap_or(detail.items.len() as u32),
            retry_count: detail.retries.len() as u32,
            started_at: result.started_at,
            ended_at: result.at,
            delegated_to: result.delegated_to,
            has_diff: detail.has_diff(),
            message_index: source.message_index,
            detail: source.detail,
            text_index,
            changed_parts,
            gathered,
        }
    }

    /// Gives the message's index in the batch, adding the message if it is new.
    fn add_message(&mut self, text: &str) -> usize {
        if let Some(&index) = self.message_indices.get(text) {
            return index;
        }
        let index = self.message_indices.len();
        self.message_indices.insert(text.to_owned(), index);
        index
    }

    /// Gives the detail's position in the batch's blocks, adding the detail if it is new. An empty one is not stored.
    fn add_detail(&mut self, detail: &Detail, fact_set: Option<FactSetDigest>) -> Option<LinePosition> {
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
        let line = write_line(detail, fact_set);
        let entry = self.details_by_digest.entry(xxh3_128(&line));
        Some(*entry.or_insert_with(|| self.blocks.add_line(&line)))
    }

    /// Gives the index in the batch of a result's searchable text, adding the text's terms if it is new.
    fn add_text(&mut self, message: Option<&str>, fields: &[Field]) -> usize {
        let mut hasher = Xxh3::new();
        message.hash(&mut hasher);
        for field in fields {
            field.name.hash(&mut hasher);
            field.text.hash(&mut hasher);
        }
        let digest = hasher.digest128();
        if let Some(&index) = self.text_indices_by_digest.get(&digest) {
            return index;
        }

        let index = self.texts.len();
        let field_texts = fields.iter().map(|field| field.text.as_str());
        self.texts.push(terms(message.into_iter().chain(field_texts)));
        self.text_indices_by_digest.insert(digest, index);
        index
    }

    fn finish(self) -> Batch {
        let mut messages = vec![String::new(); self.message_indices.len()];
        for (text, index) in self.message_indices {
            messages[index] = text;
        }
        Batch {
            events: self.events,
            blocks: self.blocks.finish(),
            messages,
            texts: self.texts,
        }
    }
}
