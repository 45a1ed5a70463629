//! Imports the runs in one file into the store.
//!
//! Parsing and masking are about half of the work, so a second thread does them while the calling thread stores runs.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{panic, thread};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dry_run::DryRun;
use super::error::Error;
use super::parts::masked_batch;
use crate::import::{self, FoundRun, InputMetadata, Unread};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::Outcome;
use crate::redact::Redactor;
use crate::store::{Batch, Claim, ImportContext, ImportResult, Store};

/// How many runs may wait between the two threads, and how many batches of each are prepared in advance.
const MAX_WAITING_RUNS: usize = 4;
const MAX_PREPARED_BATCHES: usize = 3;

pub type BackfillError = import::Error<Error>;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ImportedRun {
    /// In a dry run, `id` is 0 for a run that is not stored.
    #[serde(flatten)]
    pub run: Run,
    pub outcome: Outcome,
    /// Another run that has the same text and no date. Only the user can know whether the two are the same run.
    #[schema(value_type = Option<i64>)]
    pub same_text_as: Option<RunId>,
    pub unread: Unread,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct ImportSummary {
    /// How many runs were skipped because they have been deleted.
    pub deleted: u64,
    /// The forms of Ansible output that were seen and cannot be read.
    pub unsupported: Vec<String>,
}

/// The options of one file's import.
pub struct Backfill {
    pub input_metadata: InputMetadata,
    pub context: ImportContext,
    pub is_dry_run: bool,
}

impl Backfill {
    /// Imports each run in `input`, and calls `report` for each that has not been deleted.
    pub fn run(
        self,
        store: &Store,
        redactor: &Redactor,
        input: impl Read + Send,
        report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> Result<ImportSummary, BackfillError> {
        let dry_run = if self.is_dry_run { Some(DryRun::new()?) } else { None };
        if !self.is_dry_run {
            let purged = store.purge_abandoned_runs();
            purged.map_err(|error| BackfillError::Sink(error.into()))?;
        }

        let last_run_was_stored = AtomicBool::new(true);
        let (sender, receiver) = mpsc::sync_channel(MAX_WAITING_RUNS);
        let preparer = RunPreparer {
            redactor,
            last_run_was_stored: &last_run_was_stored,
            sender,
        };
        let writer = RunWriter {
            store,
            redactor,
            last_run_was_stored: &last_run_was_stored,
            context: self.context,
            dry_run,
        };

        thread::scope(|scope| {
            let reading = scope.spawn(|| preparer.read_all(input, &self.input_metadata));
            let deleted = writer.write_all(receiver, report).map_err(BackfillError::Sink)?;
            let unsupported = reading.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            Ok(ImportSummary { deleted, unsupported })
        })
    }
}

/// A run on its way from the reading thread to the storing thread.
struct PreparedRun {
    claim: Claim,
    /// The batches that were masked in advance. Any further events are still in `found`.
    first_batches: VecDeque<Batch>,
    found: FoundRun,
}

/// The work of the reading thread.
struct RunPreparer<'a> {
    redactor: &'a Redactor,
    /// In a log that was imported before, one known run follows another, and the store wants none of their events.
    /// So batches are prepared in advance only while the store is taking the runs.
    last_run_was_stored: &'a AtomicBool,
    sender: SyncSender<PreparedRun>,
}

impl RunPreparer<'_> {
    /// Sends on each run in `input`, and then closes the channel. Returns the forms of output that it could not read.
    fn read_all(self, input: impl Read, metadata: &InputMetadata) -> Result<Vec<String>, BackfillError> {
        let unsupported = import::read(input, metadata, &mut |found| self.prepare_and_send(found))?;
        // Each quotes a line of the input, which may hold a secret.
        let masked = unsupported
            .iter()
            .map(|form| self.redactor.mask_text(form).into_owned());
        Ok(masked.collect())
    }

    fn prepare_and_send(&self, mut found: FoundRun) -> Result<(), Error> {
        // The claim comes first, because reading the first part takes `start` away.
        let claim = match &found.start {
            Some(start) => Claim::of(start, found.last_seq),
            None => Claim::default(),
        };

        let mut first_batches = VecDeque::new();
        if self.last_run_was_stored.load(Ordering::Relaxed) {
            for _ in 0..MAX_PREPARED_BATCHES {
                first_batches.push_back(masked_batch(self.redactor, found.next_part()?));
            }
        }

        let prepared = PreparedRun {
            claim,
            first_batches,
            found,
        };
        self.sender.send(prepared).map_err(|_| Error::StoringStopped)
    }
}

/// The work of the storing thread.
struct RunWriter<'a> {
    store: &'a Store,
    redactor: &'a Redactor,
    /// This is set after each run, for the [`RunPreparer`].
    last_run_was_stored: &'a AtomicBool,
    context: ImportContext,
    dry_run: Option<DryRun>,
}

impl RunWriter<'_> {
    /// Stores and reports each run that arrives. Returns how many were skipped because they have been deleted.
    /// An error drops `runs`, which stops the reading thread.
    fn write_all(
        mut self,
        runs: Receiver<PreparedRun>,
        mut report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> Result<u64, Error> {
        let mut deleted_count = 0;
        for mut prepared in runs {
            let ImportResult::Run {
                run,
                outcome,
                same_text_as,
            } = self.write(&mut prepared)?
            else {
                self.last_run_was_stored.store(false, Ordering::Relaxed);
                deleted_count += 1;
                continue;
            };
            let was_stored = outcome != Outcome::Unchanged;
            self.last_run_was_stored.store(was_stored, Ordering::Relaxed);

            report(ImportedRun {
                run: *run,
                outcome,
                same_text_as,
                unread: mask_unread_lines(self.redactor, prepared.found.unread),
            })?;
        }
        Ok(deleted_count)
    }

    fn write(&mut self, run: &mut PreparedRun) -> Result<ImportResult, Error> {
        let next_batch = || match run.first_batches.pop_front() {
            Some(batch) => Ok(batch),
            None => Ok(masked_batch(self.redactor, run.found.next_part()?)),
        };
        match &self.dry_run {
            Some(dry_run) => dry_run.import_run(self.store, &mut self.context, &run.claim, next_batch),
            None => self.store.import_run(&mut self.context, &run.claim, next_batch),
        }
    }
}

/// The lines that the parser did not understand are shown to the user, and may hold secrets too.
fn mask_unread_lines(redactor: &Redactor, mut unread: Unread) -> Unread {
    for line in &mut unread.lines {
        line.text = redactor.mask_text(&line.text).into_owned();
    }
    unread
}
