//! The queries that find stored runs whose text agrees with an arriving one's.

use super::lookup::Lookup;
use crate::db::{Value, values};
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::id::RunId;
use crate::store::error::Result;
use crate::store::rows::identity::{IDENTITIES_PER_QUERY, Identity};

/// The identities that meet a condition, and of whose text and the fingerprint's one is the beginning of the other.
pub struct Search<'a> {
    /// In this, `?1` is `key`.
    condition: &'static str,
    key: Value,
    fingerprint: &'a Fingerprint,
    /// Only lower ids count.
    before: RunId,
}

impl<'a> Search<'a> {
    pub fn new(condition: &'static str, key: impl Into<Value>, fingerprint: &'a Fingerprint) -> Self {
        Self {
            condition,
            key: key.into(),
            fingerprint,
            before: RunId(i64::MAX),
        }
    }

    pub fn at_place(place_key: LookupKey, fingerprint: &'a Fingerprint) -> Self {
        Self::new("place_key = ?1", place_key, fingerprint)
    }

    pub fn before(self, id: Option<RunId>) -> Self {
        let before = id.unwrap_or(self.before);
        Self { before, ..self }
    }

    /// The oldest of them for which `is_wanted` is true.
    pub fn oldest(&self, lookup: &mut Lookup, is_wanted: impl Fn(&Identity) -> bool) -> Result<Option<Identity>> {
        let mut after = RunId::NONE;
        loop {
            let page = self.page(lookup, "id", after, self.before)?;
            let Some(last) = page.last() else { return Ok(None) };
            after = last.id;

            let is_last_page = page.len() < IDENTITIES_PER_QUERY;
            let found = page.into_iter().find(|one| self.agrees(lookup, one) && is_wanted(one));
            if found.is_some() || is_last_page {
                return Ok(found);
            }
        }
    }

    /// The newest of them for whose fingerprint `is_wanted` is true.
    pub fn newest(&self, lookup: &mut Lookup, is_wanted: impl Fn(&Fingerprint) -> bool) -> Result<Option<Identity>> {
        let mut before = self.before;
        loop {
            let page = self.page(lookup, "id DESC", RunId::NONE, before)?;
            let Some(last) = page.last() else { return Ok(None) };
            before = last.id;

            let is_last_page = page.len() < IDENTITIES_PER_QUERY;
            let found = page
                .into_iter()
                .find(|one| self.agrees(lookup, one) && one.fingerprint.as_ref().is_some_and(&is_wanted));
            if found.is_some() || is_last_page {
                return Ok(found);
            }
        }
    }

    fn page(&self, lookup: &mut Lookup, order: &str, after: RunId, before: RunId) -> Result<Vec<Identity>> {
        let clauses = format!(
            "WHERE {} AND id > ?2 AND id < ?3 ORDER BY {order} LIMIT {IDENTITIES_PER_QUERY}",
            self.condition
        );
        Ok(Identity::select(
            lookup.db,
            &clauses,
            &values![self.key.clone(), after, before],
        )?)
    }

    fn agrees(&self, lookup: &Lookup, identity: &Identity) -> bool {
        let stored = identity.fingerprint.as_ref();
        lookup.candidates.includes(identity.team.as_ref())
            && stored.is_some_and(|stored| stored.agrees_with(self.fingerprint))
    }
}
