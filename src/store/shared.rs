//! The rows that runs share, each named by a digest of its content: task kinds and source files.

use std::collections::HashMap;

use super::Result;
use super::blocks::compress;
use super::columns::{AsJson, take_json};
use crate::db::{self, Driver, Lock, Row, Value, values};
use crate::model::event::TaskKind;

pub const KIND_COLUMNS: &str = "k.name, k.action, k.role, k.tags, k.path, k.line, k.handler";

pub fn kind_id(kind: &TaskKind) -> i64 {
    let TaskKind {
        name,
        action,
        role,
        tags,
        path,
        line,
        handler,
    } = kind;
    let text = serde_json::to_vec(&(name, action, role, tags, path, line, handler)).expect("a kind is plain data");
    i64::from_le_bytes(
        *blake3::hash(&text)
            .as_bytes()
            .first_chunk()
            .expect("a digest has 32 bytes"),
    )
}

pub fn take_kind(row: &mut Row) -> db::Result<TaskKind> {
    Ok(TaskKind {
        name: row.take()?,
        action: row.take()?,
        role: row.take()?,
        tags: take_json(row)?,
        path: row.take()?,
        line: row.take()?,
        handler: row.take()?,
    })
}

pub struct SharedFile {
    pub digest: [u8; 32],
    size: i64,
    data: Vec<u8>,
}

impl SharedFile {
    pub fn new(content: &str) -> Self {
        let bytes = content.as_bytes();
        Self {
            digest: blake3::hash(bytes).into(),
            size: bytes.len() as i64,
            data: compress(bytes),
        }
    }
}

/// The shared rows that a batch refers to.
#[derive(Default)]
pub struct Wanted<'a> {
    pub kinds: HashMap<i64, &'a TaskKind>,
    pub files: HashMap<&'a [u8], &'a SharedFile>,
}

impl Wanted<'_> {
    pub fn save(mut self, db: &mut dyn Driver) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        db.lock(&[Lock::UseShared])?;
        self.drop_stored(db)?;
        if self.is_empty() {
            return Ok(());
        }
        db.lock(&[Lock::AddShared])?;
        self.drop_stored(db)?;
        let kinds = self.kinds.into_iter().flat_map(|(id, kind)| {
            let TaskKind {
                name,
                action,
                role,
                tags,
                path,
                line,
                handler,
            } = kind.clone();
            values![id, name, action, role, tags.map(AsJson), path, line, handler]
        });
        db.insert_all(
            "task_kinds",
            "id, name, action, role, tags, path, line, handler",
            &kinds.collect::<Vec<_>>(),
        )?;
        let files = self
            .files
            .into_iter()
            .flat_map(|(digest, file)| values![digest, file.size, &file.data[..]]);
        Ok(db.insert_all("files", "digest, size, data", &files.collect::<Vec<_>>())?)
    }

    fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.files.is_empty()
    }

    fn drop_stored(&mut self, db: &mut dyn Driver) -> Result<()> {
        let ids: Vec<Value> = self.kinds.keys().map(|&id| id.into()).collect();
        for mut row in db.query_in("SELECT id FROM task_kinds WHERE id IN", &[], &ids)? {
            self.kinds.remove(&row.take()?);
        }
        let digests: Vec<Value> = self.files.keys().map(|&digest| digest.into()).collect();
        for mut row in db.query_in("SELECT digest FROM files WHERE digest IN", &[], &digests)? {
            self.files.remove(&row.take::<Vec<u8>>()?[..]);
        }
        Ok(())
    }
}

/// Deletes the shared rows that only this run uses. Its own references must go in the same transaction.
pub fn release(db: &mut dyn Driver, run_key: i64) -> Result<()> {
    db.lock(&[Lock::SweepShared])?;
    for (table, id, user, reference) in [
        ("task_kinds", "id", "tasks", "kind_id"),
        ("files", "digest", "run_files", "digest"),
    ] {
        let sql = format!(
            "DELETE FROM {table} WHERE {id} IN (SELECT {reference} FROM {user} WHERE run_key = ?1) \
             AND NOT EXISTS (SELECT 1 FROM {user} u WHERE u.{reference} = {table}.{id} AND u.run_key <> ?1)"
        );
        db.execute(&sql, &values![run_key])?;
    }
    Ok(())
}
