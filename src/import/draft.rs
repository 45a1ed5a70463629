//! A run that is being read. Its events wait in a spool, because its identity is known only at its end.

use std::collections::BTreeSet;
use std::io;

use foldhash::{HashMap, HashMapExt};

use super::attempts::mark_retried_failures;
use super::found_run::{FoundRun, Unread};
use super::input::InputMetadata;
use super::reconcile::{
    Correction, HostResults, Reconciliation, ResultCorrection, ResultSummary, SourceGaps, Uncertainty,
};
use super::result_size::trim_to_fit;
use super::spool::Spool;
use crate::model::event::{
    Amend, Event, FORMAT, Notice, PlayStart, RecapRows, RunEnd, RunStart, TaskResult, TaskStart,
};
use crate::model::fingerprint::{Fingerprint, LookupKey, PARSER_VERSION, place_key, time_key};
use crate::model::limits::{MAX_NAME_BYTES, shorten};
use crate::model::recap::Recap;
use crate::model::sighting::Sighting;
use crate::model::status::{Ending, Source, TimeSource};
use crate::model::time::Time;
use crate::model::unread::UnreadResults;

pub const MAX_NOTICE_BYTES: usize = 64 * 1024;
const MAX_ERROR_BYTES: usize = 4000;
/// This much of an invalid host name is shown to the user.
const MAX_QUOTED_HOST_BYTES: usize = 100;

/// What a later import looks a run up by. A change to how any of these is computed would duplicate stored runs.
pub struct RunIdentity<'a> {
    /// The run's first line in a log, or its id in a database.
    pub position: u64,
    /// What the run begins with, such as the name of its first play.
    pub opening: &'a str,
    /// The run's first timestamp as it was written, with a process id or an event id if there is one.
    pub first_timestamp: Option<&'a str>,
}

pub struct Draft {
    pub start: RunStart,
    pub fingerprint: Fingerprint,
    pub unread: Unread,
    /// See the fields of these names in [`Sighting`].
    pub last_line: Option<u64>,
    pub later_part_key: Option<LookupKey>,
    spool: Spool,
    /// The first failure to write the spool, which is reported when the run is finished.
    spool_error: Option<io::Error>,
    play_count: u32,
    task_count: u32,
    result_count: u32,
    hosts: HashMap<String, HostResults>,
    /// The numbers of the spooled results that turned out not to be results.
    withdrawn_results: BTreeSet<u32>,
}

impl Draft {
    pub fn new(source: Source) -> Self {
        Self {
            start: RunStart {
                format: Some(FORMAT),
                source: Some(source),
                ..RunStart::default()
            },
            fingerprint: Fingerprint {
                parser_version: PARSER_VERSION,
                ..Fingerprint::default()
            },
            unread: Unread::default(),
            last_line: None,
            later_part_key: None,
            spool: Spool::default(),
            spool_error: None,
            play_count: 0,
            task_count: 0,
            result_count: 0,
            hosts: HashMap::new(),
            withdrawn_results: BTreeSet::new(),
        }
    }

    pub fn add_event(&mut self, event: Event) {
        if self.spool_error.is_none() {
            self.spool_error = self.spool.add(event).err();
        }
    }

    /// Returns the play's number.
    pub fn add_play(&mut self, play: PlayStart) -> u32 {
        self.add_event(Event::PlayStart(play));
        self.play_count += 1;
        self.play_count
    }

    /// Returns the task's number.
    pub fn add_task(&mut self, task: TaskStart) -> u32 {
        self.add_event(Event::TaskStart(task));
        self.task_count += 1;
        self.task_count
    }

    pub fn add_notice(&mut self, mut notice: Notice) {
        notice.text = shorten(&notice.text, MAX_NOTICE_BYTES);
        notice.task = notice.task.or((self.task_count > 0).then_some(self.task_count));
        self.add_event(Event::Notice(notice));
    }

    /// Makes the run say that this line was not understood, and keeps it from being called a success.
    pub fn note_unread_result(&mut self, line: u64, text: String) {
        self.count_unread_result(line, text).may_hide_failure = true;
    }

    /// As [`Self::note_unread_result`], for a line that is known not to tell of a failure.
    pub fn note_unread_success(&mut self, line: u64, text: String) {
        self.count_unread_result(line, text);
    }

    fn count_unread_result(&mut self, line: u64, text: String) -> &mut UnreadResults {
        self.unread.add(line, text.clone());
        let unread = self.start.metadata.unread_results.get_or_insert(UnreadResults {
            count: 0,
            first_line: line,
            first_text: text,
            may_hide_failure: false,
        });
        unread.count += 1;
        unread
    }

    pub fn has_results_of(&self, host: &str) -> bool {
        self.hosts.contains_key(host)
    }

    pub fn has_results(&self) -> bool {
        self.result_count > 0
    }

    /// Adds a result, which the recap may correct later if it is a failure or has an `uncertainty`.
    pub fn add_result(&mut self, mut result: TaskResult, uncertainty: Option<Uncertainty>) {
        if !is_valid_host_name(&result.host) {
            let host = shorten(&result.host, MAX_QUOTED_HOST_BYTES);
            let unknown_line = 0;
            self.note_unread_result(unknown_line, format!("a result for the host {host:?}"));
            return;
        }
        finish_result(&mut result);

        self.result_count += 1;
        let summary = ResultSummary {
            number: self.result_count,
            play: self.play_count,
            task: result.task,
            counted: result.counted(),
        };
        // Looking the host up first saves cloning its name for every result.
        let host = match self.hosts.get_mut(&result.host) {
            Some(host) => host,
            None => self.hosts.entry(result.host.clone()).or_default(),
        };
        if let Some(replaced_include) = host.add(summary, uncertainty) {
            self.withdrawn_results.insert(replaced_include);
        }

        self.add_event(Event::Result(result));
    }

    /// Counts the counters in `rows` that the results would not add up to, even after correction by those rows.
    pub fn count_recap_differences(&self, rows: &RecapRows, gaps: SourceGaps) -> usize {
        let version = self.start.metadata.ansible_version.as_deref();
        let mut count = 0;
        for (host, &row) in &rows.hosts {
            let reconciled = self.reconcile_host(host, row, rows.carried.get(host).copied(), gaps);
            count += reconciled.totals.differences(host, version).len();
        }
        count
    }

    /// Adds the recap, and corrects the results whose true status it reveals.
    pub fn add_recap(&mut self, mut rows: RecapRows, gaps: SourceGaps) {
        rows.hosts.retain(|host, _| is_valid_host_name(host));

        let mut corrections = Vec::new();
        for (host, &row) in &rows.hosts {
            let reconciled = self.reconcile_host(host, row, rows.carried.get(host).copied(), gaps);
            corrections.extend(reconciled.corrections);
        }
        self.apply_corrections(corrections);
        self.add_event(Event::Recap(rows));
    }

    fn reconcile_host(&self, host: &str, row: Recap, carried: Option<Recap>, gaps: SourceGaps) -> Reconciliation {
        match self.hosts.get(host) {
            Some(results) => results.reconcile(row, carried, gaps),
            None => HostResults::default().reconcile(row, carried, gaps),
        }
    }

    /// Marks every failure as rescued or ignored, for a source that says that the run succeeded but has no recap.
    pub fn tolerate_all_failures(&mut self) {
        let corrections = self
            .hosts
            .values()
            .flat_map(HostResults::tolerate_all_failures)
            .collect();
        self.apply_corrections(corrections);
    }

    fn apply_corrections(&mut self, mut corrections: Vec<ResultCorrection>) {
        corrections.sort_by_key(|change| change.result_number);
        for change in &corrections {
            if matches!(change.correction, Correction::Withdraw) {
                self.withdrawn_results.insert(change.result_number);
            }
        }

        // The store never sees a withdrawn result, so each one lowers the numbers of the results after it.
        let withdrawn: Vec<u32> = self.withdrawn_results.iter().copied().collect();
        for change in corrections {
            if let Correction::SetStatus(status) = change.correction {
                let withdrawn_before = withdrawn.partition_point(|&number| number < change.result_number);
                let result = change.result_number - withdrawn_before as u32;
                self.add_event(Event::Amend(Amend { result, status }));
            }
        }
    }

    pub fn add_end(&mut self, ending: Ending, at: Option<Time>, error: Option<String>) {
        let error = error.map(|text| shorten(&text, MAX_ERROR_BYTES));
        self.add_event(Event::RunEnd(RunEnd { ending, at, error }));
    }

    /// Completes the run's `run_start` event, and hands the run over.
    pub fn finish(mut self, input: &InputMetadata, identity: RunIdentity) -> io::Result<FoundRun> {
        if let Some(error) = self.spool_error {
            return Err(io::Error::new(error.kind(), SpoolWriteError(error)));
        }

        let RunIdentity {
            position,
            opening,
            first_timestamp,
        } = identity;
        let sighting = Sighting {
            origin: input.origin.clone(),
            position: input.line_in_file(position),
            last_line: self.last_line.map(|line| input.line_in_file(line)),
            opening: opening.to_owned(),
            first_timestamp: first_timestamp.map(str::to_owned),
            started_at: self.start.at,
            later_part_key: self.later_part_key,
        };
        self.fingerprint.place_key = place_key(input.origin.as_deref(), sighting.position, opening);
        self.fingerprint.time_key = first_timestamp.map(|timestamp| time_key(timestamp, opening));
        self.fingerprint.modified_at = input.modified_at;

        for unread in &mut self.unread.lines {
            unread.line = input.line_in_file(unread.line);
        }
        if let Some(unread) = &mut self.start.metadata.unread_results {
            unread.first_line = input.line_in_file(unread.first_line);
        }

        let mut start = self.start;
        let (started_at, time_source) = match start.at {
            Some(at) => (at, start.time_source.unwrap_or(TimeSource::Run)),
            None => input.fallback_start(),
        };
        start.at = Some(started_at);
        start.time_source = Some(time_source);
        start.metadata.origin = input.origin.clone();
        start.fingerprint = Some(self.fingerprint);
        // A log names a uuid only if the callback also recorded the run, and that recording is the better copy.
        start.stand_in = start.uuid.is_some();

        let mut found = FoundRun::new(start, self.spool, self.unread, self.withdrawn_results)?;
        found.sighting = Some(sighting);
        Ok(found)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write a temporary file: {0}")]
struct SpoolWriteError(io::Error);

/// The last step for a result of any source, before it becomes an event.
pub fn finish_result(result: &mut TaskResult) {
    mark_retried_failures(result);
    trim_to_fit(result);
}

pub fn is_valid_host_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
}
