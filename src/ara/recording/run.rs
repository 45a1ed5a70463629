//! A run that one request has locked, and the way in which events are added to it.

use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::forms::flat_form;
use crate::ara::id::Key;
use crate::ara::lookup::Parts;
use crate::event_io::NumberedEvent;
use crate::ingest::masked_batch;
use crate::model::access::Submitter;
use crate::model::event::Event;
use crate::model::id::RunId;
use crate::model::status::{Ending, Source};
use crate::redact::Redactor;
use crate::store::{Batch, LockedRun, Reader, RunRow};

/// When Ansible is interrupted, the callback's threads may still be sending. A run takes that for this long.
const MAX_SILENCE_AFTER_ABORT_MS: i64 = 60_000;

pub struct Recording<'a, 'db> {
    locked: &'a mut LockedRun<'db>,
    redactor: &'a Redactor,
    is_sender: bool,
}

/// Numbers the events on from `last_seq`, and masks them.
pub fn batch_of(redactor: &Redactor, last_seq: u32, events: Vec<Event>) -> Batch {
    let numbered = (last_seq + 1..).zip(events);
    let numbered = numbered.map(|(seq, event)| NumberedEvent { seq, line: 1, event });
    masked_batch(redactor, numbered.collect())
}

impl<'a, 'db> Recording<'a, 'db> {
    pub fn new(locked: &'a mut LockedRun<'db>, redactor: &'a Redactor, caller: &Submitter) -> Self {
        let is_sender = locked.stored().row.submitted_by == caller.checked_name();
        Self {
            locked,
            redactor,
            is_sender,
        }
    }

    pub fn is_sender(&self) -> bool {
        self.is_sender
    }

    pub fn row(&self) -> &RunRow {
        &self.locked.stored().row
    }

    pub fn id(&self) -> RunId {
        self.row().visible_id()
    }

    pub fn key(&self, number: u32) -> Key {
        Key { run: self.id(), number }
    }

    pub fn reader(&mut self) -> &mut Reader<'db> {
        &mut self.locked.reader
    }

    /// Whether the caller is recording it through this API. Any other run's sender numbers its own events.
    pub fn is_open(&mut self) -> Result<bool> {
        let goes_on = match self.row().ending {
            None => true,
            Some(Ending::Aborted) => self.locked.silence_ms() < MAX_SILENCE_AFTER_ABORT_MS,
            Some(Ending::Finished) => false,
        };
        Ok(goes_on && self.is_sender && self.row().source == Source::Ara && !self.locked.is_imported()?)
    }

    pub fn require_open(&mut self) -> Result<()> {
        if self.is_open()? {
            return Ok(());
        }
        let reason = format!(
            "playbook {} has ended, or is not being recorded by this sender through this API",
            self.id()
        );
        Err(Error::invalid("playbook", reason))
    }

    pub fn append(&mut self, mut events: Vec<Event>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        events.extend(self.locked.abortion().map(Event::RunEnd));
        let batch = batch_of(self.redactor, self.row().acked_seq, events);
        Ok(self.locked.append(&batch)?)
    }

    /// A text as it would be stored.
    pub fn masked(&self, text: &str) -> String {
        self.redactor.mask_text(text).into_owned()
    }

    pub fn mark_incomplete(&mut self) -> Result<()> {
        Ok(self.locked.mark_incomplete()?)
    }

    /// An object as a reply to a write has it. The fields that are left out may cost more the longer the run is.
    pub fn form_without(&mut self, collection: Collection, number: u32, left_out: &[&str]) -> Result<Form> {
        let key = self.key(number);
        flat_form(self.reader(), collection, key, left_out)
    }

    pub fn form(&mut self, collection: Collection, number: u32) -> Result<Form> {
        self.form_without(collection, number, &["items"])
    }

    /// The run's rows in a table.
    pub fn parts(&self, table: &str) -> Parts {
        Parts::of(table, self.id())
    }

    /// The part that has this key, if the run's own sender sent it. The later playbooks of a command refer to the first
    /// one's hosts and files.
    pub fn part_of_same_sender(&self, table: &str, key: Key) -> Parts {
        let sender = self.row().submitted_by.as_deref().unwrap_or_default();
        Parts::numbered(table, key).with("coalesce(r.submitted_by, '')", sender)
    }

    /// The number of one of the run's `count` plays or tasks, which a body names in `field`.
    pub fn own_number(&self, field: &str, id: i64, count: u32) -> Result<u32> {
        let key = Key::of_part(id);
        if key.run == self.id() && (1..=count).contains(&key.number) {
            return Ok(key.number);
        }
        Err(Error::NotFound.in_field(field))
    }

    pub fn next_mention_number(&mut self) -> Result<u32> {
        let numbers: Vec<u32> =
            self.parts("mentions")
                .column(self.reader(), "a.number", "ORDER BY a.number DESC LIMIT 1")?;
        Ok(numbers.first().map_or(1, |last| last + 1))
    }
}
