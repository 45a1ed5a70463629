//! The row of `runs`. A writer reads it whole, changes it in memory under the run's lock, and writes it back whole.

use uuid::Uuid;

use super::columns::RunKey;
use crate::db::{self, Driver, FromRow, Table, row, stored_row, values};
use crate::model::access::{Team, Visibility};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::recap::{Counts, Difference};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{Ending, RecapCheck, RunStatus, Source, TimeSource};
use crate::model::time::{Time, duration_ms};
use crate::store::conditions::Conditions;
use crate::store::error::{Error, Result};

/// History is ordered by time and not by id, because imported runs get late ids.
pub const NEWEST_FIRST: &str = "ORDER BY r.ordered_at DESC, r.id DESC";

/// A clock that is ahead by less than this is not worth a remark.
const MIN_REPORTED_CLOCK_ERROR_MS: i64 = 60_000;

stored_row! {
    /// The bulky column `arguments` is left out. It is written once, and read only for a single run.
    #[derive(Clone, PartialEq)]
    pub struct RunRow {
        /// A run without an id is hidden: an import is still building it, or it was deleted or replaced.
        pub id: Option<RunId>,
        pub uuid: Uuid,
        pub team: Option<Team>,
        pub submitted_by: Option<String>,
        pub status: RunStatus,
        pub source: Source,
        pub time_source: TimeSource,
        pub started_at: Time,
        pub received_at: Time,
        pub ended_at: Option<Time>,
        /// The latest time in any of its events.
        pub last_at: Time,
        /// When its sender was last heard from, by the database's clock.
        pub heard_at: i64,
        /// The `seq` of its last stored event.
        pub acked_seq: u32,
        /// Whether it was read from a log that names a recorded run. That run's own events replace it when they arrive.
        pub is_stand_in as "stand_in": bool,
        pub ending: Option<Ending>,
        pub error: Option<String>,
        pub recap_check: RecapCheck,
        pub recap_differences: Vec<Difference>,
        pub metadata as "facts": RunMetadata,
        pub counts: Counts,
        pub parts: PartCounts,
        /// How many of its last blocks have not yet been considered for merging.
        pub unmerged_blocks as "loose_blocks": u32,
    }
}

stored_row! {
    /// How many parts of each kind a run has. Parts are numbered from 1, so each count is also the last number given.
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct PartCounts {
        pub plays as "play_count": u32,
        pub tasks as "task_count": u32,
        pub hosts as "host_count": u32,
        pub notices as "notice_count": u32,
        pub records as "record_count": u32,
        pub files as "file_count": u32,
        pub details as "detail_count": u32,
        pub messages as "message_count": u32,
        pub changes as "change_count": u32,
        pub selections as "selection_count": u32,
    }
}

stored_row! {
    /// A run as it is written: with copies of some of its metadata, in columns that filters and views can use.
    pub(super) struct RunWithFilterColumns {
        run: RunRow,
        name: Option<String>,
        ordered_at: Time,
        series: Option<String>,
        series_id: Option<String>,
        series_qualifier: Option<String>,
        environment: Option<String>,
        actor: Option<String>,
        ci_url: Option<String>,
        origin: Option<String>,
        playbook: Option<String>,
        inventory: Option<String>,
        user_name: Option<String>,
        controller: Option<String>,
        check_mode: Option<bool>,
        git_commit: Option<String>,
        git_branch: Option<String>,
        change_url: Option<String>,
        inventory_id: Option<String>,
        has_host_limit: bool,
        can_be_completed: bool,
    }
}

impl Table for RunWithFilterColumns {
    const NAME: &str = "runs";
}

stored_row! {
    /// What a batch of a running run usually changes.
    struct RunProgress {
        last_at: Time,
        heard_at: i64,
        acked_seq: u32,
        counts: Counts,
        parts: PartCounts,
        unmerged_blocks as "loose_blocks": u32,
    }
}

impl Table for RunProgress {
    const NAME: &str = "runs";
}

impl From<&RunRow> for RunWithFilterColumns {
    fn from(run: &RunRow) -> Self {
        let metadata = &run.metadata;
        Self {
            run: run.clone(),
            name: metadata.name.clone(),
            ordered_at: run.ordered_at(),
            series: metadata.series(),
            series_id: run.series_id(),
            series_qualifier: metadata.series_qualifier(run.team.as_ref()),
            environment: metadata.environment.clone(),
            actor: run.actor(),
            ci_url: metadata.ci_url.clone(),
            origin: metadata.origin.clone(),
            playbook: metadata.playbook.clone(),
            inventory: metadata.inventory.clone(),
            user_name: metadata.user.clone(),
            controller: metadata.controller.clone(),
            check_mode: metadata.check_mode,
            git_commit: metadata.git_commit.clone(),
            git_branch: metadata.git_branch.clone(),
            change_url: metadata.change_url.clone(),
            inventory_id: run.inventory_id(),
            has_host_limit: metadata.host_limit.is_some(),
            can_be_completed: run.can_be_completed(),
        }
    }
}

impl RunRow {
    /// A run with no events yet. It keeps `status` until its events show how it ended.
    pub fn new(uuid: Uuid, status: RunStatus, now: i64) -> Self {
        Self {
            id: None,
            uuid,
            team: None,
            submitted_by: None,
            status,
            source: Source::Callback,
            time_source: TimeSource::Import,
            started_at: Time::from_millis(now),
            received_at: Time::from_millis(now),
            ended_at: None,
            last_at: Time::from_millis(now),
            heard_at: now,
            acked_seq: 0,
            is_stand_in: false,
            ending: None,
            error: None,
            recap_check: RecapCheck::Absent,
            recap_differences: Vec::new(),
            metadata: RunMetadata::default(),
            counts: Counts::default(),
            parts: PartCounts::default(),
            unmerged_blocks: 0,
        }
    }

    /// A run cannot have started after it was first heard of, so a later start comes from a wrong clock.
    pub fn ordered_at(&self) -> Time {
        self.started_at.min(self.received_at)
    }

    pub fn series_id(&self) -> Option<String> {
        self.metadata.series_id(self.team.as_ref())
    }

    /// The identity of its inventory, if it recorded the hosts that its plays select.
    pub fn inventory_id(&self) -> Option<String> {
        (self.parts.selections > 0).then(|| self.metadata.inventory_id(self.team.as_ref()))
    }

    /// Whether a host that got to its end has had the whole playbook applied, as far as the source shows.
    pub fn can_be_completed(&self) -> bool {
        !self.metadata.is_dry_run() && !self.metadata.is_narrowed()
    }

    /// A log without its command line may be of a run with `--tags` or `--check`.
    pub fn are_options_known(&self) -> bool {
        self.source == Source::Callback || self.metadata.step.is_some()
    }

    fn clock_ahead_ms(&self) -> Option<i64> {
        let difference = self.started_at.millis() - self.received_at.millis();
        (difference >= MIN_REPORTED_CLOCK_ERROR_MS).then_some(difference)
    }

    fn actor(&self) -> Option<String> {
        self.metadata.actor.clone().or_else(|| self.metadata.user.clone())
    }

    pub fn has_recap(&self) -> bool {
        self.recap_check != RecapCheck::Absent
    }

    /// The count of hosts does not tell, because a recap also has those of the command's earlier playbooks.
    fn ran_on_no_host(&self) -> bool {
        let hides_no_results = matches!(self.recap_check, RecapCheck::Matches | RecapCheck::Absent);
        self.status == RunStatus::Succeeded && self.parts.tasks == 0 && hides_no_results
    }

    pub fn result_count(&self) -> u32 {
        self.counts.total() as u32
    }

    /// The id of a run that is known not to be hidden.
    pub fn visible_id(&self) -> RunId {
        self.id.expect("queries leave hidden runs out")
    }

    pub fn insert(&self, db: &mut dyn Driver) -> Result<RunKey> {
        Ok(db.insert_returning("run_key", RunWithFilterColumns::from(self))?)
    }

    pub fn update(&self, db: &mut dyn Driver, key: RunKey) -> db::Result<()> {
        db.update("run_key", key, RunWithFilterColumns::from(self))
    }

    /// As [`Self::update`], but if only its progress differs from the stored row, the many indexed columns are not set.
    pub fn update_from(&self, db: &mut dyn Driver, key: RunKey, stored: &Self) -> db::Result<()> {
        let progress = RunProgress {
            last_at: self.last_at,
            heard_at: self.heard_at,
            acked_seq: self.acked_seq,
            counts: self.counts,
            parts: self.parts,
            unmerged_blocks: self.unmerged_blocks,
        };
        let with_progress = Self {
            last_at: progress.last_at,
            heard_at: progress.heard_at,
            acked_seq: progress.acked_seq,
            counts: progress.counts,
            parts: progress.parts,
            unmerged_blocks: progress.unmerged_blocks,
            ..stored.clone()
        };
        // A run's first selection gives it an `inventory_id`.
        if with_progress == *self && self.parts.selections == stored.parts.selections {
            return db.update("run_key", key, progress);
        }
        self.update(db, key)
    }

    /// The API's object for a run that is not hidden. `Reader::add_no_host_warning` completes it.
    pub fn into_run(mut self) -> Run {
        self.metadata.actor = self.actor();
        Run {
            id: self.visible_id(),
            uuid: self.uuid,
            status: self.status,
            series: self.metadata.series(),
            series_id: self.series_id(),
            ran_on_no_host: self.ran_on_no_host(),
            no_host_warning: None,
            received_at: self.received_at,
            ordered_at: self.ordered_at(),
            clock_ahead_ms: self.clock_ahead_ms(),
            team: self.team,
            submitted_by: self.submitted_by,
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

row! {
    /// A run that is in the database, and so has a key.
    #[derive(Clone)]
    pub struct StoredRun {
        pub key as "run_key": RunKey,
        pub row: RunRow,
    }
}

impl StoredRun {
    pub fn by_id(db: &mut dyn Driver, id: RunId) -> Result<Option<Self>> {
        let sql = format!("SELECT {} FROM runs r WHERE r.id = ?1", Self::select_list("r"));
        Ok(db.fetch_first(&sql, &values![id])?)
    }

    pub fn by_key(db: &mut dyn Driver, key: RunKey) -> db::Result<Self> {
        let sql = format!("SELECT {} FROM runs r WHERE r.run_key = ?1", Self::select_list("r"));
        let run = db.fetch_first(&sql, &values![key])?;
        run.ok_or_else(|| db::Error::damaged("a part of no run"))
    }

    /// Finds the run that a user named, or says whether it was deleted or never existed. For a user who may not see a
    /// run, it never existed.
    pub fn find(db: &mut dyn Driver, run: RunRef, visibility: &Visibility) -> Result<Self> {
        let id = resolve(db, run, visibility)?.ok_or(Error::NoSuchRun(run))?;
        Self::by_id(db, id)?.ok_or(Error::Deleted(run))
    }
}

/// The id of a visible run or tombstone.
fn resolve(db: &mut dyn Driver, run: RunRef, visibility: &Visibility) -> Result<Option<RunId>> {
    let mut conditions = Conditions::default();
    conditions.require_visible("r.team", visibility);
    let (table, order) = match run {
        RunRef::Id(id) => {
            conditions.compare("r.id", "=", id);
            ("identities", "")
        }
        RunRef::Uuid(uuid) => {
            conditions.compare("r.uuid", "=", uuid);
            ("identities", "")
        }
        RunRef::Last => {
            conditions.add("r.id IS NOT NULL");
            ("runs", NEWEST_FIRST)
        }
    };
    let sql = format!(
        "SELECT r.id FROM {table} r WHERE {} {order} LIMIT 1",
        conditions.clause()
    );
    Ok(db.fetch_value(&sql, &conditions.parameters)?)
}
