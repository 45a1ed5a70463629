//! What each event does to a run, and the run's status that follows. Nothing here touches the database.

use super::{Host, NewResult, PendingAppend, RecordName, ResultCount, Task, next_number};
use crate::model::event::{Amend, Event, Notice, PlayStart, RecapRows, Record, RunEnd, RunStart, TaskEnd, TaskStart};
use crate::model::limits::MAX_DIFFERENCES_PER_RUN;
use crate::model::recap::{Counts, HostTotals, verdict};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{Ending, RecapCheck, RunStatus, Source, TimeSource};
use crate::model::time::Time;
use crate::query::words::terms;
use crate::store::error::EventOrderError;
use crate::store::rows::columns::KindId;
use crate::store::rows::hosts::SelectionRow;
use crate::store::rows::parts::{NoticeRow, PlayRow, RecordRow, RunFileRow, TaskRow};
use crate::store::rows::shared::FileRow;
use crate::store::write::batch::{BatchEvent, PreparedEvent, PreparedResult};

type Result<T> = std::result::Result<T, EventOrderError>;

impl<'a> PendingAppend<'a> {
    pub(super) fn apply(&mut self, event: &'a BatchEvent) -> Result<()> {
        match &event.content {
            PreparedEvent::TaskStart { task, kind_id } => self.start_task(task, *kind_id)?,
            PreparedEvent::Result(result) => self.add_result(result)?,
            PreparedEvent::File { path, file } => self.add_file(path, file),
            PreparedEvent::Selection(data) => self.add_selection(data),
            PreparedEvent::Other(other) => self.apply_other(other, event.seq)?,
        }
        Ok(())
    }

    fn apply_other(&mut self, event: &'a Event, seq: u32) -> Result<()> {
        match event {
            Event::RunStart(start) if seq == 1 => self.start_run(start),
            Event::RunStart(_) => return Err(EventOrderError::LateStart),
            Event::RunUpdate(metadata) => self.merge_metadata(metadata),
            Event::LabelRemoval(removal) => {
                self.changes.has_new_labels = true;
                self.run.metadata.remove_labels(&removal.labels);
            }
            Event::PlayStart(play) => self.start_play(play),
            Event::TaskEnd(end) => self.end_task(end)?,
            Event::Amend(amend) => self.amend(amend)?,
            Event::Notice(notice) => self.add_notice(notice),
            Event::Record(record) => self.add_record(record),
            Event::RecordUpdate(record) => self.update_record(record),
            Event::Mention(mention) => {
                self.changes.mentions.insert(mention.number, mention.clone().into());
            }
            Event::Recap(rows) => self.add_recap(rows),
            Event::RunEnd(end) => self.end_run(end),
            Event::Unknown => {}
            // A batch holds these four in their prepared forms, so they never get here.
            Event::TaskStart(_) | Event::Result(_) | Event::File(_) | Event::Selection(_) => {}
        }
        Ok(())
    }

    fn start_run(&mut self, start: &'a RunStart) {
        self.run.source = start.source.unwrap_or(Source::Callback);
        if let Some(at) = start.at {
            self.run.started_at = at;
            self.run.last_at = at;
            self.run.time_source = start.time_source.unwrap_or(TimeSource::Run);
        }
        if let Some(received_at) = start.received_at {
            self.run.received_at = self.run.received_at.min(received_at);
        }
        self.merge_metadata(&start.metadata);
        if let Some(arguments) = &start.arguments {
            self.run.metadata.fill_from_arguments(arguments);
        }
        self.changes.arguments = start.arguments.as_ref();
    }

    fn merge_metadata(&mut self, metadata: &RunMetadata) {
        if !metadata.labels.is_empty() {
            self.changes.has_new_labels = true;
        }
        self.run.metadata.merge(metadata.clone());
    }

    fn start_play(&mut self, play: &PlayStart) {
        self.update_last_time(play.at);
        self.changes.plays.push(PlayRow {
            number: next_number(&mut self.run.parts.plays),
            name: play.name.clone(),
            uuid: play.uuid,
            host_pattern: play.host_pattern.clone(),
            batch: play.batch,
            started_at: play.at,
        });
    }

    fn start_task(&mut self, task: &'a TaskStart, kind_id: KindId) -> Result<()> {
        if !(1..=self.run.parts.plays).contains(&task.play) {
            return Err(EventOrderError::NoSuchPlay(task.play));
        }
        self.update_last_time(task.at);
        let row = TaskRow {
            number: next_number(&mut self.run.parts.tasks),
            play: task.play,
            kind_id,
            uuid: task.uuid,
            repeat_of: task.repeat_of,
            check_mode: task.check_mode,
            started_at: task.at,
            ended_at: None,
            first_result: None,
            last_result: None,
            retried_count: 0,
            counts: Counts::default(),
        };
        let added = Task::new(row, task.kind.name.as_deref(), task.kind.action.as_deref());
        self.changes.tasks.insert(added.row.number, added);
        self.changes.shared.add_kind(kind_id, &task.kind);
        Ok(())
    }

    fn end_task(&mut self, end: &TaskEnd) -> Result<()> {
        self.update_last_time(Some(end.at));
        self.task_mut(end.task)?.ended_at = Some(end.at);
        Ok(())
    }

    fn add_result(&mut self, result: &'a PreparedResult) -> Result<()> {
        let number = self.stored_result_count + self.changes.new_results.len() as u32 + 1;
        self.update_last_time(result.started_at);
        self.update_last_time(result.ended_at);

        let task = self.task_mut(result.task)?;
        task.first_result.get_or_insert(number);
        task.last_result = Some(number);
        task.check_mode = task.check_mode.or(result.check_mode);
        task.ended_at = task.ended_at.max(result.ended_at);
        if result.retry_count > 0 {
            task.retried_count += 1;
        }

        if let Some(gathered) = &result.gathered {
            self.changes.shared.add_fact_set(&gathered.set);
        }

        let count = ResultCount {
            task: result.task,
            host: self.host_mut(&result.host).number,
            counted: result.counted,
        };
        self.add_to_counters(count, 1);
        self.changes.new_results.push(NewResult {
            count,
            prepared: result,
        });
        Ok(())
    }

    /// Changes an earlier result's status, and moves it from the old status's counters to the new one's.
    fn amend(&mut self, amend: &Amend) -> Result<()> {
        let count = self
            .result_count_mut(amend.result)
            .ok_or(EventOrderError::NoSuchResult(amend.result))?;
        let before = *count;
        count.counted.status = amend.status;
        let after = *count;
        self.add_to_counters(before, -1);
        self.add_to_counters(after, 1);
        Ok(())
    }

    fn add_file(&mut self, path: &str, file: &'a FileRow) {
        self.changes.files.push(RunFileRow {
            number: next_number(&mut self.run.parts.files),
            path: path.to_owned(),
            digest: file.digest,
        });
        self.changes.shared.add_file(file);
    }

    fn add_selection(&mut self, data: &[u8]) {
        self.changes.selections.push(SelectionRow {
            number: next_number(&mut self.run.parts.selections),
            data: data.to_vec(),
        });
    }

    fn add_notice(&mut self, notice: &Notice) {
        self.changes.notices.push(NoticeRow {
            number: next_number(&mut self.run.parts.notices),
            level: notice.level.clone(),
            at: notice.at,
            text: notice.text.clone(),
            task: notice.task,
        });
    }

    fn add_record(&mut self, record: &'a Record) {
        let number = next_number(&mut self.run.parts.records);
        self.changes.record_numbers.insert(RecordName::of(record), number);
        self.changes
            .records
            .insert(number, RecordRow::new(number, record.clone()));
    }

    fn update_record(&mut self, record: &'a Record) {
        match self.changes.record_numbers.get(&RecordName::of(record)) {
            Some(&number) => {
                self.changes
                    .records
                    .insert(number, RecordRow::new(number, record.clone()));
            }
            None => self.add_record(record),
        }
    }

    fn add_recap(&mut self, rows: &RecapRows) {
        for (name, recap) in &rows.hosts {
            let totals = &mut self.host_mut(name).totals;
            totals.recap = Some(*recap);
            totals.carried = rows.carried.get(name).copied();
        }
        // This only marks the run as having a recap. `update_recap_check` sets the true value after the last event.
        self.run.recap_check = RecapCheck::Matches;
    }

    fn end_run(&mut self, end: &RunEnd) {
        self.update_last_time(end.at);
        self.run.ended_at = end.at;
        self.run.ending = Some(end.ending);
        self.run.error.clone_from(&end.error);
        self.changes.error_terms = terms(end.error.as_deref());
    }

    /// Compares the hosts' results with the recap, if there is one. Every host has then been loaded.
    pub(super) fn update_recap_check(&mut self) {
        if !self.run.has_recap() {
            return;
        }
        let version = self.run.metadata.ansible_version.as_deref();
        let mut differences = Vec::new();
        for host in self.changes.hosts.values() {
            differences.extend(host.totals.differences(&host.name, version));
        }
        self.run.recap_check = match verdict(&differences) {
            RecapCheck::Matches if self.run.metadata.may_hide_failure() => RecapCheck::Partial,
            verdict => verdict,
        };
        differences.truncate(MAX_DIFFERENCES_PER_RUN);
        self.run.recap_differences = differences;
    }

    /// A run keeps its status until it has a recap or an end. One that reached its recap is never called aborted.
    pub(super) fn update_status(&mut self) {
        if !self.run.has_recap() {
            match self.run.ending {
                None => return,
                Some(Ending::Aborted) => {
                    self.run.status = RunStatus::Aborted;
                    return;
                }
                Some(Ending::Finished) => {}
            }
        }
        self.run.status = if self.has_failed_host() {
            RunStatus::Failed
        } else if self.run.metadata.may_hide_failure() || self.lacks_recap_row() {
            RunStatus::Incomplete
        } else {
            RunStatus::Succeeded
        };
    }

    /// Whether an imported recap leaves out a host that has counted results. It was then cut or damaged.
    fn lacks_recap_row(&self) -> bool {
        if self.run.source == Source::Callback || !self.run.has_recap() {
            return false;
        }
        self.changes.hosts.values().any(|host| {
            let counts = host.totals.tally.counts;
            host.totals.recap.is_none() && counts.total() > counts.skipped
        })
    }

    /// The recap decides where there is one, since a log may hide results.
    fn has_failed_host(&self) -> bool {
        if !self.run.has_recap() {
            return self.run.counts.has_failure();
        }
        let version = self.run.metadata.ansible_version.as_deref();
        self.changes
            .hosts
            .values()
            .any(|host| host.totals.status(version).went_wrong())
    }

    /// Adds `amount`, which is 1 or -1, to the counters of the run and of the result's task and host.
    fn add_to_counters(&mut self, result: ResultCount, amount: i64) {
        let status = result.counted.status;
        *self.run.counts.get_mut(status) += amount;
        if let Some(task) = self.changes.tasks.get_mut(&result.task) {
            *task.row.counts.get_mut(status) += amount;
        }
        if let Some(host) = self.changes.hosts.get_mut(&result.host) {
            host.totals.tally.add(result.counted, amount);
        }
    }

    fn update_last_time(&mut self, time: Option<Time>) {
        if let Some(time) = time {
            self.run.last_at = self.run.last_at.max(time);
        }
    }

    fn task_mut(&mut self, number: u32) -> Result<&mut TaskRow> {
        match self.changes.tasks.get_mut(&number) {
            Some(task) => Ok(&mut task.row),
            None => Err(EventOrderError::NoSuchTask(number)),
        }
    }

    /// The run's host of this name, which is added if the run has none.
    fn host_mut(&mut self, name: &str) -> &mut Host {
        let number = match self.changes.host_numbers.get(name) {
            Some(&number) => number,
            None => {
                let number = next_number(&mut self.run.parts.hosts);
                self.changes.host_numbers.insert(name.to_owned(), number);
                number
            }
        };
        self.changes.hosts.entry(number).or_insert_with(|| Host {
            number,
            name: name.to_owned(),
            totals: HostTotals::default(),
        })
    }

    fn result_count_mut(&mut self, number: u32) -> Option<&mut ResultCount> {
        if number <= self.stored_result_count {
            return self.changes.amended_results.get_mut(&number);
        }
        let index = number - self.stored_result_count - 1;
        let result = self.changes.new_results.get_mut(index as usize)?;
        Some(&mut result.count)
    }
}
