//! Decides whether an arriving run is one that is already stored. "Importing again" in `docs/importing.md` has the rules.

mod files;
mod lookup;
pub mod outdated;
mod parts;
mod search;
mod uploads;

use std::collections::HashSet;

use uuid::Uuid;

pub use self::lookup::{Candidates, Lookup};
use self::search::Search;
use super::lock_id;
use crate::db::{Lock, row, values};
use crate::model::access::Team;
use crate::model::event::RunStart;
use crate::model::fingerprint::{Fingerprint, LookupKey, name_key};
use crate::model::id::RunId;
use crate::model::sighting::Sighting;
use crate::model::time::Time;
use crate::store::error::Result;
use crate::store::rows::identity::Identity;

/// What an arriving run says about which run it is.
#[derive(Default)]
pub struct Claim {
    pub uuid: Option<Uuid>,
    pub fingerprint: Option<Fingerprint>,
    /// Whether this is only the printed output of the recorded run that has `uuid`.
    pub is_stand_in: bool,
    /// The last `seq` of the original events that it stands for.
    pub covers: u32,
    /// This is `None` for a run that comes as events, from a journal, an export or another database.
    pub sighting: Option<Sighting>,
}

/// The stored run or tombstone that an arriving run is.
pub(super) struct Match {
    pub identity: Identity,
    evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Sure,
    /// The text is in its old place, but in a file that has been written since. It may be that of a new run.
    SameText,
}

impl Match {
    fn by(evidence: Evidence, identity: Identity) -> Self {
        Self { identity, evidence }
    }

    pub fn sure(identity: Identity) -> Self {
        Self::by(Evidence::Sure, identity)
    }

    /// Whether the arriving run's file is newer than the stored run's was, and no rotation explains that.
    pub fn is_in_newer_file(&self, claim: &Claim) -> bool {
        let stored_at = self.identity.fingerprint.as_ref().and_then(|own| own.modified_at);
        let arriving_at = claim.fingerprint.as_ref().and_then(|own| own.modified_at);
        self.evidence == Evidence::SameText && stored_at.is_some() && stored_at < arriving_at
    }

    /// Whether the user may know better, and have the arriving run stored as a new one.
    pub fn may_be_new_run(&self, claim: &Claim) -> bool {
        let has_file_time = claim.fingerprint.as_ref().is_some_and(|own| own.modified_at.is_some());
        self.evidence == Evidence::SameText || (claim.is_undated_text() && !has_file_time)
    }

    /// The stored run's fingerprint with the place at which it has now been seen, if that needs to be stored.
    pub fn moved_fingerprint(&self, claim: &Claim) -> Option<Fingerprint> {
        let arriving = claim.fingerprint.as_ref()?;
        let is_in_file = !arriving.is_anonymous() && !claim.is_upload();
        if !claim.is_undated_text() || !is_in_file {
            return None;
        }
        files::moved_fingerprint(self, arriving)
    }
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
            sighting: None,
        }
    }

    /// When the run started, if it was read from text that has times.
    pub(super) fn printed_start(&self) -> Option<Time> {
        self.sighting.as_ref()?.started_at
    }

    fn is_undated_text(&self) -> bool {
        let is_undated = self.fingerprint.as_ref().is_some_and(|own| own.time_key.is_none());
        is_undated && self.sighting.is_some() && self.uuid.is_none()
    }

    fn is_upload(&self) -> bool {
        self.sighting.as_ref().is_some_and(Sighting::is_upload)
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
    pub(super) fn find(&self, lookup: &mut Lookup, matched: &MatchedRuns) -> Result<Option<Match>> {
        if let Some(uuid) = self.uuid
            && let Some(identity) = lookup.by_uuid(uuid)?
        {
            return Ok(Some(Match::sure(identity)));
        }
        let Some(fingerprint) = &self.fingerprint else {
            return Ok(None);
        };
        // A stand-in is matched only by its uuid.
        if self.is_stand_in {
            return Ok(None);
        }

        if let Some(time_key) = fingerprint.time_key {
            return Ok(self.find_dated(lookup, fingerprint, time_key)?.map(Match::sure));
        }
        let identity = match &self.sighting {
            Some(_) if fingerprint.is_anonymous() => find_anonymous(lookup, fingerprint, matched)?,
            Some(sighting) if sighting.is_upload() => uploads::find_upload(lookup, fingerprint)?,
            Some(sighting) => return files::find_in_file(lookup, fingerprint, sighting),
            None => find_from_other_database(lookup, fingerprint)?,
        };
        Ok(identity.map(Match::sure))
    }

    /// Finds a run whose text has timestamps.
    fn find_dated(&self, lookup: &mut Lookup, arriving: &Fingerprint, time_key: LookupKey) -> Result<Option<Identity>> {
        if let Some(identity) = Search::new("time_key = ?1", time_key, arriving).oldest(lookup, |_| true)? {
            return match identity.whole_run() {
                Some(uuid) => Ok(lookup.by_uuid(uuid)?.or(Some(identity))),
                None => Ok(Some(identity)),
            };
        }
        if self.is_upload() || arriving.part_of.is_some() {
            return Ok(None);
        }
        // A run that was imported before it had printed its first timestamp is known only by its place.
        Search::new("place_key = ?1 AND time_key IS NULL", arriving.place_key, arriving).oldest(lookup, |_| true)
    }

    /// Finds a stored run with the same undated text. Only the user knows whether the two are one run.
    pub(super) fn find_run_with_same_text(&self, lookup: &mut Lookup, matched: &MatchedRuns) -> Result<Option<RunId>> {
        let Some(fingerprint) = &self.fingerprint else {
            return Ok(None);
        };
        if !self.is_undated_text() {
            return Ok(None);
        }
        let ids = runs_with_same_text(lookup, fingerprint, Tombstones::Skip)?;
        Ok(ids.into_iter().find(|id| !matched.ids.contains(id)))
    }
}

/// Finds an undated run that another database has told apart from its others, which must not be merged here.
fn find_from_other_database(lookup: &mut Lookup, arriving: &Fingerprint) -> Result<Option<Identity>> {
    if arriving.is_anonymous() {
        return Ok(None);
    }
    Search::at_place(arriving.place_key, arriving).newest(lookup, |stored| {
        let has_same_marks = stored.modified_at == arriving.modified_at && stored.name_key == arriving.name_key;
        has_same_marks && stored.lines == arriving.lines
    })
}

/// Finds a run that has neither timestamps nor a known origin: one with the very same text, or else one with a longer
/// or shorter version of it.
fn find_anonymous(lookup: &mut Lookup, arriving: &Fingerprint, matched: &MatchedRuns) -> Result<Option<Identity>> {
    let is_free = |identity: &Identity| !matched.ids.contains(&identity.id) && !has_other_name(identity, arriving);

    for id in runs_with_same_text(lookup, arriving, Tombstones::Include)? {
        if !matched.ids.contains(&id)
            && let Some(identity) = Search::new("id = ?1", id, arriving).oldest(lookup, is_free)?
        {
            return Ok(Some(identity));
        }
    }
    Search::at_place(arriving.place_key, arriving)
        .before(matched.first_created)
        .oldest(lookup, is_free)
}

/// Whether both imports named their runs, and differently.
fn has_other_name(identity: &Identity, arriving: &Fingerprint) -> bool {
    let given_name = |fingerprint: &Fingerprint| fingerprint.name_key.filter(|key| *key != name_key(None));
    match (identity.fingerprint.as_ref().and_then(given_name), given_name(arriving)) {
        (Some(stored), Some(arriving)) => stored != arriving,
        _ => false,
    }
}

row! {
    struct RunOfTeam {
        id: RunId,
        team: Option<Team>,
    }
}

/// The runs with exactly the fingerprint's text, from the oldest.
fn runs_with_same_text(lookup: &mut Lookup, fingerprint: &Fingerprint, tombstones: Tombstones) -> Result<Vec<RunId>> {
    let sql = "SELECT id, team FROM identities WHERE digest = ?1 AND line_count = ?2 AND line_count > 0 \
               AND deleted IN (0, ?3) ORDER BY id";
    let may_be_deleted = tombstones == Tombstones::Include;
    let parameters = values![fingerprint.digest as i64, fingerprint.lines as i64, may_be_deleted];
    let mut runs: Vec<RunOfTeam> = lookup.db.fetch_all(sql, &parameters)?;
    runs.retain(|run| lookup.candidates.includes(run.team.as_ref()));
    Ok(runs.into_iter().map(|run| run.id).collect())
}
