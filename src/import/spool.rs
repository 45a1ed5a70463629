//! Keeps a run's events until it has been read to its end: in memory while there is room, and then in a temporary file.

use std::collections::VecDeque;
use std::io::{self, BufReader, BufWriter};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tempfile::SpooledTempFile;

use crate::event_io::{EventReader, EventWriter, NumberedEvent, ReadError};
use crate::model::event::{Event, Json};
use crate::model::limits::{MIB, PART_BYTES};

/// For all the runs that this process is reading. The file costs more time than parsing does.
const MEMORY_BYTES: usize = 24 * MIB;
static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);
/// Hundreds of small runs may be open at once, and need not each have a file.
const UNWRITTEN_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Spool {
    held: VecDeque<Part>,
    overflow: Option<EventWriter<BufWriter<SpooledTempFile>>>,
    count: u32,
}

pub struct Parts {
    held: VecDeque<Part>,
    overflow: Option<EventReader<BufReader<SpooledTempFile>>>,
}

#[derive(Default)]
struct Part {
    events: Vec<NumberedEvent>,
    bytes: usize,
}

impl Drop for Part {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.bytes, Relaxed);
    }
}

impl Spool {
    /// The first number is left for a `run_start`, which is known only at the end.
    pub fn last_seq(&self) -> u32 {
        self.count + 1
    }

    pub fn add(&mut self, event: Event) -> io::Result<()> {
        let before = self.last_seq();
        self.count += 1;
        if self.overflow.is_some() || HELD_BYTES.load(Relaxed) > MEMORY_BYTES {
            let open = || EventWriter::after(before, BufWriter::new(SpooledTempFile::new(UNWRITTEN_BYTES)));
            return self.overflow.get_or_insert_with(open).write(&event);
        }
        let (seq, bytes) = (before + 1, size_of::<NumberedEvent>() + text_bytes(&event));
        let mut part = self
            .held
            .pop_back_if(|last| last.bytes < PART_BYTES)
            .unwrap_or_default();
        HELD_BYTES.fetch_add(bytes, Relaxed);
        part.bytes += bytes;
        part.events.push(NumberedEvent {
            seq,
            line: seq.into(),
            event,
        });
        self.held.push_back(part);
        Ok(())
    }

    pub fn into_parts(self) -> io::Result<Parts> {
        let overflow = self
            .overflow
            .map(|writer| EventReader::rewound(writer.into_inner()))
            .transpose()?;
        Ok(Parts {
            held: self.held,
            overflow,
        })
    }
}

impl Parts {
    /// Empty after the last.
    pub fn next(&mut self) -> Result<Vec<NumberedEvent>, ReadError> {
        match (self.held.pop_front(), &mut self.overflow) {
            (Some(mut part), _) => Ok(std::mem::take(&mut part.events)),
            (None, Some(file)) => file.read(PART_BYTES),
            (None, None) => Ok(Vec::new()),
        }
    }
}

/// About what an event holds beside its own struct.
fn text_bytes(event: &Event) -> usize {
    let json = |json: &Option<Json>| json.as_ref().map_or(0, |json| json.get().len());
    let texts = |texts: &[&Option<String>]| texts.iter().copied().flatten().map(String::len).sum::<usize>();
    match event {
        Event::Result(result) => {
            let items = result
                .items
                .iter()
                .map(|item| size_of_val(item) + json(&item.payload) + texts(&[&item.label, &item.diff]));
            let retries = result
                .retries
                .iter()
                .map(|retry| size_of_val(retry) + json(&retry.payload));
            result.host.len()
                + json(&result.payload)
                + texts(&[&result.message, &result.diff])
                + items.chain(retries).sum::<usize>()
        }
        Event::TaskStart(task) => texts(&[&task.kind.name, &task.kind.path, &task.kind.role]),
        Event::TaskEnd(_) => 0,
        rare => serde_json::to_vec(rare).map_or(0, |text| text.len()),
    }
}
