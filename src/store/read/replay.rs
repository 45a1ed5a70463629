//! Turns a stored run back into events that build an equal run. Exporting, copying and masking again all use this.

use std::io::Write;

use super::Reader;
use super::result_rows::StoredResult;
use super::window::{RunScope, Window};
use crate::event_io::EventWriter;
use crate::model::event::{
    Event, FORMAT, File, Mention, PlayStart, RecapRows, RunEnd, RunStart, TaskEnd, TaskResult, TaskStart,
};
use crate::model::objects::{Detail, RunNotice, RunRecord, RunRef};
use crate::query::filter::Filter;
use crate::store::details::DetailCache;
use crate::store::error::Result;
use crate::store::rows::hosts::SelectionRow;
use crate::store::rows::identity::Identity;
use crate::store::rows::parts::{HostRow, MentionRow, NoticeRow, PlayRow, RecordRow, TaskRow};
use crate::store::rows::run::{RunRow, StoredRun};
use crate::store::write::identity::Claim;

const ROWS_PER_STEP: usize = 2000;

impl Reader<'_> {
    /// How this run identifies itself when it is imported elsewhere.
    pub fn claim(&mut self, run: RunRef) -> Result<Claim> {
        let stored = self.find_run(run)?;
        let start = self.start_event(&stored)?;
        Ok(Claim::of(&start, stored.row.acked_seq))
    }

    /// Writes the run's events. They come sorted by type, and not in the order in which they first happened.
    pub fn replay(&mut self, run: RunRef, output: impl Write) -> Result<()> {
        let stored = self.find_run(run)?;
        let start = self.start_event(&stored)?;
        let mut replay = Replay {
            reader: self,
            scope: RunScope::from(&stored),
            run: &stored.row,
            output: EventWriter::new(output),
        };
        replay.write(Event::RunStart(Box::new(start)))?;
        replay.write_plays()?;
        replay.write_tasks()?;
        replay.write_results()?;
        replay.write_notices()?;
        replay.write_records()?;
        replay.write_mentions()?;
        replay.write_files()?;
        replay.write_selections()?;
        replay.write_recap()?;
        replay.write_end()
    }

    fn start_event(&mut self, run: &StoredRun) -> Result<RunStart> {
        let identity = Identity::by_uuid(&mut *self.db, run.row.uuid)?;
        Ok(RunStart {
            format: Some(FORMAT),
            uuid: Some(run.row.uuid),
            at: Some(run.row.started_at),
            source: Some(run.row.source),
            time_source: Some(run.row.time_source),
            arguments: self.arguments(run.key)?,
            received_at: Some(run.row.received_at),
            covers: Some(run.row.acked_seq),
            fingerprint: identity.and_then(|identity| identity.fingerprint),
            stand_in: run.row.is_stand_in,
            metadata: run.row.metadata.clone(),
        })
    }
}

struct Replay<'a, 'db, W> {
    reader: &'a mut Reader<'db>,
    scope: RunScope,
    run: &'a RunRow,
    output: EventWriter<W>,
}

impl<W: Write> Replay<'_, '_, W> {
    fn write(&mut self, event: Event) -> Result<()> {
        Ok(self.output.write(&event)?)
    }

    fn write_plays(&mut self) -> Result<()> {
        for window in windows(self.run.parts.plays) {
            for play in self.reader.parts_in::<PlayRow>(self.scope, window)? {
                self.write(Event::PlayStart(PlayStart {
                    name: play.name,
                    uuid: play.uuid,
                    at: play.started_at,
                    host_pattern: play.host_pattern,
                    batch: play.batch,
                }))?;
            }
        }
        Ok(())
    }

    fn write_tasks(&mut self) -> Result<()> {
        for window in windows(self.run.parts.tasks) {
            let tasks = self.reader.tasks_in(&self.scope.into(), &Filter::default(), window)?;
            let rows = self.reader.parts_in::<TaskRow>(self.scope, window)?;
            for (task, row) in tasks.into_iter().zip(rows) {
                self.write(Event::TaskStart(TaskStart {
                    play: task.play_number,
                    uuid: row.uuid,
                    repeat_of: row.repeat_of,
                    at: task.started_at,
                    check_mode: task.check_mode,
                    kind: task.kind,
                }))?;
                if let Some(at) = task.ended_at {
                    self.write(Event::TaskEnd(TaskEnd { task: task.number, at }))?;
                }
            }
        }
        Ok(())
    }

    fn write_results(&mut self) -> Result<()> {
        let mut details = DetailCache::new(self.scope.key);
        for window in windows(self.run.result_count()) {
            for result in self
                .reader
                .result_rows(&self.scope.into(), &Filter::default(), window)?
            {
                let detail = details.detail(&mut *self.reader.db, result.detail_number)?;
                self.write(Event::Result(result_event(result, detail)))?;
            }
        }
        Ok(())
    }

    fn write_notices(&mut self) -> Result<()> {
        for window in windows(self.run.parts.notices) {
            for row in self.reader.parts_in::<NoticeRow>(self.scope, window)? {
                self.write(Event::Notice(RunNotice::from(row).notice))?;
            }
        }
        Ok(())
    }

    fn write_records(&mut self) -> Result<()> {
        for window in windows(self.run.parts.records) {
            for row in self.reader.parts_in::<RecordRow>(self.scope, window)? {
                self.write(Event::Record(RunRecord::from(row).record))?;
            }
        }
        Ok(())
    }

    fn write_mentions(&mut self) -> Result<()> {
        let mut window = Window::first(ROWS_PER_STEP);
        loop {
            let rows = self.reader.parts_in::<MentionRow>(self.scope, window)?;
            let is_last_step = rows.len() < ROWS_PER_STEP;
            for row in rows {
                let mention = Mention::from(row);
                window.after = Some(mention.number);
                self.write(Event::Mention(mention))?;
            }
            if is_last_step {
                return Ok(());
            }
        }
    }

    fn write_files(&mut self) -> Result<()> {
        for number in 1..=self.run.parts.files {
            let file = self.reader.file_in(self.scope, number)?;
            self.write(Event::File(File {
                path: file.path,
                content: file.content.unwrap_or_default(),
            }))?;
        }
        Ok(())
    }

    fn write_selections(&mut self) -> Result<()> {
        for done_count in 0..self.run.parts.selections {
            for row in self
                .reader
                .parts_in::<SelectionRow>(self.scope, Window::after(done_count, 1))?
            {
                self.write(Event::Selection(row.event()?))?;
            }
        }
        Ok(())
    }

    fn write_recap(&mut self) -> Result<()> {
        if !self.run.has_recap() {
            return Ok(());
        }
        let mut rows = RecapRows::default();
        for window in windows(self.run.parts.hosts) {
            for host in self.reader.parts_in::<HostRow>(self.scope, window)? {
                if let Some(carried) = host.carried {
                    rows.carried.insert(host.name.clone(), carried);
                }
                if let Some(recap) = host.recap {
                    rows.hosts.insert(host.name, recap);
                }
            }
        }
        self.write(Event::Recap(rows))
    }

    fn write_end(&mut self) -> Result<()> {
        let Some(ending) = self.run.ending else {
            return Ok(());
        };
        self.write(Event::RunEnd(RunEnd {
            ending,
            at: self.run.ended_at,
            error: self.run.error.clone(),
        }))
    }
}

/// The windows that cover `count` parts, which are numbered from 1 without gaps.
fn windows(count: u32) -> impl Iterator<Item = Window> {
    (0..count)
        .step_by(ROWS_PER_STEP)
        .map(|done_count| Window::after(done_count, ROWS_PER_STEP))
}

fn result_event(result: StoredResult, detail: Detail) -> TaskResult {
    let summary = result.summary;
    TaskResult {
        task: summary.task_number,
        host: summary.host,
        status: summary.status,
        changed: summary.changed,
        // The task's start has it.
        check_mode: None,
        unreachable: result.is_unreachable,
        delegated_to: summary.delegated_to,
        started_at: summary.started_at,
        at: summary.ended_at,
        message: summary.message,
        item_count: Some(summary.item_count as u32),
        facts: result.has_facts,
        payload: detail.payload,
        items: detail.items,
        retries: detail.retries,
        diff: detail.diff,
        cut: detail.cut,
    }
}
