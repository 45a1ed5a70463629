//! The rows of a run's parts. Their tables all begin with `run_key`, which the structs leave out: a query asks for one
//! run's parts, and a new run has no key until it is saved.

use uuid::Uuid;

use super::columns::{KindId, RunKey};
use super::shared::FileDigest;
use crate::db::{Driver, FromRow, ReadField, Result, Row, Table, ToRow, Value, stored_row, values};
use crate::model::access::Team;
use crate::model::event::{Json, Mention, Record};
use crate::model::recap::{CountedResult, Counts, HostTotals, Recap, Tally};
use crate::model::status::{MentionKind, Status};
use crate::model::time::Time;

/// A row that belongs to one run.
pub trait RunPart: ToRow {
    const TABLE: &str;
    /// See [`Table::FIXED_COLUMNS`].
    const FIXED_COLUMNS: &[&str] = &[];
}

stored_row! {
    pub struct LabelRow {
        pub label: String,
    }
}

impl RunPart for LabelRow {
    const TABLE: &str = "run_labels";
}

stored_row! {
    pub struct PlayRow {
        pub number: u32,
        pub name: Option<String>,
        pub uuid: Option<Uuid>,
        pub host_pattern: Option<String>,
        pub batch: Option<u32>,
        pub started_at: Option<Time>,
    }
}

impl RunPart for PlayRow {
    const TABLE: &str = "plays";
}

stored_row! {
    pub struct TaskRow {
        pub number: u32,
        pub play as "play_no": u32,
        pub kind_id: KindId,
        pub uuid: Option<Uuid>,
        pub repeat_of: Option<u32>,
        pub check_mode: Option<bool>,
        pub started_at: Option<Time>,
        pub ended_at: Option<Time>,
        /// The numbers of its results lie in this range, so that results need no index by task.
        pub first_result: Option<u32>,
        pub last_result: Option<u32>,
        /// How many of its results took more than one attempt.
        pub retried_count as "n_retried": u32,
        pub counts: Counts,
    }
}

impl RunPart for TaskRow {
    const TABLE: &str = "tasks";
    const FIXED_COLUMNS: &[&str] = &["kind_id", "repeat_of"];
}

stored_row! {
    pub struct HostRow {
        pub number: u32,
        pub name: String,
        /// These two are copied from the run, so that a host's history is one range of an index.
        pub run_ordered_at as "started_at": Time,
        pub team: Option<Team>,
        pub status: Status,
        pub counts: Counts,
        pub ignored_changed: i64,
        pub ignored_unreachable: i64,
        pub recap: Option<Recap>,
        pub carried: Option<Recap>,
    }
}

impl RunPart for HostRow {
    const TABLE: &str = "run_hosts";
    const FIXED_COLUMNS: &[&str] = &["name", "started_at", "team"];
}

impl HostRow {
    /// The condition that the host `h` took part in its run. A recap also lists the hosts that only an earlier playbook of
    /// the same command ran on.
    pub const TOOK_PART: &str = "(h.carried IS NULL \
        OR h.n_ok + h.n_changed + h.n_skipped + h.n_failed + h.n_unreachable + h.n_ignored + h.n_rescued > 0)";

    pub fn totals(&self) -> HostTotals {
        HostTotals {
            tally: Tally {
                counts: self.counts,
                ignored_changed: self.ignored_changed,
                ignored_unreachable: self.ignored_unreachable,
            },
            recap: self.recap,
            carried: self.carried,
        }
    }
}

stored_row! {
    pub struct ResultRow {
        pub number: u32,
        pub task as "task_no": u32,
        pub host as "host_no": u32,
        pub status: Status,
        pub changed: Option<bool>,
        pub is_unreachable as "unreachable": bool,
        pub has_facts as "facts": bool,
        pub item_count: u32,
        pub retry_count: u32,
        /// These count from the run's start, which takes half the bytes of a time.
        pub start_ms: Option<i64>,
        pub end_ms: Option<i64>,
        pub message as "message_no": Option<u32>,
        /// The result's own number, less the number of its text in the search index.
        pub text_distance as "text_back": u32,
        pub detail as "detail_no": Option<u32>,
        pub has_diff: bool,
        pub delegated_to: Option<String>,
    }
}

impl RunPart for ResultRow {
    const TABLE: &str = "results";
}

impl ResultRow {
    pub fn counted(&self) -> CountedResult {
        CountedResult {
            status: self.status,
            changed: self.changed == Some(true),
            unreachable: self.is_unreachable,
        }
    }

    pub fn text_number(&self) -> u32 {
        self.number - self.text_distance
    }
}

stored_row! {
    pub struct MessageRow {
        pub number: u32,
        pub text: String,
    }
}

impl RunPart for MessageRow {
    const TABLE: &str = "messages";
}

stored_row! {
    pub struct BlockRow {
        /// A run's details are numbered straight through its blocks, so merging blocks changes no result.
        pub first_detail as "number": u32,
        pub data: Vec<u8>,
    }
}

impl RunPart for BlockRow {
    const TABLE: &str = "blocks";
}

stored_row! {
    pub struct NoticeRow {
        pub number: u32,
        pub level: String,
        pub at: Option<Time>,
        pub text: String,
        pub task as "task_no": Option<u32>,
    }
}

impl RunPart for NoticeRow {
    const TABLE: &str = "notices";
}

stored_row! {
    pub struct RecordRow {
        pub number: u32,
        pub key as "name": String,
        pub host: Option<String>,
        pub value: Option<Json>,
        pub value_type: Option<String>,
    }
}

impl RecordRow {
    pub fn new(number: u32, record: Record) -> Self {
        Self {
            number,
            key: record.key,
            host: record.host,
            value: record.value,
            value_type: record.value_type,
        }
    }

    /// The number of the run's latest record that has the same key and host.
    pub fn number_of(db: &mut dyn Driver, run_key: RunKey, record: &Record) -> Result<Option<u32>> {
        let sql = "SELECT max(number) FROM records WHERE run_key = ?1 AND name = ?2 AND coalesce(host, '') = ?3";
        let host = record.host.as_deref().unwrap_or_default();
        db.fetch_value(sql, &values![run_key, record.key.as_str(), host])
    }
}

impl RunPart for RecordRow {
    const TABLE: &str = "records";
}

stored_row! {
    pub struct MentionRow {
        number: u32,
        kind: MentionKind,
        name: String,
        first_run: Option<Uuid>,
        recap: Option<Recap>,
        carried: Option<Recap>,
    }
}

impl RunPart for MentionRow {
    const TABLE: &str = "mentions";
}

impl From<Mention> for MentionRow {
    fn from(mention: Mention) -> Self {
        Self {
            number: mention.number,
            kind: mention.kind,
            name: mention.name,
            first_run: mention.first_run,
            recap: mention.recap,
            carried: mention.carried,
        }
    }
}

impl From<MentionRow> for Mention {
    fn from(row: MentionRow) -> Self {
        Self {
            first_run: row.first_run,
            recap: row.recap,
            carried: row.carried,
            ..Self::new(row.number, row.kind, row.name)
        }
    }
}

stored_row! {
    pub struct RunFileRow {
        pub number: u32,
        pub path: String,
        pub digest: FileDigest,
    }
}

impl RunPart for RunFileRow {
    const TABLE: &str = "run_files";
}

pub fn insert_parts<T: RunPart>(db: &mut dyn Driver, run_key: RunKey, rows: impl IntoIterator<Item = T>) -> Result<()> {
    db.insert(rows.into_iter().map(|row| WithRunKey { run_key, row }))
}

/// Inserts numbered parts, and overwrites those that the run already has.
pub fn upsert_parts<T: RunPart>(db: &mut dyn Driver, run_key: RunKey, rows: impl IntoIterator<Item = T>) -> Result<()> {
    db.upsert(
        &["run_key", "number"],
        rows.into_iter().map(|row| WithRunKey { run_key, row }),
    )
}

/// A part's whole row. It is written by hand because `stored_row!` takes no type parameters.
pub(super) struct WithRunKey<T> {
    run_key: RunKey,
    row: T,
}

impl<T: RunPart> FromRow for WithRunKey<T> {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            run_key: RunKey::read_field(row, "run_key")?,
            row: T::from_row(row)?,
        })
    }

    fn column_names() -> Vec<&'static str> {
        let mut names = vec!["run_key"];
        names.extend(T::column_names());
        names
    }
}

impl<T: RunPart> ToRow for WithRunKey<T> {
    fn write_values(self, values: &mut Vec<Value>) {
        values.push(self.run_key.into());
        self.row.write_values(values);
    }
}

impl<T: RunPart> Table for WithRunKey<T> {
    const NAME: &str = T::TABLE;
    const FIXED_COLUMNS: &[&str] = T::FIXED_COLUMNS;
}
