//! Keeps the later part of a run, which a rotation cut off, from becoming a run of its own.
//!
//! The part gets a tombstone that names the whole run. That still holds when the earlier file has aged out.

use uuid::Uuid;

use super::search::Search;
use super::{Candidates, Lookup};
use crate::db::Lock;
use crate::model::access::Who;
use crate::model::fingerprint::{Fingerprint, LookupKey, PARSER_VERSION};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::store::Store;
use crate::store::error::Result;
use crate::store::rows::identity::{Identity, IdentityRow};
use crate::store::write::lock_id;

impl Store {
    /// Notes that the text with this time key is a part of the run `whole`. If the part had been stored as a run, this
    /// deletes it and gives its id.
    pub(in crate::store::write) fn claim_later_part(
        &self,
        who: &Who,
        time_key: LookupKey,
        whole: &Run,
    ) -> Result<Option<RunId>> {
        // With no lines, this agrees with any text.
        let part = Fingerprint {
            time_key: Some(time_key),
            part_of: Some(whole.uuid),
            parser_version: PARSER_VERSION,
            ..Fingerprint::default()
        };
        let search = Search::new("time_key = ?1", time_key, &part);
        let is_other = |identity: &Identity| identity.uuid != whole.uuid;
        let candidates = &Candidates::Beside(whole.team.clone());

        let stored = self.write(&[Lock::Lookup(lock_id(&time_key))], |db| {
            let stored = search.oldest(&mut Lookup { db, candidates }, is_other)?;
            if stored.is_none() {
                IdentityRow::new(Uuid::new_v4(), whole.team.clone(), Some(&part))
                    .into_tombstone()
                    .insert(db)?;
            }
            Ok(stored)
        })?;

        match stored {
            Some(identity) if identity.whole_run().is_none() => self.retire(who, &identity, Some(&part)),
            _ => Ok(None),
        }
    }
}
