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
use super::outdated::find_outdated_runs;
use super::parts::masked_batch;
use crate::import::{self, FoundRun, InputMetadata, Unread};
use crate::model::fingerprint::{lookup_key, name_key};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::Outcome;
use crate::redact::Redactor;
use crate::store::{Batch, Claim, ImportContext, ImportResult, Leftovers, Store};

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
    /// Whether all of the file's runs are known by their text alone, although the file has been written since. If Ansible
    /// ran again, `as_new` imports them.
    #[serde(default)]
    pub file_is_newer: bool,
    /// The runs that were deleted because they were parts of this file's runs, or were misread from it.
    #[serde(default)]
    #[schema(value_type = Vec<i64>)]
    pub removed: Vec<RunId>,
    /// The runs that an older playlog read from lines of this file in which no run is found now.
    #[serde(default)]
    #[schema(value_type = Vec<i64>)]
    pub doubtful: Vec<RunId>,
}

/// The options of one file's import.
pub struct Backfill {
    pub input_metadata: InputMetadata,
    /// What the file system knows the file by, whatever its name.
    pub file_id: Option<String>,
    pub context: ImportContext,
    pub is_dry_run: bool,
}

impl Backfill {
    /// Imports each run in `input`, and calls `report` for each that has not been deleted.
    pub fn run(
        mut self,
        store: &Store,
        redactor: &Redactor,
        input: impl Read + Send,
        report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> Result<ImportSummary, BackfillError> {
        let has_outdated_runs = store.has_outdated_runs();
        if !has_outdated_runs.map_err(|error| BackfillError::Sink(error.into()))? {
            return self.store_runs(store, redactor, input, report);
        }

        let search = find_outdated_runs(store, self.context.candidates(), input, &self.input_metadata)?;
        self.context.expect_outdated(search.runs);
        self.store_runs(store, redactor, search.input, report)
    }

    fn store_runs(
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
            origin: self.input_metadata.origin.clone(),
            file_id: self.file_id,
            name: self.context.name.clone(),
        };
        let mut writer = RunWriter {
            store,
            redactor,
            last_run_was_stored: &last_run_was_stored,
            context: self.context,
            dry_run,
            run_count: 0,
            deleted_count: 0,
        };

        thread::scope(|scope| {
            let reading = scope.spawn(|| preparer.read_all(input, &self.input_metadata));
            writer.write_all(receiver, report).map_err(BackfillError::Sink)?;
            let unsupported = reading.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            writer.finish(unsupported).map_err(BackfillError::Sink)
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
    origin: Option<String>,
    file_id: Option<String>,
    name: Option<String>,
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
        let claim = self.claim_of(&mut found);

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

    /// Adds what the import knows of the file to what the run says of itself.
    fn claim_of(&self, found: &mut FoundRun) -> Claim {
        let Some(start) = &found.start else {
            return Claim::default();
        };
        let mut claim = Claim::of(start, found.last_seq);
        claim.sighting = found.sighting.take();

        if let (Some(fingerprint), Some(sighting)) = (&mut claim.fingerprint, &claim.sighting) {
            fingerprint.name_key = Some(name_key(self.name.as_deref()));
            // The files in an archive have origins of their own, and the id is not theirs.
            if let Some(file_id) = &self.file_id
                && sighting.origin == self.origin
                && fingerprint.time_key.is_none()
            {
                let position = sighting.position.to_string();
                fingerprint.file_key = Some(lookup_key(&[file_id, &position, &sighting.opening]));
            }
        }
        claim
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
    /// How many runs have arrived, and how many of those were skipped because they have been deleted.
    run_count: u64,
    deleted_count: u64,
}

impl RunWriter<'_> {
    /// Stores and reports each run that arrives. An error drops `runs`, which stops the reading thread.
    fn write_all(
        &mut self,
        runs: Receiver<PreparedRun>,
        mut report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> Result<(), Error> {
        for mut prepared in runs {
            self.run_count += 1;
            let ImportResult::Run {
                run,
                outcome,
                same_text_as,
            } = self.write(&mut prepared)?
            else {
                self.last_run_was_stored.store(false, Ordering::Relaxed);
                self.deleted_count += 1;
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
        Ok(())
    }

    fn finish(self, unsupported: Vec<String>) -> Result<ImportSummary, Error> {
        let leftovers = match self.dry_run {
            Some(_) => Leftovers::default(),
            None => self.store.finish_import(&self.context)?,
        };
        Ok(ImportSummary {
            deleted: self.deleted_count,
            unsupported,
            // In a log that grows, the older runs are always in a newer file.
            file_is_newer: self.run_count > 0 && self.context.runs_in_newer_file() == self.run_count,
            removed: leftovers.removed,
            doubtful: leftovers.doubtful,
        })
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
