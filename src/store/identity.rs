//! Decides whether an arriving run is one already stored. "Importing again" in `docs/importing.md` gives the rules.

use std::collections::HashSet;

use uuid::Uuid;

use super::columns::damaged;
use super::{Reader, Result, Store, lock_id};
use crate::db::{self, Driver, Lock, Row, Value, values};
use crate::model::fingerprint::{Fingerprint, LookupKey};

const COLUMNS: &str = "id, uuid, deleted, place_key, time_key, line_count, digest, tail, parser_version, trail";
const FINGERPRINT: &str = "place_key, time_key, line_count, digest, tail, parser_version, trail";
/// Identities read at a time. Each may carry a trail of 128 KB.
const PAGE: usize = 100;

pub struct Identity {
    pub id: i64,
    pub uuid: Uuid,
    pub is_deleted: bool,
    pub fingerprint: Option<Fingerprint>,
}

/// What an arriving run says of itself.
#[derive(Default)]
pub struct Claim {
    pub uuid: Option<Uuid>,
    pub fingerprint: Option<Fingerprint>,
    /// Undated and from no known place, so only its text can tell.
    pub is_anonymous: bool,
    /// The uuid is that of a recorded run, of which this is only the console output.
    pub is_stand_in: bool,
    /// The last `seq` of the original events that it stands for.
    pub covers: u32,
}

impl Identity {
    fn take(mut row: Row) -> db::Result<Self> {
        let (id, uuid, is_deleted) = (row.take()?, row.take()?, row.take()?);
        let key = |bytes: Vec<u8>| LookupKey::try_from(bytes).map_err(|_| damaged("a lookup key"));
        let fingerprint = match row.take::<Option<Vec<u8>>>()? {
            None => None,
            Some(place_key) => Some(Fingerprint {
                place_key: key(place_key)?,
                time_key: row.take::<Option<Vec<u8>>>()?.map(key).transpose()?,
                lines: row.take::<i64>()? as u64,
                digest: row.take::<i64>()? as u64,
                tail: row.take::<i64>()? as u64,
                parser_version: row.take()?,
                trail: row.take()?,
            }),
        };
        Ok(Self { id, uuid, is_deleted, fingerprint })
    }

    pub(super) fn by_uuid(db: &mut dyn Driver, uuid: Uuid) -> Result<Option<Self>> {
        let row = db.row(&format!("SELECT {COLUMNS} FROM identities WHERE uuid = ?1"), &values![uuid])?;
        Ok(row.map(Self::take).transpose()?)
    }

    /// The oldest identity with this value in `column` whose fingerprint `fits`.
    fn first(
        db: &mut dyn Driver,
        column: &str,
        value: Value,
        fits: impl Fn(i64, &Fingerprint) -> bool,
    ) -> Result<Option<Self>> {
        let sql = format!("SELECT {COLUMNS} FROM identities WHERE {column} = ?1 AND id > ?2 ORDER BY id LIMIT {PAGE}");
        let mut after = 0;
        loop {
            let rows = db.query(&sql, &[value.clone(), after.into()])?;
            let is_last_page = rows.len() < PAGE;
            for row in rows {
                let identity = Self::take(row)?;
                if identity.fingerprint.as_ref().is_some_and(|stored| fits(identity.id, stored)) {
                    return Ok(Some(identity));
                }
                after = identity.id;
            }
            if is_last_page {
                return Ok(None);
            }
        }
    }
}

impl Claim {
    /// Held from the lookup to the commit, so that one log arriving twice at once is one run.
    pub(super) fn lookup_locks(&self) -> Vec<Lock> {
        let keys = self.fingerprint.iter().flat_map(|print| [Some(print.place_key), print.time_key]).flatten();
        keys.map(|key| Lock::Lookup(lock_id(&key))).collect()
    }

    /// `taken` holds the runs that earlier text of the same input turned out to be.
    pub(super) fn find(&self, db: &mut dyn Driver, taken: &HashSet<i64>) -> Result<Option<Identity>> {
        if let Some(found) = self.uuid.map(|uuid| Identity::by_uuid(db, uuid)).transpose()?.flatten() {
            return Ok(Some(found));
        }
        let Some(new) = &self.fingerprint else { return Ok(None) };
        let is_free = |id| !self.is_anonymous || !taken.contains(&id);
        let by_first_choice = match new.time_key {
            Some(key) => Identity::first(db, "time_key", key[..].into(), |_, stored| stored.agrees_with(new))?,
            None if self.is_anonymous => Identity::first(db, "digest", (new.digest as i64).into(), |id, stored| {
                is_free(id) && stored.is_same_text(new)
            })?,
            None => None,
        };
        if by_first_choice.is_some() {
            return Ok(by_first_choice);
        }
        // A run first seen before its first timestamp was printed has only its place.
        Identity::first(db, "place_key", new.place_key[..].into(), |id, stored| {
            is_free(id) && (stored.time_key.is_none() || new.time_key.is_none()) && stored.agrees_with(new)
        })
    }

    /// A stored run with the same undated text, which the user may or may not have meant to import again.
    pub(super) fn twin(&self, db: &mut dyn Driver, taken: &HashSet<i64>) -> Result<Option<i64>> {
        let Some(new) = self.fingerprint.as_ref().filter(|new| new.time_key.is_none()) else { return Ok(None) };
        let fits = |id, stored: &Fingerprint| !taken.contains(&id) && stored.is_same_text(new);
        let twin = Identity::first(db, "deleted = 0 AND digest", (new.digest as i64).into(), fits)?;
        Ok(twin.map(|twin| twin.id))
    }
}

fn fingerprint_values(print: Option<&Fingerprint>) -> [Value; 7] {
    values![
        print.map(|print| &print.place_key[..]),
        print.and_then(|print| print.time_key.as_ref()).map(|key| &key[..]),
        print.map(|print| print.lines as i64),
        print.map(|print| print.digest as i64),
        print.map(|print| print.tail as i64),
        print.map(|print| print.parser_version),
        print.map(|print| &print.trail[..]),
    ]
}

pub(super) fn create(db: &mut dyn Driver, uuid: Uuid, print: Option<&Fingerprint>, is_deleted: bool) -> Result<i64> {
    let sql = format!(
        "INSERT INTO identities ({FINGERPRINT}, uuid, deleted) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) RETURNING id"
    );
    Ok(db.value(&sql, &[&fingerprint_values(print)[..], &values![uuid, is_deleted]].concat())?)
}

/// Gives an identity a new fingerprint, and lifts its tombstone if it has one.
pub(super) fn renew(db: &mut dyn Driver, id: i64, print: Option<&Fingerprint>) -> Result<()> {
    let sql =
        format!("UPDATE identities SET deleted = 0, ({FINGERPRINT}) = (?1, ?2, ?3, ?4, ?5, ?6, ?7) WHERE id = ?8");
    db.execute(&sql, &[&fingerprint_values(print)[..], &values![id]].concat())?;
    Ok(())
}

impl Store {
    /// Visits every run and tombstone by id, holding no transaction meanwhile.
    pub fn each_identity(&self, mut visit: impl FnMut(Identity) -> Result<()>) -> Result<()> {
        let (sql, mut after) =
            (format!("SELECT {COLUMNS} FROM identities WHERE id > ?1 ORDER BY id LIMIT {PAGE}"), 0_i64);
        loop {
            let rows = self.reader()?.db.query(&sql, &values![after])?;
            if rows.is_empty() {
                return Ok(());
            }
            for row in rows {
                let identity = Identity::take(row)?;
                after = identity.id;
                visit(identity)?;
            }
        }
    }
}

impl Reader<'_> {
    pub fn identity_count(&mut self) -> Result<i64> {
        Ok(self.db.value("SELECT count(*) FROM identities", &[])?)
    }
}
