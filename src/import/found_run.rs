//! A run that has been read to its end, in the form in which the importer hands it to its caller.

use std::collections::BTreeSet;
use std::io;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::spool::{Spool, SpoolReader};
use crate::event_io::{NumberedEvent, ReadError};
use crate::model::event::{Event, RunStart};
use crate::model::sighting::Sighting;

const MAX_LISTED_UNREAD_LINES: usize = 200;

/// A function that takes each run as it is found.
pub type Sink<'a, E> = &'a mut dyn FnMut(FoundRun) -> Result<(), E>;

/// Lines inside a run that the parser did not understand.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Unread {
    pub count: u64,
    /// The first 200.
    pub lines: Vec<UnreadLine>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnreadLine {
    pub line: u64,
    pub text: String,
}

impl Unread {
    pub fn add(&mut self, line: u64, text: String) {
        self.count += 1;
        if self.lines.len() < MAX_LISTED_UNREAD_LINES {
            self.lines.push(UnreadLine { line, text });
        }
    }
}

pub struct FoundRun {
    /// The run's first event. The first call of [`Self::next_part`] takes it.
    pub start: Option<RunStart>,
    /// A run from a journal or an export has none.
    pub sighting: Option<Sighting>,
    pub unread: Unread,
    pub last_seq: u32,
    events: SpoolReader,
    /// The numbers of the spooled results that turned out not to be results.
    withdrawn_results: BTreeSet<u32>,
    results_read: u32,
}

impl FoundRun {
    pub(super) fn new(
        start: RunStart,
        spool: Spool,
        unread: Unread,
        withdrawn_results: BTreeSet<u32>,
    ) -> io::Result<Self> {
        Ok(Self {
            start: Some(start),
            sighting: None,
            unread,
            last_seq: spool.last_seq(),
            events: spool.into_reader()?,
            withdrawn_results,
            results_read: 0,
        })
    }

    /// Returns the next part of the run's events, or an empty list after the last part.
    pub fn next_part(&mut self) -> Result<Vec<NumberedEvent>, ReadError> {
        let start = self.start.take();
        let mut part = self.events.next_part()?;

        for numbered in &mut part {
            // A line number in the spool's temporary file would mean nothing to the user.
            numbered.line = numbered.seq.into();
            self.blank_if_withdrawn(&mut numbered.event);
        }

        if let Some(start) = start {
            let first = NumberedEvent {
                seq: 1,
                line: 1,
                event: Event::RunStart(Box::new(start)),
            };
            part.insert(0, first);
        }
        Ok(part)
    }

    /// Replaces a withdrawn result with an event that changes nothing, so that later events keep their `seq`.
    fn blank_if_withdrawn(&mut self, event: &mut Event) {
        if !matches!(event, Event::Result(_)) {
            return;
        }
        self.results_read += 1;
        if self.withdrawn_results.contains(&self.results_read) {
            *event = Event::Unknown;
        }
    }
}
