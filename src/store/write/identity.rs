//! Decides whether an arriving run is one that is already stored. "Importing again" in `docs/importing.md` has the rules.

use std::collections::HashSet;

use uuid::Uuid;

use super::lock_id;
use crate::db::{Driver, Lock, Value, values};
use crate::model::event::RunStart;
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::id::RunId;
use crate::store::Store;
use crate::store::error::{Error, Result};
use crate::store::rows::identity::Identity;

/// Identities are read only this many at a time, because a fingerprint can take 128 KB.
const IDENTITIES_PER_QUERY: usize = 100;

/// What an arriving run says about which run it is.
#[derive(Default)]
pub struct Claim {
    pub uuid: Option<Uuid>,
    pub fingerprint: Option<Fingerprint>,
    /// Whether this is only the printed output of the recorded run that has `uuid`.
    pub is_stand_in: bool,
    /// The last `seq` of the original events that it stands for.
    pub covers: u32,
}

/// The stored runs that earlier runs of the same input turned out to be. If an input has the same text twice, those are
/// two runs, so none of these can be matched again.
#[derive(Default)]
pub(super) struct MatchedRuns {
    ids: HashSet<RunId>,
    /// Every run from this id on was stored after the input began to be read.
    first_created: Option<RunId>,
}

impl MatchedRuns {
    pub fn add_existing(&mut self, id: RunId) {
        self.ids.insert(id);
    }

    pub fn add_created(&mut self, id: RunId) {
        self.ids.insert(id);
        self.first_created.get_or_insert(id);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Tombstones {
    Include,
    Skip,
}

impl Claim {
    pub fn of(start: &RunStart, last_seq: u32) -> Self {
        Self {
            uuid: start.uuid,
            fingerprint: start.fingerprint.clone(),
            is_stand_in: start.stand_in,
            covers: start.covers.unwrap_or(last_seq),
        }
    }

    /// The locks to hold from the lookup to the commit, so that a log which arrives twice at once becomes one run.
    pub(super) fn lookup_locks(&self) -> Vec<Lock> {
        let Some(fingerprint) = &self.fingerprint else {
            return Vec::new();
        };
        let mut locks = vec![Lock::Lookup(lock_id(&fingerprint.place_key))];
        if let Some(time_key) = &fingerprint.time_key {
            locks.push(Lock::Lookup(lock_id(time_key)));
        }
        locks
    }

    /// Finds the stored run or tombstone that this run is: by its uuid, or else by its text.
    pub(super) fn find(&self, db: &mut dyn Driver, matched: &MatchedRuns) -> Result<Option<Identity>> {
        if let Some(uuid) = self.uuid
            && let Some(identity) = Identity::by_uuid(db, uuid)?
        {
            return Ok(Some(identity));
        }
        let Some(fingerprint) = &self.fingerprint else {
            return Ok(None);
        };
        // A stand-in is matched only by its uuid.
        if self.is_stand_in {
            return Ok(None);
        }

        if let Some(time_key) = fingerprint.time_key {
            return find_dated(db, fingerprint, time_key);
        }
        if !fingerprint.is_anonymous() {
            return first_with_same_beginning(db, "place_key = ?1", fingerprint.place_key, fingerprint);
        }
        // A run with a uuid comes from another database, and the same text alone is no reason to merge two stored runs.
        if self.uuid.is_some() {
            return Ok(None);
        }
        find_anonymous(db, fingerprint, matched)
    }

    /// Finds a stored run with the same undated text. Only the user knows whether the two are one run.
    pub(super) fn find_run_with_same_text(&self, db: &mut dyn Driver, matched: &MatchedRuns) -> Result<Option<RunId>> {
        match &self.fingerprint {
            Some(fingerprint) if fingerprint.time_key.is_none() && self.uuid.is_none() => {
                first_with_same_text(db, fingerprint, matched, Tombstones::Skip)
            }
            _ => Ok(None),
        }
    }
}

/// Finds a run whose text has timestamps.
fn find_dated(db: &mut dyn Driver, fingerprint: &Fingerprint, time_key: LookupKey) -> Result<Option<Identity>> {
    if let Some(identity) = first_with_same_beginning(db, "time_key = ?1", time_key, fingerprint)? {
        return Ok(Some(identity));
    }
    // A run that was imported before it had printed its first timestamp is known only by its place.
    first_with_same_beginning(
        db,
        "place_key = ?1 AND time_key IS NULL",
        fingerprint.place_key,
        fingerprint,
    )
}

/// Finds a run that has neither timestamps nor a known origin: one with the very same text, or else one with a longer
/// or shorter version of it.
fn find_anonymous(db: &mut dyn Driver, fingerprint: &Fingerprint, matched: &MatchedRuns) -> Result<Option<Identity>> {
    if let Some(id) = first_with_same_text(db, fingerprint, matched, Tombstones::Include)? {
        return first_with_same_beginning(db, "id = ?1", id, fingerprint);
    }
    let search = IdentitySearch {
        condition: "place_key = ?1",
        value: fingerprint.place_key.into(),
        before: matched.first_created,
    };
    search.first(db, |identity| {
        !matched.ids.contains(&identity.id) && has_same_beginning(identity, fingerprint)
    })
}

/// Whether one of the two texts is the beginning of the other.
fn has_same_beginning(identity: &Identity, fingerprint: &Fingerprint) -> bool {
    identity
        .fingerprint
        .as_ref()
        .is_some_and(|stored| stored.agrees_with(fingerprint))
}

/// The oldest identity that meets `condition`, in which `?1` is `value`, and whose text begins as the fingerprint's.
fn first_with_same_beginning(
    db: &mut dyn Driver,
    condition: &'static str,
    value: impl Into<Value>,
    fingerprint: &Fingerprint,
) -> Result<Option<Identity>> {
    let search = IdentitySearch {
        condition,
        value: value.into(),
        before: None,
    };
    search.first(db, |identity| has_same_beginning(identity, fingerprint))
}

/// The oldest run with exactly the fingerprint's text that has not been matched yet.
fn first_with_same_text(
    db: &mut dyn Driver,
    fingerprint: &Fingerprint,
    matched: &MatchedRuns,
    tombstones: Tombstones,
) -> Result<Option<RunId>> {
    let sql = "SELECT id FROM identities WHERE digest = ?1 AND line_count = ?2 AND line_count > 0 \
               AND deleted IN (0, ?3) ORDER BY id";
    let may_be_deleted = tombstones == Tombstones::Include;
    let parameters = values![fingerprint.digest as i64, fingerprint.lines as i64, may_be_deleted];
    let ids: Vec<RunId> = db.fetch_column(sql, &parameters)?;
    Ok(ids.into_iter().find(|id| !matched.ids.contains(id)))
}

/// The identities that meet a condition, in which `?1` is `value`.
struct IdentitySearch {
    condition: &'static str,
    value: Value,
    /// If this is set, only lower ids count.
    before: Option<RunId>,
}

impl IdentitySearch {
    /// The oldest of them for which `is_wanted` is true.
    fn first(&self, db: &mut dyn Driver, is_wanted: impl Fn(&Identity) -> bool) -> Result<Option<Identity>> {
        let clauses = format!(
            "WHERE {} AND id > ?2 AND id < ?3 ORDER BY id LIMIT {IDENTITIES_PER_QUERY}",
            self.condition
        );
        let before = self.before.unwrap_or(RunId(i64::MAX));
        let mut after = RunId::NONE;
        loop {
            let identities = Identity::select(db, &clauses, &values![self.value.clone(), after, before])?;
            let is_last_page = identities.len() < IDENTITIES_PER_QUERY;
            for identity in identities {
                if is_wanted(&identity) {
                    return Ok(Some(identity));
                }
                after = identity.id;
            }
            if is_last_page {
                return Ok(None);
            }
        }
    }
}

impl Store {
    /// Visits every run and tombstone in the order of their ids. No transaction is open during a visit, so it may write.
    pub fn each_identity<E: From<Error>>(&self, mut visit: impl FnMut(Identity) -> Result<(), E>) -> Result<(), E> {
        let mut after = RunId::NONE;
        loop {
            let identities = self.identities_after(after)?;
            if identities.is_empty() {
                return Ok(());
            }
            for identity in identities {
                after = identity.id;
                visit(identity)?;
            }
        }
    }

    fn identities_after(&self, after: RunId) -> Result<Vec<Identity>> {
        let clauses = format!("WHERE id > ?1 ORDER BY id LIMIT {IDENTITIES_PER_QUERY}");
        Ok(Identity::select(
            &mut *self.begin_reading()?,
            &clauses,
            &values![after],
        )?)
    }
}
