//! Lets the runs of a log take the places of those that an older parser made of it.
//!
//! A better parser strips other things from the lines, and may split them into other runs, so the fingerprints differ.
//! The importer therefore looks for the old runs' lines in the log first, and a new run replaces the old ones that
//! share its lines.

use std::ops::RangeInclusive;

use super::uploads::fits_old_upload;
use super::{Candidates, Claim, MatchedRuns};
use crate::db::{Driver, values};
use crate::model::access::Who;
use crate::model::fingerprint::{LookupKey, PARSER_VERSION, time_key};
use crate::model::id::RunId;
use crate::model::sighting::{Sighting, is_upload};
use crate::model::time::Time;
use crate::store::Store;
use crate::store::error::Result;
use crate::store::rows::identity::Identity;
use crate::store::rows::run::StoredRun;

/// Two parsers may take a run's start from different lines, which are no further apart than this.
const START_MARGIN_MS: i64 = 5000;

/// A run or tombstone of an older parser's, whose text is in the log that is being imported.
pub struct OutdatedRun {
    id: RunId,
    lines: RangeInclusive<u64>,
    /// What the older parser took the run to open with.
    opening: String,
    /// A run that has been stored from this log now has these lines.
    is_superseded: bool,
}

/// What became of the outdated runs whose place no new run took.
#[derive(Default)]
pub struct Leftovers {
    pub removed: Vec<RunId>,
    /// No run is found in their lines any more. They are kept, since nothing replaces them.
    pub doubtful: Vec<RunId>,
}

impl OutdatedRun {
    pub fn new(id: RunId, lines: RangeInclusive<u64>, opening: String) -> Self {
        Self {
            id,
            lines,
            opening,
            is_superseded: false,
        }
    }

    fn shares_lines_with(&self, sighting: &Sighting) -> bool {
        let Some(last_line) = sighting.last_line else {
            return false;
        };
        *self.lines.start() <= last_line && sighting.position <= *self.lines.end()
    }
}

#[derive(Default)]
pub struct OutdatedRuns(pub(in crate::store::write) Vec<OutdatedRun>);

impl OutdatedRuns {
    pub(in crate::store::write) fn contains(&self, id: RunId) -> bool {
        self.0.iter().any(|run| run.id == id)
    }

    /// The one that the arriving run should replace: the longest that shares its lines, and a tombstone only if there
    /// is no other.
    pub(in crate::store::write) fn predecessor(
        &self,
        db: &mut dyn Driver,
        claim: &Claim,
        matched: &MatchedRuns,
    ) -> Result<Option<Identity>> {
        let mut candidates = Vec::new();
        for run in &self.0 {
            if let Some(identity) = identity_if_part_of(db, run, claim, None)?
                && (identity.is_deleted || !matched.ids.contains(&identity.id))
            {
                candidates.push(identity);
            }
        }
        Ok(candidates.into_iter().max_by_key(|identity| {
            let line_count = identity.fingerprint.as_ref().map(|fingerprint| fingerprint.lines);
            (!identity.is_deleted, line_count)
        }))
    }

    /// Notes which of them the arriving run, which is stored as `stored`, has made needless.
    pub(in crate::store::write) fn note_stored(&mut self, store: &Store, claim: &Claim, stored: RunId) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let db = &mut *store.begin_reading()?;
        let last_at = StoredRun::by_id(db, stored)?.map(|run| run.row.last_at);
        for run in &mut self.0 {
            run.is_superseded |= identity_if_part_of(db, run, claim, last_at)?.is_some();
        }
        Ok(())
    }

    /// Deletes those that new runs have made needless, and the empty ones if the log has any run at all.
    pub(in crate::store::write) fn clear_away(
        &self,
        store: &Store,
        who: &Who,
        matched: &MatchedRuns,
    ) -> Result<Leftovers> {
        let mut leftovers = Leftovers::default();
        for run in self.0.iter().filter(|run| !matched.ids.contains(&run.id)) {
            let Some(stored) = StoredRun::by_id(&mut *store.begin_reading()?, run.id)? else {
                continue;
            };
            let Some(identity) = still_outdated(&mut *store.begin_reading()?, run.id)? else {
                continue;
            };
            // A dated one may be from another night, in a file that has been overwritten since.
            let is_upload = stored.row.metadata.origin.as_deref().is_some_and(is_upload);
            if !run.is_superseded && (identity.is_dated() || is_upload) {
                continue;
            }

            if run.is_superseded || (stored.row.result_count() == 0 && !matched.ids.is_empty()) {
                leftovers.removed.extend(store.retire(who, &identity, None)?);
            } else {
                leftovers.doubtful.push(run.id);
            }
        }
        Ok(leftovers)
    }
}

fn still_outdated(db: &mut dyn Driver, id: RunId) -> Result<Option<Identity>> {
    let clauses = "WHERE id = ?1 AND parser_version < ?2";
    Ok(Identity::select(db, clauses, &values![id, PARSER_VERSION])?.pop())
}

/// The identity of an outdated run, if that was read from the arriving run's lines. Equal lines are not enough where
/// there are times, which must then be between the arriving run's start and `last_at`.
fn identity_if_part_of(
    db: &mut dyn Driver,
    run: &OutdatedRun,
    claim: &Claim,
    last_at: Option<Time>,
) -> Result<Option<Identity>> {
    let (Some(arriving), Some(sighting)) = (&claim.fingerprint, &claim.sighting) else {
        return Ok(None);
    };
    if !run.shares_lines_with(sighting) {
        return Ok(None);
    }
    let Some(identity) = still_outdated(db, run.id)? else {
        return Ok(None);
    };

    let is_part = match identity.fingerprint.as_ref().and_then(|old| old.time_key) {
        Some(old_key) => {
            let first_timestamp = sighting.first_timestamp.as_deref();
            let has_same_start = first_timestamp.is_some_and(|timestamp| time_key(timestamp, &run.opening) == old_key);
            has_same_start || started_during(db, run.id, sighting, last_at)?
        }
        None if sighting.is_upload() => fits_old_upload(db, &identity, arriving)?,
        None => true,
    };
    Ok(is_part.then_some(identity))
}

fn started_during(db: &mut dyn Driver, id: RunId, sighting: &Sighting, last_at: Option<Time>) -> Result<bool> {
    let (Some(old), Some(start)) = (StoredRun::by_id(db, id)?, sighting.started_at) else {
        return Ok(false);
    };
    let end = last_at.unwrap_or(start);
    Ok((start.plus(-START_MARGIN_MS)..=end.plus(START_MARGIN_MS)).contains(&old.row.started_at))
}

impl Store {
    /// Whether any run or tombstone was read by an older parser.
    pub fn has_outdated_runs(&self) -> Result<bool> {
        let sql = "SELECT min(parser_version) FROM identities WHERE parser_version IS NOT NULL";
        let oldest: Option<u32> = self.begin_reading()?.fetch_value(sql, &[])?;
        Ok(oldest.is_some_and(|version| version < PARSER_VERSION))
    }

    /// The runs and tombstones that an older parser read at these places, from the oldest.
    pub fn outdated_runs_at(
        &self,
        candidates: &Candidates,
        place_keys: impl IntoIterator<Item = LookupKey>,
    ) -> Result<Vec<Identity>> {
        // The sum keeps a database from choosing the index of versions, under which most rows may be.
        let clauses = "WHERE parser_version + 0 < ?1 AND place_key IN";
        let db = &mut *self.begin_reading()?;
        let mut identities = Identity::select_in(db, clauses, &values![PARSER_VERSION], place_keys)?;
        identities.retain(|identity| candidates.includes(identity.team.as_ref()));
        identities.sort_by_key(|identity| identity.id);
        Ok(identities)
    }
}
