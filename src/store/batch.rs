//! Readies events for the writer: everything that needs no database is done here, outside the transaction.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

use super::columns::damaged;
use super::shared::{SharedFile, kind_id};
use crate::db;
use crate::model::event::{Event, TaskResult, TaskStart};
use crate::model::event_lines::Numbered;
use crate::model::message::message;
use crate::model::objects::Detail;
use crate::model::output::output;
use crate::model::recap::Counted;
use crate::model::time::Time;
use crate::model::words::terms;

/// Larger blocks compress better, but showing one result unpacks its whole block.
const BLOCK_BYTES: usize = 256 * 1024;
const ZSTD_LEVEL: i32 = 3;

/// An index into a batch's blocks, and a slot there.
type Place = (usize, u32);

/// Consecutive events of one run.
#[derive(Default)]
pub struct Batch {
    pub(super) steps: Vec<Step>,
    pub(super) blocks: Vec<Vec<u8>>,
    pub(super) messages: Vec<String>,
    /// The distinct lists of search terms that its results have.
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
    pub counted: Counted,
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
    /// An index into the batch's texts.
    pub text: usize,
}

impl Batch {
    /// Takes events from `next` until it gives none.
    pub fn gather<E>(mut next: impl FnMut() -> Result<Vec<Numbered>, E>) -> Result<Self, E> {
        let mut packer = Packer::default();
        loop {
            let events = next()?;
            if events.is_empty() {
                return Ok(packer.finish());
            }
            events.into_iter().for_each(|event| packer.add(event));
        }
    }

    pub fn of(events: Vec<Numbered>) -> Self {
        let mut packer = Packer::default();
        events.into_iter().for_each(|event| packer.add(event));
        packer.finish()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }
}

/// Stores each distinct message, detail and text of a batch once.
#[derive(Default)]
struct Packer {
    batch: Batch,
    messages: HashMap<String, usize>,
    details: HashMap<u128, Place>,
    texts: HashMap<String, usize>,
    /// By message and detail, so that a repeat is not read again.
    known_texts: HashMap<(Option<usize>, Option<Place>), usize>,
    open_block: Vec<u8>,
    open_slots: u32,
}

impl Packer {
    fn add(&mut self, Numbered { seq, line, event }: Numbered) {
        let change = match event {
            Event::Result(result) => Change::Result(self.result_row(result)),
            Event::TaskStart(task) => {
                let id = kind_id(&task.kind);
                Change::Task(Box::new(task), id)
            }
            Event::File(file) => Change::File(file.path, SharedFile::new(&file.content)),
            other => Change::Other(Box::new(other)),
        };
        self.batch.steps.push(Step { seq, line, change });
    }

    fn result_row(&mut self, result: TaskResult) -> ResultRow {
        let (said, counted) = (message(&result), result.counted());
        let message = said.as_ref().map(|text| index_of(&mut self.messages, text));
        let TaskResult { payload, items, retries, diff, cut, .. } = result;
        let detail = Detail { payload, items, retries, diff, cut };
        let place = self.place(&detail);
        let text = *self.known_texts.entry((message, place)).or_insert_with(|| {
            let output = output(&detail);
            index_of(
                &mut self.texts,
                &terms(said.iter().chain(output.iter().map(|(_, text)| text)).map(String::as_str)),
            )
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
            text,
        }
    }

    fn place(&mut self, detail: &Detail) -> Option<Place> {
        let Detail { payload, items, retries, diff, cut } = detail;
        if payload.is_none() && items.is_empty() && retries.is_empty() && diff.is_none() && !cut {
            return None;
        }
        let line = serde_json::to_vec(detail).expect("a detail is plain data");
        let digest = xxh3_128(&line);
        if let Some(&known) = self.details.get(&digest) {
            return Some(known);
        }
        if self.open_block.len() + line.len() > BLOCK_BYTES {
            self.close_block();
        }
        let place = (self.batch.blocks.len(), self.open_slots);
        self.open_block.extend(line);
        self.open_block.push(b'\n');
        self.open_slots += 1;
        self.details.insert(digest, place);
        Some(place)
    }

    fn close_block(&mut self) {
        if self.open_slots > 0 {
            self.batch.blocks.push(compress(&self.open_block));
            self.open_block.clear();
            self.open_slots = 0;
        }
    }

    fn finish(mut self) -> Batch {
        self.close_block();
        Batch { messages: in_order(self.messages), texts: in_order(self.texts), ..self.batch }
    }
}

fn index_of(known: &mut HashMap<String, usize>, text: &str) -> usize {
    known.get(text).copied().unwrap_or_else(|| {
        known.insert(text.to_owned(), known.len());
        known.len() - 1
    })
}

fn in_order(known: HashMap<String, usize>) -> Vec<String> {
    let mut texts = vec![String::new(); known.len()];
    known.into_iter().for_each(|(text, index)| texts[index] = text);
    texts
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, ZSTD_LEVEL).expect("compressing into memory cannot fail")
}

pub(super) fn decompress(data: &[u8]) -> db::Result<Vec<u8>> {
    zstd::decode_all(data).map_err(damaged)
}
