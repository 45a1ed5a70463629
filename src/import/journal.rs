//! Reads playlog's own journals and exports, which already hold events.

use std::collections::BTreeSet;
use std::io::{self, BufRead};

use super::error::{Error, InvalidInput};
use super::found_run::{FoundRun, Sink, Unread};
use super::spool::Spool;
use crate::event_io::{EventReader, NumberedEvent, ReadError};
use crate::model::event::{Event, RunStart};

/// Whether the first line of `head` looks like a `run_start` event.
pub fn is_journal(head: &[u8]) -> bool {
    let mut lines = head.trim_ascii_start().split(|&byte| byte == b'\n');
    let first_line = lines.next().unwrap_or_default();
    let contains = |text: &[u8]| memchr::memmem::find(first_line, text).is_some();
    first_line.starts_with(b"{") && contains(b"\"seq\"") && contains(b"\"run_start\"")
}

/// Gives each run to `sink`. A file may hold one run after another, each numbered from 1.
///
/// A run ends at its first damaged line, and the runs after it are still read. The first damage is then the error.
pub fn read<E>(input: impl BufRead, sink: Sink<E>) -> Result<(), Error<E>> {
    let mut reader = EventReader::new(input).of_file();
    let mut current: Option<JournalRun> = None;
    let mut first_damage = None;
    loop {
        // With one event at a time, an error costs none of those before it.
        let damage = match reader.read(1).map(|mut events| events.pop()) {
            Ok(None) => break,
            Ok(Some(NumberedEvent { seq, line, event })) => match (event, &mut current) {
                (Event::RunStart(start), _) if seq == 1 && start.uuid.is_some() => {
                    if let Some(previous) = current.replace(JournalRun::new(*start)) {
                        previous.send_to(sink)?;
                    }
                    continue;
                }
                (event, Some(run)) if seq > 1 => match run.misfit(&event) {
                    Some(reason) => InvalidInput::DamagedJournal(format!("line {line}: {reason}")),
                    None => {
                        run.add(event, line)?;
                        continue;
                    }
                },
                _ => InvalidInput::MissingRunStart { line },
            },
            Err(error @ (ReadError::Io(_) | ReadError::NewerFormat(_))) => return Err(error.into()),
            Err(error) if current.is_some() => InvalidInput::DamagedJournal(error.to_string()),
            Err(error) => InvalidInput::Event(error),
        };

        first_damage.get_or_insert(damage);
        if let Some(mut run) = current.take() {
            run.mark_as_damaged();
            run.send_to(sink)?;
        }
    }

    if let Some(last) = current {
        last.send_to(sink)?;
    }
    match first_damage {
        Some(damage) => Err(Error::Invalid(damage)),
        None => Ok(()),
    }
}

struct JournalRun {
    start: RunStart,
    spool: Spool,
    unread: Unread,
    play_count: u32,
    task_count: u32,
    result_count: u32,
    has_ended: bool,
}

impl JournalRun {
    fn new(start: RunStart) -> Self {
        Self {
            start,
            spool: Spool::default(),
            unread: Unread::default(),
            play_count: 0,
            task_count: 0,
            result_count: 0,
            has_ended: false,
        }
    }

    /// Says why an event cannot come next. The store would refuse the whole run for it.
    fn misfit(&self, event: &Event) -> Option<String> {
        let missing = |part: &str, number: u32, count: u32| {
            let exists = (1..=count).contains(&number);
            (!exists).then(|| format!("there is no {part} {number} yet"))
        };
        match event {
            // The store ignores whatever follows a run's end.
            _ if self.has_ended => None,
            Event::RunStart(_) => Some("run_start may only be a run's first event".to_owned()),
            Event::TaskStart(task) => missing("play", task.play, self.play_count),
            Event::TaskEnd(end) => missing("task", end.task, self.task_count),
            Event::Result(result) => missing("task", result.task, self.task_count),
            Event::Amend(amend) => missing("result", amend.result, self.result_count),
            _ => None,
        }
    }

    fn add(&mut self, event: Event, line: u64) -> io::Result<()> {
        match event {
            Event::PlayStart(_) => self.play_count += 1,
            Event::TaskStart(_) => self.task_count += 1,
            Event::Result(_) => self.result_count += 1,
            Event::RunEnd(_) => self.has_ended = true,
            Event::Unknown => {
                let description = "an event of a type that this playlog does not know";
                self.unread.add(line, description.to_owned());
            }
            _ => {}
        }
        self.spool.add(event)
    }

    /// The start of an export claims the whole run. This takes that back, so that any whole copy replaces this one.
    fn mark_as_damaged(&mut self) {
        if self.has_ended || self.start.covers.is_none() {
            return;
        }
        self.start.covers = Some(1);
        self.start.stand_in = true;
        if let Some(fingerprint) = &mut self.start.fingerprint {
            fingerprint.parser_version = 0;
        }
    }

    fn send_to<E>(self, sink: Sink<E>) -> Result<(), Error<E>> {
        let withdrawn_results = BTreeSet::new();
        let found = FoundRun::new(self.start, self.spool, self.unread, withdrawn_results)?;
        sink(found).map_err(Error::Sink)
    }
}
