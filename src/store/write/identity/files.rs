//! Finds the stored run that an undated run in a file is.
//!
//! Two quiet nights print the same text, so text alone proves nothing. A stored run is in one place at a time, and it
//! moves when its file is seen under another name. That leaves the old place free for the next night's run, provided
//! that the files of a log arrive from the oldest.

use std::collections::HashSet;

use super::lookup::Lookup;
use super::search::Search;
use super::{Evidence, Match};
use crate::db::row;
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::rotation::{LogPath, Step};
use crate::model::sighting::Sighting;
use crate::store::error::Result;

row! {
    struct UsedPlace {
        place_key: LookupKey,
    }
}

struct FormerPlace {
    key: LookupKey,
    step: Step,
}

/// Tries the kinds of evidence from the strongest to the weakest.
pub fn find_in_file(lookup: &mut Lookup, arriving: &Fingerprint, sighting: &Sighting) -> Result<Option<Match>> {
    let path = LogPath::parse(sighting.origin.as_deref().unwrap_or_default());
    let here = Search::at_place(arriving.place_key, arriving);

    let same_name = here.newest(lookup, |_| true)?;
    if same_name.is_some()
        && let Some(identity) = here.newest(lookup, |stored| may_have_same_time(stored, arriving))?
    {
        return Ok(Some(Match::by(Evidence::Sure, identity)));
    }
    if let Some(renamed) = find_renamed(lookup, arriving, &path)? {
        return Ok(Some(renamed));
    }
    // A numbered name passes from file to file, so what it held before says least of all.
    if (same_name.is_none() || path.is_numbered())
        && let Some(rotated) = find_rotated(lookup, arriving, sighting, &path)?
    {
        return Ok(Some(rotated));
    }
    Ok(same_name.map(|identity| Match::by(Evidence::SameText, identity)))
}

/// Release 0.1.0 kept no file's time, and a sender need not give one.
fn may_have_same_time(stored: &Fingerprint, arriving: &Fingerprint) -> bool {
    stored.modified_at.is_none() || arriving.modified_at.is_none() || stored.modified_at == arriving.modified_at
}

fn has_same_time(stored: &Fingerprint, arriving: &Fingerprint) -> bool {
    stored.modified_at.is_some() && stored.modified_at == arriving.modified_at
}

/// A log only grows, and its time only advances.
fn may_have_become(stored: &Fingerprint, arriving: &Fingerprint) -> bool {
    let is_no_older = arriving.modified_at.is_none() || stored.modified_at <= arriving.modified_at;
    is_no_older && stored.lines <= arriving.lines
}

/// Finds the run by what the file system says of its file, which no renaming changes.
fn find_renamed(lookup: &mut Lookup, arriving: &Fingerprint, path: &LogPath) -> Result<Option<Match>> {
    let Some(file_key) = arriving.file_key else {
        return Ok(None);
    };
    let search = Search::new("file_key = ?1", file_key, arriving);
    let Some(identity) = search.newest(lookup, |stored| stored.place_key != arriving.place_key)? else {
        return Ok(None);
    };

    // A file that has changed since may have been written anew before it got its name.
    let stored = identity.fingerprint.as_ref();
    let evidence = if path.is_rotated() || stored.is_some_and(|stored| has_same_time(stored, arriving)) {
        Evidence::Sure
    } else {
        Evidence::SameText
    };
    Ok(Some(Match::by(evidence, identity)))
}

/// Finds the run under a name that its file had before it was rotated, copied or compressed.
fn find_rotated(
    lookup: &mut Lookup,
    arriving: &Fingerprint,
    sighting: &Sighting,
    path: &LogPath,
) -> Result<Option<Match>> {
    let places = used_former_places(lookup, sighting, path)?;
    for place in &places {
        let search = Search::at_place(place.key, arriving);
        if let Some(identity) = search.newest(lookup, |stored| has_same_time(stored, arriving))? {
            return Ok(Some(Match::by(Evidence::Sure, identity)));
        }
    }

    for place in &places {
        let evidence = match place.step {
            Step::Rewritten => Evidence::Sure,
            Step::Renumbered => Evidence::SameText,
            Step::Guessed => continue,
        };
        let search = Search::at_place(place.key, arriving);
        if let Some(identity) = search.newest(lookup, |stored| may_have_become(stored, arriving))? {
            return Ok(Some(Match::by(evidence, identity)));
        }
    }
    Ok(None)
}

/// The places that the run may have had, and at which some run is stored.
fn used_former_places(lookup: &mut Lookup, sighting: &Sighting, path: &LogPath) -> Result<Vec<FormerPlace>> {
    let mut places = Vec::new();
    for former in path.former_paths() {
        places.push(FormerPlace {
            key: sighting.place_key_in(&former.path),
            step: former.step,
        });
    }

    let sql = "SELECT DISTINCT place_key FROM identities WHERE place_key IN";
    let used: Vec<UsedPlace> = lookup.db.fetch_all_in(sql, &[], places.iter().map(|place| place.key))?;
    let used: HashSet<LookupKey> = used.into_iter().map(|place| place.place_key).collect();
    places.retain(|place| used.contains(&place.key));
    Ok(places)
}

/// What to store about the file of a run that is not stored again, or `None` if that is stored already.
pub fn moved_fingerprint(found: &Match, arriving: &Fingerprint) -> Option<Fingerprint> {
    let stored = found.identity.fingerprint.as_ref()?;
    let gains_time = stored.modified_at.is_none() && arriving.modified_at.is_some();
    if stored.place_key == arriving.place_key && !gains_time {
        return None;
    }

    let mut moved = stored.clone();
    moved.place_key = arriving.place_key;
    moved.file_key = arriving.file_key;
    // In a doubtful case the old time stays, so that the user can still import the file as a new run.
    if found.evidence == Evidence::Sure || gains_time {
        moved.modified_at = arriving.modified_at;
    }
    Some(moved)
}
