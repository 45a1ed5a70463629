//! The row of `identities`, by which a run is recognised when it arrives again. It gives the run its id, and it
//! outlives a deleted run as its tombstone.

use uuid::Uuid;

use crate::db::{Driver, FromRow, Result, Table, Value, row, stored_row, values};
use crate::model::access::Team;
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::id::RunId;
use crate::model::time::Time;

/// Identities are read only this many at a time, because a fingerprint can take 128 KB.
pub const IDENTITIES_PER_QUERY: usize = 100;

pub struct Identity {
    pub id: RunId,
    pub uuid: Uuid,
    pub team: Option<Team>,
    pub is_deleted: bool,
    /// Only a run that was read from text has one.
    pub fingerprint: Option<Fingerprint>,
}

stored_row! {
    /// The columns from `place_key` on hold the fingerprint, and are all null for a run that has none.
    #[derive(Default)]
    pub struct IdentityRow {
        uuid: Uuid,
        team: Option<Team>,
        is_deleted as "deleted": bool,
        place_key: Option<LookupKey>,
        time_key: Option<LookupKey>,
        line_count: Option<i64>,
        digest: Option<i64>,
        tail: Option<i64>,
        parser_version: Option<u32>,
        trail: Option<Vec<u8>>,
        modified_at: Option<Time>,
        file_key: Option<LookupKey>,
        name_key: Option<LookupKey>,
        part_of: Option<Uuid>,
    }
}

impl Table for IdentityRow {
    const NAME: &str = "identities";
}

impl IdentityRow {
    pub fn new(uuid: Uuid, team: Option<Team>, fingerprint: Option<&Fingerprint>) -> Self {
        let Some(fingerprint) = fingerprint else {
            return Self {
                uuid,
                team,
                ..Self::default()
            };
        };
        // The databases have no unsigned numbers. These casts keep every bit.
        Self {
            uuid,
            team,
            is_deleted: false,
            place_key: Some(fingerprint.place_key),
            time_key: fingerprint.time_key,
            line_count: Some(fingerprint.lines as i64),
            digest: Some(fingerprint.digest as i64),
            tail: Some(fingerprint.tail as i64),
            parser_version: Some(fingerprint.parser_version),
            trail: Some(fingerprint.trail.clone()),
            modified_at: fingerprint.modified_at,
            file_key: fingerprint.file_key,
            name_key: fingerprint.name_key,
            part_of: fingerprint.part_of,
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
            modified_at: self.modified_at,
            file_key: self.file_key,
            name_key: self.name_key,
            part_of: self.part_of,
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
        let rows: Vec<StoredIdentity> = db.fetch_all(&query(clauses), parameters)?;
        Ok(rows.into_iter().map(Self::from).collect())
    }

    /// As [`Self::select`], for clauses that end in the word `IN`.
    pub(in crate::store) fn select_in(
        db: &mut dyn Driver,
        clauses: &str,
        parameters: &[Value],
        keys: impl IntoIterator<Item = LookupKey>,
    ) -> Result<Vec<Self>> {
        let rows: Vec<StoredIdentity> = db.fetch_all_in(&query(clauses), parameters, keys)?;
        Ok(rows.into_iter().map(Self::from).collect())
    }

    pub(in crate::store) fn is_dated(&self) -> bool {
        self.fingerprint.as_ref().is_some_and(|own| own.time_key.is_some())
    }

    /// The run of which this is only a part.
    pub(in crate::store) fn whole_run(&self) -> Option<Uuid> {
        self.fingerprint.as_ref()?.part_of
    }

    /// Stores where the run's text is now, and leaves the rest of the row as it is.
    pub(in crate::store) fn move_to(&self, db: &mut dyn Driver, moved: &Fingerprint) -> Result<()> {
        let sql = "UPDATE identities SET place_key = ?1, file_key = ?2, modified_at = ?3 WHERE id = ?4";
        db.execute(
            sql,
            &values![moved.place_key, moved.file_key, moved.modified_at, self.id],
        )?;
        Ok(())
    }

    pub(in crate::store) fn by_uuid(db: &mut dyn Driver, uuid: Uuid) -> Result<Option<Self>> {
        Ok(Self::select(db, "WHERE uuid = ?1", &values![uuid])?.pop())
    }
}

fn query(clauses: &str) -> String {
    let columns = StoredIdentity::select_list("i");
    format!("SELECT {columns} FROM identities i {clauses}")
}

impl From<StoredIdentity> for Identity {
    fn from(stored: StoredIdentity) -> Self {
        Self {
            id: stored.id,
            uuid: stored.row.uuid,
            team: stored.row.team.clone(),
            is_deleted: stored.row.is_deleted,
            fingerprint: stored.row.into_fingerprint(),
        }
    }
}
