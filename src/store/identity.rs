//! Decides whether an arriving run is one already stored. "Importing again" in `docs/importing.md` gives the rules.

use std::collections::HashSet;
use std::ops::Range;

use uuid::Uuid;

use super::columns::damaged;
use super::{Reader, Result, Store, lock_id};
use crate::db::{self, Driver, Lock, Row, Value, values};
use crate::model::event::RunStart;
use crate::model::fingerprint::{Fingerprint, LookupKey};
use crate::model::id::RunId;

const COLUMNS: &str = "id, uuid, deleted, place_key, time_key, line_count, digest, tail, parser_version, trail";
const FINGERPRINT: &str = "place_key, time_key, line_count, digest, tail, parser_version, trail";
/// Identities read at a time. Each may carry a trail of 128 KB.
const PAGE: usize = 100;

pub struct Identity {
    pub id: RunId,
    pub uuid: Uuid,
    pub is_deleted: bool,
    pub fingerprint: Option<Fingerprint>,
}

/// What an arriving run says of itself.
#[derive(Default)]
pub struct Claim {
    pub uuid: Option<Uuid>,
    pub fingerprint: Option<Fingerprint>,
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
        Ok(Self {
            id,
            uuid,
            is_deleted,
            fingerprint,
        })
    }

    pub(super) fn by_uuid(db: &mut dyn Driver, uuid: Uuid) -> Result<Option<Self>> {
        let row = db.row(
            &format!("SELECT {COLUMNS} FROM identities WHERE uuid = ?1"),
            &values![uuid],
        )?;
        Ok(row.map(Self::take).transpose()?)
    }

    /// The oldest identity that passes `condition`, which has the parameter `?1`, and whose fingerprint `fits`.
    fn first(
        db: &mut dyn Driver,
        condition: &str,
        value: Value,
        ids: Range<i64>,
        fits: impl Fn(RunId, &Fingerprint) -> bool,
    ) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM identities WHERE {condition} AND id >= ?2 AND id < ?3 ORDER BY id LIMIT {PAGE}"
        );
        let mut from = ids.start;
        loop {
            let rows = db.query(&sql, &[value.clone(), from.into(), ids.end.into()])?;
            let is_last_page = rows.len() < PAGE;
            for row in rows {
                let identity = Self::take(row)?;
                if identity
                    .fingerprint
                    .as_ref()
                    .is_some_and(|stored| fits(identity.id, stored))
                {
                    return Ok(Some(identity));
                }
                from = identity.id.0 + 1;
            }
            if is_last_page {
                return Ok(None);
            }
        }
    }
}

/// The stored runs that earlier text of the same input turned out to be. The same text again is another run.
#[derive(Default)]
pub struct Taken {
    ids: HashSet<RunId>,
    first_created: Option<RunId>,
}

impl Taken {
    pub fn add(&mut self, id: RunId, is_created: bool) {
        self.ids.insert(id);
        self.first_created = self.first_created.or(is_created.then_some(id));
    }

    /// The oldest run with this very text that is not taken.
    fn same_text(&self, db: &mut dyn Driver, print: &Fingerprint, with_deleted: bool) -> Result<Option<RunId>> {
        let sql = "SELECT id FROM identities WHERE digest = ?1 AND line_count = ?2 AND line_count > 0 AND deleted <= ?3 ORDER BY id";
        let ids: Vec<RunId> = db.column(sql, &values![print.digest as i64, print.lines as i64, with_deleted])?;
        Ok(ids.into_iter().find(|id| !self.ids.contains(id)))
    }
}

impl Claim {
    pub fn of(start: &RunStart, last_seq: u32) -> Self {
        let covers = start.covers.unwrap_or(last_seq);
        Self {
            uuid: start.uuid,
            fingerprint: start.fingerprint.clone(),
            is_stand_in: start.stand_in,
            covers,
        }
    }

    /// Held from the lookup to the commit, so that one log arriving twice at once is one run.
    pub(super) fn lookup_locks(&self) -> Vec<Lock> {
        let keys = self
            .fingerprint
            .iter()
            .flat_map(|print| [Some(print.place_key), print.time_key])
            .flatten();
        keys.map(|key| Lock::Lookup(lock_id(&key))).collect()
    }

    pub(super) fn find(&self, db: &mut dyn Driver, taken: &Taken) -> Result<Option<Identity>> {
        const ALL: Range<i64> = 0..i64::MAX;
        if let Some(found) = self.uuid.map(|uuid| Identity::by_uuid(db, uuid)).transpose()?.flatten() {
            return Ok(Some(found));
        }
        // A recorded run's uuid settles who it is, and the same text alone is no reason to merge two stored runs.
        let may_look = |print: &&Fingerprint| !self.is_stand_in && (self.uuid.is_none() || !print.is_anonymous());
        let Some(new) = self.fingerprint.as_ref().filter(may_look) else {
            return Ok(None);
        };
        let (place, agrees) = (Value::from(&new.place_key[..]), |_, stored: &Fingerprint| {
            stored.agrees_with(new)
        });
        if let Some(key) = new.time_key {
            return match Identity::first(db, "time_key = ?1", key[..].into(), ALL, agrees)? {
                // A run first seen before its first timestamp was printed has only its place.
                None => Identity::first(db, "place_key = ?1 AND time_key IS NULL", place, ALL, agrees),
                found => Ok(found),
            };
        }
        if !new.is_anonymous() {
            return Identity::first(db, "place_key = ?1", place, ALL, agrees);
        }
        if let Some(id) = taken.same_text(db, new, true)? {
            return Identity::first(db, "id = ?1", id.into(), ALL, agrees);
        }
        let older = 0..taken.first_created.map_or(i64::MAX, |id| id.0);
        Identity::first(db, "place_key = ?1", place, older, |id, stored| {
            !taken.ids.contains(&id) && stored.agrees_with(new)
        })
    }

    /// A stored run with the same undated text, which the user may or may not have meant to import again.
    pub(super) fn twin(&self, db: &mut dyn Driver, taken: &Taken) -> Result<Option<RunId>> {
        let undated = self
            .fingerprint
            .as_ref()
            .filter(|new| new.time_key.is_none() && self.uuid.is_none());
        undated.map_or(Ok(None), |new| taken.same_text(db, new, false))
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

pub(super) fn create(db: &mut dyn Driver, uuid: Uuid, print: Option<&Fingerprint>, is_deleted: bool) -> Result<RunId> {
    let sql = format!(
        "INSERT INTO identities ({FINGERPRINT}, uuid, deleted) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) RETURNING id"
    );
    Ok(db.value(
        &sql,
        &[&fingerprint_values(print)[..], &values![uuid, is_deleted]].concat(),
    )?)
}

/// Gives an identity a new fingerprint, and lifts its tombstone if it has one.
pub(super) fn renew(db: &mut dyn Driver, id: RunId, print: Option<&Fingerprint>) -> Result<()> {
    let sql =
        format!("UPDATE identities SET deleted = 0, ({FINGERPRINT}) = (?1, ?2, ?3, ?4, ?5, ?6, ?7) WHERE id = ?8");
    db.execute(&sql, &[&fingerprint_values(print)[..], &values![id]].concat())?;
    Ok(())
}

impl Store {
    /// Visits every run and tombstone by id, holding no transaction meanwhile.
    pub fn each_identity<E: From<super::Error>>(
        &self,
        mut visit: impl FnMut(Identity) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (sql, mut after) = (
            format!("SELECT {COLUMNS} FROM identities WHERE id > ?1 ORDER BY id LIMIT {PAGE}"),
            RunId::NONE,
        );
        loop {
            let rows = self
                .reader()?
                .db
                .query(&sql, &values![after])
                .map_err(super::Error::from)?;
            if rows.is_empty() {
                return Ok(());
            }
            for row in rows {
                let identity = Identity::take(row).map_err(super::Error::from)?;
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
