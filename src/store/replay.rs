//! Turns a stored run back into events that build an equal run.

use std::io::Write;

use super::blocks::OpenBlocks;
use super::identity::{Claim, Identity};
use super::results::StoredResult;
use super::run_row::RunRow;
use super::runs::{RunScope, Window};
use super::{Reader, Result};
use crate::event_io::EventWriter;
use crate::model::event::{
    Event, FORMAT, File, PlayStart, RecapRows, RunEnd, RunStart, TaskEnd, TaskResult, TaskStart,
};
use crate::model::objects::{Detail, RunRef};
use crate::query::filter::Filter;

const ROWS_PER_STEP: usize = 2000;

impl Reader<'_> {
    /// What this run says of itself when it arrives in another database.
    pub fn claim(&mut self, run: RunRef) -> Result<Claim> {
        let row = self.find(run)?;
        Ok(Claim::of(&self.start_event(&row)?, row.acked_seq))
    }

    fn start_event(&mut self, row: &RunRow) -> Result<RunStart> {
        Ok(RunStart {
            format: Some(FORMAT),
            uuid: Some(row.uuid),
            at: Some(row.started_at),
            source: Some(row.source),
            time_source: Some(row.time_source),
            arguments: self.arguments(row.key)?,
            covers: Some(row.acked_seq),
            fingerprint: Identity::by_uuid(&mut *self.db, row.uuid)?.and_then(|identity| identity.fingerprint),
            stand_in: row.stand_in,
            metadata: row.metadata.clone(),
        })
    }

    pub fn replay(&mut self, run: RunRef, output: impl Write) -> Result<()> {
        let row = self.find(run)?;
        let (run, everything, out) = (row.scope(), Filter::default(), &mut EventWriter::new(output));
        out.write(&Event::RunStart(Box::new(self.start_event(&row)?)))?;
        for window in windows(row.parts.plays) {
            for play in self.plays_in(run, window)? {
                let (name, host_pattern) = (play.name, play.host_pattern);
                out.write(&Event::PlayStart(PlayStart {
                    name,
                    at: play.started_at,
                    host_pattern,
                    batch: play.batch,
                }))?;
            }
        }
        for window in windows(row.parts.tasks) {
            for task in self.tasks_in(&run.into(), &everything, window)? {
                let (play, at, check_mode) = (task.play_number, task.started_at, task.check_mode);
                out.write(&Event::TaskStart(TaskStart {
                    play,
                    at,
                    check_mode,
                    kind: task.kind,
                }))?;
                if let Some(at) = task.ended_at {
                    out.write(&Event::TaskEnd(TaskEnd { task: task.number, at }))?;
                }
            }
        }
        let mut blocks = OpenBlocks::of(run.key);
        for window in windows(row.counts.total() as u32) {
            for result in self.results_in(&run.into(), &everything, window)? {
                let detail = blocks.detail(self, result.detail)?;
                out.write(&Event::Result(result_event(result, detail)))?;
            }
        }
        for window in windows(row.parts.notices) {
            self.notices_in(run, window)?
                .into_iter()
                .try_for_each(|found| out.write(&Event::Notice(found.notice)))?;
        }
        for window in windows(row.parts.records) {
            self.records_in(run, window)?
                .into_iter()
                .try_for_each(|found| out.write(&Event::Record(found.record)))?;
        }
        for number in 1..=row.parts.files {
            let file = self.file_in(run, number)?;
            out.write(&Event::File(File {
                path: file.path,
                content: file.content.unwrap_or_default(),
            }))?;
        }
        if row.has_recap() {
            out.write(&Event::Recap(self.recap_rows(run, row.parts.hosts)?))?;
        }
        if let Some(ending) = row.ending {
            out.write(&Event::RunEnd(RunEnd {
                ending,
                at: row.ended_at,
                error: row.error,
            }))?;
        }
        Ok(())
    }

    fn recap_rows(&mut self, run: RunScope, host_count: u32) -> Result<RecapRows> {
        let mut rows = RecapRows::default();
        for window in windows(host_count) {
            for (_, host) in self.hosts_in(run, &Filter::default(), window)? {
                rows.carried
                    .extend(host.recap_carried.map(|carried| (host.name.clone(), carried)));
                rows.hosts.extend(host.recap.map(|recap| (host.name, recap)));
            }
        }
        Ok(rows)
    }
}

/// Parts are numbered from 1 without gaps.
fn windows(count: u32) -> impl Iterator<Item = Window> {
    (0..count).step_by(ROWS_PER_STEP).map(|done| Window {
        beyond: Some(done),
        is_backwards: false,
        limit: ROWS_PER_STEP,
    })
}

fn result_event(
    StoredResult {
        summary,
        is_unreachable,
        has_facts,
        ..
    }: StoredResult,
    detail: Detail,
) -> TaskResult {
    TaskResult {
        task: summary.task_number,
        host: summary.host,
        status: summary.status,
        changed: summary.changed,
        unreachable: is_unreachable,
        delegated_to: summary.delegated_to,
        started_at: summary.started_at,
        at: summary.ended_at,
        message: summary.message,
        item_count: Some(summary.item_count as u32),
        facts: has_facts,
        payload: detail.payload,
        items: detail.items,
        retries: detail.retries,
        diff: detail.diff,
        cut: detail.cut,
    }
}
