//! The row of `identities`, by which a run is recognised when it arrives again. It gives the run its id, and it
//! outlives a deleted run as its tombstone.

use uuid::Uuid;

use crate::db::{Driver, FromRow, Result, Table, Value, row, stored_row, values};
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::id::RunId;

pub struct Identity {
    pub id: RunId,
    pub uuid: Uuid,
    pub is_deleted: bool,
    /// Only a run that was read from text has one.
    pub fingerprint: Option<Fingerprint>,
}

stored_row! {
    /// The columns from `place_key` on hold the fingerprint, and are all null for a run that has none.
    #[derive(Default)]
    pub struct IdentityRow {
        uuid: Uuid,
        is_deleted as "deleted": bool,
        place_key: Option<LookupKey>,
        time_key: Option<LookupKey>,
        line_count: Option<i64>,
        digest: Option<i64>,
        tail: Option<i64>,
        parser_version: Option<u32>,
        trail: Option<Vec<u8>>,
    }
}

impl Table for IdentityRow {
    const NAME: &str = "identities";
}

impl IdentityRow {
    pub fn new(uuid: Uuid, fingerprint: Option<&Fingerprint>) -> Self {
        let Some(fingerprint) = fingerprint else {
            return Self {
                uuid,
                ..Self::default()
            };
        };
        // The databases have no unsigned numbers. These casts keep every bit.
        Self {
            uuid,
            is_deleted: false,
            place_key: Some(fingerprint.place_key),
            time_key: fingerprint.time_key,
            line_count: Some(fingerprint.lines as i64),
            digest: Some(fingerprint.digest as i64),
            tail: Some(fingerprint.tail as i64),
            parser_version: Some(fingerprint.parser_version),
            trail: Some(fingerprint.trail.clone()),
        }
    }

    pub fn into_tombstone(self) -> Self {
        Self {
            is_deleted: true,
            ..self
        }
    }

    pub fn insert(self, db: &mut dyn Driver) -> Result<RunId> {
        db.insert_returning("id", self)
    }

    pub fn update(self, db: &mut dyn Driver, id: RunId) -> Result<()> {
        db.update("id", id, self)
    }

    fn into_fingerprint(self) -> Option<Fingerprint> {
        Some(Fingerprint {
            place_key: self.place_key?,
            time_key: self.time_key,
            lines: self.line_count? as u64,
            digest: self.digest? as u64,
            tail: self.tail? as u64,
            parser_version: self.parser_version?,
            trail: self.trail?,
        })
    }
}

row! {
    struct StoredIdentity {
        id: RunId,
        row: IdentityRow,
    }
}

impl Identity {
    /// `clauses` is what follows the query's FROM: its WHERE, and any ORDER BY and LIMIT.
    pub(in crate::store) fn select(db: &mut dyn Driver, clauses: &str, parameters: &[Value]) -> Result<Vec<Self>> {
        let sql = format!(
            "SELECT {} FROM identities i {clauses}",
            StoredIdentity::select_list("i")
        );
        let rows: Vec<StoredIdentity> = db.fetch_all(&sql, parameters)?;
        Ok(rows.into_iter().map(Self::from).collect())
    }

    pub(in crate::store) fn by_uuid(db: &mut dyn Driver, uuid: Uuid) -> Result<Option<Self>> {
        Ok(Self::select(db, "WHERE uuid = ?1", &values![uuid])?.pop())
    }
}

impl From<StoredIdentity> for Identity {
    fn from(stored: StoredIdentity) -> Self {
        Self {
            id: stored.id,
            uuid: stored.row.uuid,
            is_deleted: stored.row.is_deleted,
            fingerprint: stored.row.into_fingerprint(),
        }
    }
}
