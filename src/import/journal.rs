//! Reads playlog's own journals and exports, which already hold events.

use std::collections::BTreeSet;
use std::io::{self, BufRead};

use super::error::{Error, InvalidInput};
use super::found_run::{FoundRun, Sink, Unread};
use super::spool::Spool;
use crate::event_io::{EventReader, NumberedEvent};
use crate::model::event::{Event, RunStart};
use crate::model::limits::MIB;

/// Whether the first line of `head` looks like a `run_start` event.
pub fn is_journal(head: &[u8]) -> bool {
    let mut lines = head.trim_ascii_start().split(|&byte| byte == b'\n');
    let first_line = lines.next().unwrap_or_default();
    let contains = |text: &[u8]| memchr::memmem::find(first_line, text).is_some();
    first_line.starts_with(b"{") && contains(b"\"seq\"") && contains(b"\"run_start\"")
}

/// Gives each run to `sink`. A file may hold one run after another, each numbered from 1.
pub fn read<E>(input: impl BufRead, sink: Sink<E>) -> Result<(), Error<E>> {
    let mut reader = EventReader::new(input).of_file();
    let mut current: Option<JournalRun> = None;
    loop {
        let events = reader.read(MIB)?;
        if events.is_empty() {
            break;
        }
        for NumberedEvent { seq, line, event } in events {
            match (event, &mut current) {
                (Event::RunStart(start), _) if seq == 1 && start.uuid.is_some() => {
                    if let Some(previous) = current.replace(JournalRun::new(*start)) {
                        previous.send_to(sink)?;
                    }
                }
                (event, Some(run)) if seq > 1 => run.add(event, line)?,
                _ => return Err(Error::Invalid(InvalidInput::MissingRunStart { line })),
            }
        }
    }

    if let Some(last) = current {
        last.send_to(sink)?;
    }
    Ok(())
}

struct JournalRun {
    start: RunStart,
    spool: Spool,
    unread: Unread,
}

impl JournalRun {
    fn new(start: RunStart) -> Self {
        Self {
            start,
            spool: Spool::default(),
            unread: Unread::default(),
        }
    }

    fn add(&mut self, event: Event, line: u64) -> io::Result<()> {
        if matches!(event, Event::Unknown) {
            let description = "an event of a type that this playlog does not know";
            self.unread.add(line, description.to_owned());
        }
        self.spool.add(event)
    }

    fn send_to<E>(self, sink: Sink<E>) -> Result<(), Error<E>> {
        let withdrawn_results = BTreeSet::new();
        let found = FoundRun::new(self.start, self.spool, self.unread, withdrawn_results)?;
        sink(found).map_err(Error::Sink)
    }
}
