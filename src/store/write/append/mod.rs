//! Adds a batch to a run. This is the only way in which events become rows.
//!
//! It has three steps, each in a file of its own. `load` reads the stored rows that the batch will change, `apply`
//! changes them in memory, and `save` writes them. So a bad event is found before anything is written, and a
//! transaction that holds many runs' batches needs no savepoints.

mod apply;
mod load;
mod new_results;
mod save;

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::batch::{Batch, PreparedResult};
use super::shared::SharedRows;
use crate::db::Driver;
use crate::model::event::Record;
use crate::model::recap::{CountedResult, HostTotals};
use crate::model::subjects::Module;
use crate::query::words::terms;
use crate::store::error::{Error, Result};
use crate::store::rows::hosts::SelectionRow;
use crate::store::rows::parts::{MentionRow, NoticeRow, PlayRow, RecordRow, RunFileRow, TaskRow};
use crate::store::rows::run::{RunRow, StoredRun};

/// A run with a batch applied to it in memory. The caller may change `run` further, and then calls `save`.
pub struct PendingAppend<'a> {
    pub run: RunRow,
    /// The run as the database has it, unless it is new.
    stored: Option<StoredRun>,
    batch: &'a Batch,
    /// How many results the run had before this batch.
    stored_result_count: u32,
    changes: Changes<'a>,
}

/// The rows that the batch adds or changes, other than the run's own. The maps are by the part's number.
#[derive(Default)]
struct Changes<'a> {
    arguments: Option<&'a serde_json::Value>,
    has_new_labels: bool,
    /// The search terms of the error that ended the run.
    error_terms: String,
    shared: SharedRows<'a>,
    tasks: BTreeMap<u32, Task>,
    hosts: BTreeMap<u32, Host>,
    host_numbers: HashMap<String, u32>,
    new_results: Vec<NewResult<'a>>,
    /// The stored results whose status the batch corrects.
    amended_results: BTreeMap<u32, ResultCount>,
    plays: Vec<PlayRow>,
    notices: Vec<NoticeRow>,
    records: BTreeMap<u32, RecordRow>,
    record_numbers: HashMap<RecordName<'a>, u32>,
    mentions: BTreeMap<u32, MentionRow>,
    files: Vec<RunFileRow>,
    selections: Vec<SelectionRow>,
}

struct Task {
    row: TaskRow,
    /// The search terms of its name, by which each of its results can be found.
    name_terms: String,
    module: Module,
}

impl Task {
    fn new(row: TaskRow, name: Option<&str>, action: Option<&str>) -> Self {
        Self {
            row,
            name_terms: terms(name),
            module: Module::of_task(action, name),
        }
    }
}

struct Host {
    number: u32,
    name: String,
    totals: HostTotals,
}

#[derive(PartialEq, Eq, Hash)]
struct RecordName<'a> {
    key: &'a str,
    host: Option<&'a str>,
}

impl<'a> RecordName<'a> {
    fn of(record: &'a Record) -> Self {
        Self {
            key: &record.key,
            host: record.host.as_deref(),
        }
    }
}

struct NewResult<'a> {
    count: ResultCount,
    prepared: &'a PreparedResult,
}

/// In which task's and host's counters a result is counted, and as what.
#[derive(Clone, Copy)]
struct ResultCount {
    task: u32,
    host: u32,
    counted: CountedResult,
}

impl<'a> PendingAppend<'a> {
    /// Applies the events that the run does not have yet. This reads from the database, and writes nothing.
    pub fn new(db: &mut dyn Driver, stored: Option<StoredRun>, run: RunRow, batch: &'a Batch) -> Result<Self> {
        let repeated_count = batch.events.partition_point(|event| event.seq <= run.acked_seq);
        let new_events = &batch.events[repeated_count..];
        if new_events.first().is_some_and(|event| event.seq != run.acked_seq + 1) {
            return Err(Error::Gap { acked: run.acked_seq });
        }

        let mut pending = Self {
            stored_result_count: run.result_count(),
            run,
            stored,
            batch,
            changes: Changes::default(),
        };
        if let Some(key) = pending.stored.as_ref().map(|stored| stored.key) {
            pending.load_affected_rows(db, key, new_events)?;
        }
        for event in new_events {
            // Events after the run's end are acknowledged and ignored.
            if pending.run.ending.is_none() {
                pending.apply(event).map_err(|reason| Error::BadEvent {
                    line: event.line,
                    reason,
                })?;
            }
            pending.run.acked_seq = event.seq;
        }
        pending.update_recap_check();
        pending.update_status();
        Ok(pending)
    }
}

/// Adds one to a count of parts, and gives the new part's number.
fn next_number(count: &mut u32) -> u32 {
    *count += 1;
    *count
}
