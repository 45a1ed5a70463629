//! A run's own row: read whole, changed in memory under the run's lock, and written back whole.

use uuid::Uuid;

use super::Result;
use super::columns::{AsJson, COUNTS, count_values, take_counts, take_json};
use crate::db::{self, Driver, Row, Value, marks, values};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::recap::{Counts, Difference};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{Ending, RecapCheck, RunStatus, Source, TimeSource};
use crate::model::time::{Time, duration_ms};

/// The key of a row that is not in the database yet. No stored row has it, so such a run has no parts.
const UNSAVED: i64 = 0;

pub const COLUMNS: &str = "r.run_key, r.id, r.uuid, r.status, r.source, r.time_source, r.started_at, r.ended_at, \
    r.last_at, r.heard_at, r.acked_seq, r.stand_in, r.ending, r.error, r.recap_check, r.recap_differences, r.facts, \
    r.n_ok, r.n_changed, r.n_skipped, r.n_failed, r.n_unreachable, r.n_ignored, r.n_rescued, r.play_count, \
    r.task_count, r.host_count, r.notice_count, r.record_count, r.file_count, r.detail_count, r.message_count, \
    r.loose_blocks";

#[derive(Clone)]
pub struct RunRow {
    pub key: i64,
    pub id: Option<RunId>,
    pub uuid: Uuid,
    pub status: RunStatus,
    pub source: Source,
    pub time_source: TimeSource,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub last_at: Time,
    pub heard_at: i64,
    pub acked_seq: u32,
    pub stand_in: bool,
    pub ending: Option<Ending>,
    pub error: Option<String>,
    pub recap_check: RecapCheck,
    pub recap_differences: Vec<Difference>,
    pub metadata: RunMetadata,
    pub counts: Counts,
    pub parts: Parts,
    pub loose_blocks: u32,
}

/// How many the run has of each, which is also the last number given.
#[derive(Clone, Default)]
pub struct Parts {
    pub plays: u32,
    pub tasks: u32,
    pub hosts: u32,
    pub notices: u32,
    pub records: u32,
    pub files: u32,
    pub details: u32,
    pub messages: u32,
}

impl RunRow {
    /// `status` holds until the events show an ending.
    pub fn new(uuid: Uuid, status: RunStatus, now: i64) -> Self {
        Self {
            key: UNSAVED,
            id: None,
            uuid,
            status,
            source: Source::Callback,
            time_source: TimeSource::Import,
            started_at: Time::from_millis(now),
            ended_at: None,
            last_at: Time::from_millis(now),
            heard_at: now,
            acked_seq: 0,
            stand_in: false,
            ending: None,
            error: None,
            recap_check: RecapCheck::Absent,
            recap_differences: Vec::new(),
            metadata: RunMetadata::default(),
            counts: Counts::default(),
            parts: Parts::default(),
            loose_blocks: 0,
        }
    }

    pub fn by_id(db: &mut dyn Driver, id: RunId) -> Result<Option<Self>> {
        let row = db.row(&format!("SELECT {COLUMNS} FROM runs r WHERE r.id = ?1"), &values![id])?;
        Ok(row.map(Self::take).transpose()?)
    }

    pub fn take(mut row: Row) -> db::Result<Self> {
        Ok(Self {
            key: row.take()?,
            id: row.take()?,
            uuid: row.take()?,
            status: row.take()?,
            source: row.take()?,
            time_source: row.take()?,
            started_at: row.take()?,
            ended_at: row.take()?,
            last_at: row.take()?,
            heard_at: row.take()?,
            acked_seq: row.take()?,
            stand_in: row.take()?,
            ending: row.take()?,
            error: row.take()?,
            recap_check: row.take()?,
            recap_differences: take_json(&mut row)?,
            metadata: take_json(&mut row)?,
            counts: take_counts(&mut row)?,
            parts: Parts {
                plays: row.take()?,
                tasks: row.take()?,
                hosts: row.take()?,
                notices: row.take()?,
                records: row.take()?,
                files: row.take()?,
                details: row.take()?,
                messages: row.take()?,
            },
            loose_blocks: row.take()?,
        })
    }

    pub fn is_saved(&self) -> bool {
        self.key != UNSAVED
    }

    pub fn has_recap(&self) -> bool {
        self.recap_check != RecapCheck::Absent
    }

    /// The id of a run that is not hidden.
    pub fn public_id(&self) -> RunId {
        self.id.expect("queries leave hidden runs out")
    }

    fn columns(&self) -> Vec<(&'static str, Value)> {
        let Self { metadata, parts, .. } = self;
        let mut columns = vec![
            ("id", self.id.into()),
            ("uuid", self.uuid.into()),
            ("status", self.status.into()),
            ("source", self.source.into()),
            ("time_source", self.time_source.into()),
            ("started_at", self.started_at.into()),
            ("ended_at", self.ended_at.into()),
            ("last_at", self.last_at.into()),
            ("heard_at", self.heard_at.into()),
            ("acked_seq", self.acked_seq.into()),
            ("stand_in", self.stand_in.into()),
            ("ending", self.ending.into()),
            ("error", self.error.as_deref().into()),
            ("recap_check", self.recap_check.into()),
            ("recap_differences", AsJson(&self.recap_differences).into()),
            ("facts", AsJson(metadata).into()),
            ("play_count", parts.plays.into()),
            ("task_count", parts.tasks.into()),
            ("host_count", parts.hosts.into()),
            ("notice_count", parts.notices.into()),
            ("record_count", parts.records.into()),
            ("file_count", parts.files.into()),
            ("detail_count", parts.details.into()),
            ("loose_blocks", self.loose_blocks.into()),
            ("message_count", parts.messages.into()),
            ("name", metadata.name.as_deref().into()),
            ("series", metadata.series().into()),
            ("playbook", metadata.playbook.as_deref().into()),
            ("inventory", metadata.inventory.as_deref().into()),
            ("user_name", metadata.user.as_deref().into()),
            ("controller", metadata.controller.as_deref().into()),
            ("check_mode", metadata.check_mode.into()),
            ("git_commit", metadata.git_commit.as_deref().into()),
        ];
        columns.extend(COUNTS.into_iter().zip(count_values(self.counts)));
        columns
    }

    pub fn save(&mut self, db: &mut dyn Driver) -> Result<()> {
        let (names, mut values): (Vec<_>, Vec<_>) = self.columns().into_iter().unzip();
        let (list, marks) = (names.join(", "), marks(0..values.len()));
        if self.is_saved() {
            values.push(self.key.into());
            db.execute(
                &format!("UPDATE runs SET ({list}) = ({marks}) WHERE run_key = ?{}", values.len()),
                &values,
            )?;
        } else {
            self.key = db.value(
                &format!("INSERT INTO runs ({list}) VALUES ({marks}) RETURNING run_key"),
                &values,
            )?;
        }
        Ok(())
    }

    /// Brings the table that the `label` filter reads in line with the facts.
    pub fn save_labels(&self, db: &mut dyn Driver) -> Result<()> {
        db.execute("DELETE FROM run_labels WHERE run_key = ?1", &values![self.key])?;
        let rows: Vec<_> = self
            .metadata
            .labels
            .iter()
            .flat_map(|label| values![self.key, &**label])
            .collect();
        Ok(db.insert_all("run_labels", "run_key, label", &rows)?)
    }

    pub fn into_run(self) -> Run {
        Run {
            id: self.public_id(),
            uuid: self.uuid,
            status: self.status,
            series: self.metadata.series(),
            metadata: self.metadata,
            source: self.source,
            started_at: self.started_at,
            time_source: self.time_source,
            ended_at: self.ended_at,
            duration_ms: duration_ms(Some(self.started_at), self.ended_at),
            counts: self.counts,
            play_count: self.parts.plays.into(),
            task_count: self.parts.tasks.into(),
            host_count: self.parts.hosts.into(),
            notice_count: self.parts.notices.into(),
            record_count: self.parts.records.into(),
            file_count: self.parts.files.into(),
            recap_check: self.recap_check,
            recap_differences: self.recap_differences,
            error: self.error,
        }
    }
}

/// Rows of [`COLUMNS`], of runs that are not hidden.
pub fn into_runs(rows: Vec<Row>) -> Result<Vec<Run>> {
    rows.into_iter().map(|row| Ok(RunRow::take(row)?.into_run())).collect()
}
