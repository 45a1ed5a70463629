//! Finds the stored run that an undated run in an upload is.
//!
//! A browser tells no path, and every job of a CI server has a `consoleText.txt`. So nothing less than the whole text,
//! with the same file time and the same names, makes two uploads one run.

use super::lookup::Lookup;
use super::search::Search;
use crate::db::Driver;
use crate::model::fingerprint::{Fingerprint, name_key};
use crate::model::status::TimeSource;
use crate::store::error::Result;
use crate::store::rows::identity::Identity;
use crate::store::rows::run::StoredRun;

pub fn find_upload(lookup: &mut Lookup, arriving: &Fingerprint) -> Result<Option<Identity>> {
    let here = Search::at_place(arriving.place_key, arriving);
    let has_same_text = |stored: &Fingerprint| stored.lines == arriving.lines && stored.tail == arriving.tail;

    let found = here.newest(lookup, |stored| {
        has_same_text(stored) && stored.modified_at == arriving.modified_at && stored.name_key == arriving.name_key
    })?;
    if found.is_some() {
        return Ok(found);
    }

    match here.newest(lookup, |stored| {
        stored.lines == arriving.lines && stored.name_key.is_none()
    })? {
        Some(identity) if fits_old_upload(lookup.db, &identity, arriving)? => Ok(Some(identity)),
        _ => Ok(None),
    }
}

/// Release 0.1.0 kept an upload's time and name only in its run, so of a deleted one they are not known.
pub fn fits_old_upload(db: &mut dyn Driver, identity: &Identity, arriving: &Fingerprint) -> Result<bool> {
    let Some(StoredRun { row: run, .. }) = StoredRun::by_id(db, identity.id)? else {
        return Ok(true);
    };
    let modified_at = (run.time_source == TimeSource::File).then_some(run.started_at);
    // The run may have been given its name later.
    let fits_name = [name_key(run.metadata.name.as_deref()), name_key(None)].map(Some);
    Ok(modified_at == arriving.modified_at && fits_name.contains(&arriving.name_key))
}
