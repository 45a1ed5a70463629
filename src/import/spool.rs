//! Keeps a run's events until the run has been read to its end: first in memory, and past a limit in a temporary file.

use std::collections::VecDeque;
use std::io::{self, BufReader, BufWriter};
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::SpooledTempFile;

use super::result_size::{json_bytes, text_bytes};
use crate::event_io::{EventReader, EventWriter, NumberedEvent, ReadError};
use crate::model::event::{Event, TaskResult};
use crate::model::limits::{MAX_PART_BYTES, MIB};

/// All the spools of this process share this much memory. Memory is preferred because writing events to a file and
/// reading them back takes longer than parsing the log.
const MAX_MEMORY_BYTES: usize = 24 * MIB;
/// An overflow of up to this size stays in a buffer, so that hundreds of small open runs do not each need a file.
const OVERFLOW_BUFFER_BYTES: usize = 64 * 1024;

/// The total size of every [`Part`] in this process.
static MEMORY_BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct Spool {
    in_memory: VecDeque<Part>,
    /// Once this exists, every later event goes to it, which keeps the events in order.
    overflow: Option<EventWriter<BufWriter<SpooledTempFile>>>,
    event_count: u32,
}

/// The events that will be stored in one transaction.
#[derive(Default)]
struct Part {
    events: Vec<NumberedEvent>,
    bytes: usize,
}

impl Drop for Part {
    fn drop(&mut self) {
        MEMORY_BYTES_IN_USE.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl Spool {
    /// The `seq` of the latest event. Number 1 is reserved for the `run_start`, which is complete only at the end.
    pub fn last_seq(&self) -> u32 {
        self.event_count + 1
    }

    pub fn add(&mut self, event: Event) -> io::Result<()> {
        let is_memory_full = MEMORY_BYTES_IN_USE.load(Ordering::Relaxed) > MAX_MEMORY_BYTES;
        if is_memory_full && self.overflow.is_none() {
            let file = BufWriter::new(SpooledTempFile::new(OVERFLOW_BUFFER_BYTES));
            self.overflow = Some(EventWriter::after(self.last_seq(), file));
        }

        self.event_count += 1;
        if let Some(overflow) = &mut self.overflow {
            return overflow.write(&event);
        }
        self.keep_in_memory(self.last_seq(), event);
        Ok(())
    }

    fn keep_in_memory(&mut self, seq: u32, event: Event) {
        let bytes = size_of::<NumberedEvent>() + heap_bytes(&event);
        MEMORY_BYTES_IN_USE.fetch_add(bytes, Ordering::Relaxed);

        let unfilled_part = self.in_memory.pop_back_if(|last| last.bytes < MAX_PART_BYTES);
        let mut part = unfilled_part.unwrap_or_default();
        part.bytes += bytes;
        part.events.push(NumberedEvent {
            seq,
            line: seq.into(),
            event,
        });
        self.in_memory.push_back(part);
    }

    pub fn into_reader(self) -> io::Result<SpoolReader> {
        let overflow = match self.overflow {
            Some(writer) => Some(EventReader::rewound(writer.into_inner())?),
            None => None,
        };
        Ok(SpoolReader {
            in_memory: self.in_memory,
            overflow,
        })
    }
}

pub struct SpoolReader {
    in_memory: VecDeque<Part>,
    overflow: Option<EventReader<BufReader<SpooledTempFile>>>,
}

impl SpoolReader {
    /// Returns the next events in order, or an empty list after the last.
    pub fn next_part(&mut self) -> Result<Vec<NumberedEvent>, ReadError> {
        if let Some(mut part) = self.in_memory.pop_front() {
            return Ok(std::mem::take(&mut part.events));
        }
        match &mut self.overflow {
            Some(file) => file.read(MAX_PART_BYTES),
            None => Ok(Vec::new()),
        }
    }
}

/// Estimates the memory that an event holds outside its own struct.
fn heap_bytes(event: &Event) -> usize {
    match event {
        Event::Result(result) => result_heap_bytes(result),
        Event::TaskStart(task) => {
            text_bytes(&task.kind.name) + text_bytes(&task.kind.path) + text_bytes(&task.kind.role)
        }
        Event::TaskEnd(_) => 0,
        // The other events are rare enough to be measured by serialising them.
        other => serde_json::to_vec(other).map_or(0, |json| json.len()),
    }
}

fn result_heap_bytes(result: &TaskResult) -> usize {
    let mut bytes = result.host.len() + json_bytes(&result.payload);
    bytes += text_bytes(&result.message) + text_bytes(&result.diff);
    for item in &result.items {
        bytes += size_of_val(item) + json_bytes(&item.payload) + text_bytes(&item.label) + text_bytes(&item.diff);
    }
    for retry in &result.retries {
        bytes += size_of_val(retry) + json_bytes(&retry.payload) + text_bytes(&retry.label);
    }
    bytes
}
