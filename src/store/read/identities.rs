//! Goes through all runs and tombstones, whatever their team, for the commands that work on a whole database.

use crate::db::values;
use crate::model::id::RunId;
use crate::store::Store;
use crate::store::error::{Error, Result};
use crate::store::rows::identity::{IDENTITIES_PER_QUERY, Identity};

impl Store {
    /// The number of runs and tombstones.
    pub fn identity_count(&self) -> Result<i64> {
        Ok(self
            .begin_reading()?
            .fetch_value("SELECT count(*) FROM identities", &[])?)
    }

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
