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
use crate::model::recap::Counted;
use crate::model::time::Time;

/// Larger blocks compress better, but showing one result unpacks its whole block.
const BLOCK_BYTES: usize = 256 * 1024;
const ZSTD_LEVEL: i32 = 3;

/// Consecutive events of one run.
#[derive(Default)]
pub struct Batch {
    pub(super) steps: Vec<Step>,
    pub(super) blocks: Vec<Vec<u8>>,
    pub(super) messages: Vec<String>,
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
    /// An index into the batch's blocks, and a slot there.
    pub detail: Option<(usize, u32)>,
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

/// Stores each distinct message and detail of a batch once.
#[derive(Default)]
struct Packer {
    batch: Batch,
    messages: HashMap<String, usize>,
    details: HashMap<u128, (usize, u32)>,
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
        let next_message = self.messages.len();
        let message = message(&result).map(|text| *self.messages.entry(text).or_insert(next_message));
        let counted = result.counted();
        let TaskResult { payload, items, retries, diff, cut, .. } = result;
        ResultRow {
            task: result.task,
            host: result.host,
            counted,
            changed: result.changed,
            facts: result.facts,
            item_count: result.item_count.unwrap_or(items.len() as u32),
            retry_count: retries.len() as u32,
            started_at: result.started_at,
            ended_at: result.at,
            delegated_to: result.delegated_to,
            message,
            detail: self.place(&Detail { payload, items, retries, diff, cut }),
        }
    }

    fn place(&mut self, detail: &Detail) -> Option<(usize, u32)> {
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
        self.batch.messages.resize(self.messages.len(), String::new());
        for (text, index) in self.messages {
            self.batch.messages[index] = text;
        }
        self.batch
    }
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, ZSTD_LEVEL).expect("compressing into memory cannot fail")
}

pub(super) fn decompress(data: &[u8]) -> db::Result<Vec<u8>> {
    zstd::decode_all(data).map_err(damaged)
}

/// A stored block, unpacked.
pub(super) struct Block {
    text: Vec<u8>,
    line_ends: Vec<usize>,
}

impl Block {
    pub fn unpack(data: &[u8]) -> db::Result<Self> {
        let text = decompress(data)?;
        Ok(Self { line_ends: memchr::memchr_iter(b'\n', &text).collect(), text })
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn detail(&self, slot: u32) -> db::Result<Detail> {
        let end = *self.line_ends.get(slot as usize).ok_or_else(|| damaged(format!("slot {slot}")))?;
        let start = slot.checked_sub(1).map_or(0, |previous| self.line_ends[previous as usize]);
        serde_json::from_slice(&self.text[start..end]).map_err(damaged)
    }
}
