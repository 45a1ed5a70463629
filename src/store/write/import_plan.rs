//! Decides what an import does with an arriving run, and remembers what it has learnt from the earlier runs of its input.

use super::identity::outdated::{OutdatedRun, OutdatedRuns};
use super::identity::{Candidates, Claim, Lookup, Match, MatchedRuns};
use crate::db::Driver;
use crate::model::access::{Submitter, Team, Who};
use crate::model::fingerprint::Fingerprint;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::TimeSource;
use crate::store::error::Result;
use crate::store::rows::identity::Identity;
use crate::store::rows::run::{RunRow, StoredRun};

/// No two zones are further apart. A greater difference comes from another guess at a missing year.
const MAX_ZONE_DIFFERENCE_MS: i64 = 26 * 3600 * 1000;

/// The options for the runs of one input, and what has been learnt from its earlier runs.
pub struct ImportContext {
    /// Who imports, for the audit trail.
    pub who: Who,
    /// A new run gets these two. A new version of a stored run keeps its team.
    pub(super) team: Option<Team>,
    pub(super) submitted_by: Option<String>,
    pub(super) candidates: Candidates,
    pub name: Option<String>,
    pub labels: Vec<String>,
    /// Whether to bring back runs that were deleted.
    pub force: bool,
    /// Whether undated text is a new run if its file has been written since the same text was imported.
    pub as_new: bool,
    /// Whether the user named the zone of the input's times, so that times which were read in another are wrong.
    pub corrects_times: bool,
    /// Whether the events were replayed from the stored run itself, in order to replace it.
    pub(super) is_rebuilding: bool,
    pub(super) matched: MatchedRuns,
    pub(super) outdated: OutdatedRuns,
    /// How many runs were passed over although their file is newer.
    pub(super) runs_in_newer_file: u64,
    /// The runs that were deleted because they turned out to be parts of others.
    pub(super) removed_parts: Vec<RunId>,
}

/// What to do with an arriving run, given what is stored.
pub(super) enum Plan {
    Create,
    /// Brings back a deleted run.
    Restore(Identity),
    Replace(Box<StoredRun>),
    Keep(Match, Box<RunRow>),
    SkipDeleted(Match),
}

impl ImportContext {
    pub fn new(submitter: Submitter) -> Self {
        Self {
            submitted_by: submitter.checked_name(),
            candidates: Candidates::of_sender(submitter.team.as_ref()),
            who: submitter.who,
            team: submitter.team,
            name: None,
            labels: Vec::new(),
            force: false,
            as_new: false,
            corrects_times: false,
            is_rebuilding: false,
            matched: MatchedRuns::default(),
            outdated: OutdatedRuns::default(),
            runs_in_newer_file: 0,
            removed_parts: Vec::new(),
        }
    }

    /// The context for storing this run of another database as it is there.
    pub fn copying(who: Who, run: &Run) -> Self {
        let team = run.team.clone();
        Self {
            submitted_by: run.submitted_by.clone(),
            candidates: Candidates::Beside(team.clone()),
            ..Self::new(Submitter { who, team })
        }
    }

    /// The context for replacing this stored run with its own events.
    pub fn rebuilding(who: Who, run: &Run) -> Self {
        Self {
            is_rebuilding: true,
            ..Self::copying(who, run)
        }
    }

    /// A context with the same sender, name and labels, that knows nothing of earlier runs.
    pub fn with_same_naming(&self) -> Self {
        let submitter = Submitter {
            who: self.who.clone(),
            team: self.team.clone(),
        };
        Self {
            name: self.name.clone(),
            labels: self.labels.clone(),
            ..Self::new(submitter)
        }
    }

    pub fn candidates(&self) -> &Candidates {
        &self.candidates
    }

    pub(super) fn lookup<'a>(&'a self, db: &'a mut dyn Driver) -> Lookup<'a> {
        Lookup {
            db,
            candidates: &self.candidates,
        }
    }

    /// Takes the runs of an older parser whose text is in the input.
    pub fn expect_outdated(&mut self, runs: Vec<OutdatedRun>) {
        self.outdated = OutdatedRuns(runs);
    }

    pub fn runs_in_newer_file(&self) -> u64 {
        self.runs_in_newer_file
    }

    pub(super) fn plan(&self, db: &mut dyn Driver, claim: &Claim) -> Result<Plan> {
        let Some(found) = self.find(db, claim)? else {
            return Ok(Plan::Create);
        };
        let plan = match StoredRun::by_id(db, found.identity.id)? {
            Some(stored) if self.should_replace(&stored.row, &found.identity, claim) => Plan::Replace(Box::new(stored)),
            Some(stored) => Plan::Keep(found, Box::new(stored.row)),
            None if self.force => Plan::Restore(found.identity),
            None => Plan::SkipDeleted(found),
        };
        Ok(plan)
    }

    fn find(&self, db: &mut dyn Driver, claim: &Claim) -> Result<Option<Match>> {
        let found = claim.find(&mut self.lookup(db), &self.matched)?;
        if self.as_new && found.as_ref().is_some_and(|found| found.may_be_new_run(claim)) {
            return Ok(None);
        }

        // The user may have deleted one wrong part of an outdated run, and kept the other.
        let is_settled = match &found {
            Some(Match { identity, .. }) => !(identity.is_deleted && self.outdated.contains(identity.id)),
            None => false,
        };
        if is_settled || claim.is_stand_in {
            return Ok(found);
        }
        let predecessor = self.outdated.predecessor(db, claim, &self.matched)?;
        match (found, predecessor) {
            (Some(found), Some(predecessor)) if predecessor.is_deleted => Ok(Some(found)),
            (found, predecessor) => Ok(predecessor.map(Match::sure).or(found)),
        }
    }

    /// Whether the arriving version of a run is better than the stored one.
    fn should_replace(&self, stored: &RunRow, identity: &Identity, claim: &Claim) -> bool {
        if self.is_rebuilding {
            // If the run has got more events since it was replayed, replacing it would lose them.
            return claim.covers == stored.acked_seq;
        }
        match (&claim.fingerprint, &identity.fingerprint) {
            (Some(arriving), Some(old)) => {
                if old.parser_version < arriving.parser_version && self.outdated.contains(identity.id) {
                    return true;
                }
                let corrects_times = !old.supersedes(arriving) && self.has_wrong_zone(stored, old, claim);
                arriving.agrees_with(old) && (arriving.supersedes(old) || corrects_times)
            }
            // Text never replaces a recorded run.
            (Some(_), None) => false,
            (None, Some(_)) => stored.is_stand_in,
            // A recorded run that has ended is the record of what happened, whatever a later file claims.
            (None, None) => stored.is_stand_in || (stored.ending.is_none() && claim.covers > stored.acked_seq),
        }
    }

    fn has_wrong_zone(&self, stored: &RunRow, old: &Fingerprint, claim: &Claim) -> bool {
        let (Some(started_at), Some(arriving)) = (claim.printed_start(), &claim.fingerprint) else {
            return false;
        };
        // A clock without a date takes its date from the file, so another file time explains a difference too.
        let has_same_date = match stored.time_source {
            TimeSource::Run => true,
            TimeSource::File => old.modified_at == arriving.modified_at,
            TimeSource::User | TimeSource::Import => false,
        };
        let difference = (started_at.millis() - stored.started_at.millis()).abs();
        self.corrects_times && has_same_date && (1..=MAX_ZONE_DIFFERENCE_MS).contains(&difference)
    }

    /// Notes that the arriving run is a known one, and is not stored again.
    pub(super) fn pass_over(&mut self, found: &Match, claim: &Claim) {
        self.matched.add_existing(found.identity.id);
        if found.is_in_newer_file(claim) {
            self.runs_in_newer_file += 1;
        }
    }
}
