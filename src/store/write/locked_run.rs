//! Lets a sender that does not number its events read a run and add to it, in one transaction. The events go the way
//! of a callback's.

use uuid::Uuid;

use super::batch::Batch;
use super::live::{LiveBatch, Outcomes, continue_run, mark_incomplete, receive_one};
use super::run_lock;
use crate::db::Access;
use crate::model::access::{Submitter, Visibility};
use crate::model::event::RunEnd;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::model::status::Ending;
use crate::store::error::{Error, Result};
use crate::store::rows::columns::is_running;
use crate::store::rows::identity::Identity;
use crate::store::rows::run::StoredRun;
use crate::store::{Reader, Store};

/// A run to which nobody else can add until the work on it is done.
pub struct LockedRun<'a> {
    /// It sees what has been added so far.
    pub reader: Reader<'a>,
    stored: StoredRun,
    now: i64,
    outcomes: Outcomes,
}

impl Store {
    /// Stores the first batch of a new run, and gives the run's id.
    pub fn start_run(&self, submitter: Submitter, batch: Batch) -> Result<RunId> {
        let uuid = Uuid::new_v4();
        let live = LiveBatch { uuid, submitter, batch };
        self.write(&[run_lock(uuid)], |db| {
            let now = db.now()?;
            let mut outcomes = Outcomes::default();
            receive_one(db, &live, now, &mut outcomes)?;
            self.follow_up(db, outcomes, now)?;
            let run = StoredRun::find(db, RunRef::Uuid(uuid), &Visibility::Everything)?;
            Ok(run.row.visible_id())
        })
    }

    /// Does `work` on a visible run, and commits what it added unless it fails.
    pub fn with_locked_run<T, E: From<Error>>(
        &self,
        visibility: &Visibility,
        id: RunId,
        work: impl FnOnce(&mut LockedRun) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut run = self.lock_run(visibility, id)?;
        let outcome = work(&mut run)?;
        self.follow_up(&mut *run.reader.db, run.outcomes, run.now)?;
        run.reader.db.commit().map_err(Error::from)?;
        Ok(outcome)
    }

    fn lock_run(&self, visibility: &Visibility, id: RunId) -> Result<LockedRun<'_>> {
        let mut db = self.database.begin(Access::Write)?;
        let uuid = StoredRun::find(&mut *db, RunRef::Id(id), visibility)?.row.uuid;
        db.lock(&[run_lock(uuid)])?;
        Ok(LockedRun {
            // The run is read again because it may have changed before the lock was taken.
            stored: StoredRun::find(&mut *db, RunRef::Id(id), visibility)?,
            now: db.now()?,
            reader: Reader::new(db, visibility.clone()),
            outcomes: Outcomes::default(),
        })
    }
}

impl LockedRun<'_> {
    pub fn stored(&self) -> &StoredRun {
        &self.stored
    }

    /// How long ago its sender was last heard from.
    pub fn silence_ms(&self) -> i64 {
        self.now - self.stored.row.heard_at
    }

    /// An imported run takes no further events.
    pub fn is_imported(&mut self) -> Result<bool> {
        let identity = Identity::by_uuid(&mut *self.reader.db, self.stored.row.uuid)?;
        Ok(identity.is_some_and(|identity| identity.fingerprint.is_some()))
    }

    /// Events that were on their way when the run was aborted are still taken, if this event follows them again.
    pub fn abortion(&self) -> Option<RunEnd> {
        let row = &self.stored.row;
        (row.ending == Some(Ending::Aborted)).then(|| RunEnd {
            ending: Ending::Aborted,
            at: row.ended_at,
            error: row.error.clone(),
        })
    }

    /// Adds events that are numbered on from the run's last.
    pub fn append(&mut self, batch: &Batch) -> Result<()> {
        let mut before = self.stored.clone();
        before.row.ending.take_if(|ending| *ending == Ending::Aborted);
        continue_run(&mut *self.reader.db, before, batch, self.now, &mut self.outcomes)?;
        self.read_again()
    }

    /// Treats a run in progress as one that has fallen silent.
    pub fn mark_incomplete(&mut self) -> Result<()> {
        let condition = format!("{} AND run_key = ?1", is_running("status"));
        mark_incomplete(&mut *self.reader.db, &condition, self.stored.key.0, &mut self.outcomes)?;
        self.read_again()
    }

    fn read_again(&mut self) -> Result<()> {
        self.stored = StoredRun::by_key(&mut *self.reader.db, self.stored.key)?;
        Ok(())
    }
}
