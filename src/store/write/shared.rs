//! Adds and deletes the rows that runs share: task kinds, source files and sets of facts.

use std::collections::HashMap;

use crate::db::{Driver, Lock, Result, row, values};
use crate::model::event::TaskKind;
use crate::store::rows::columns::{KindId, RunKey};
use crate::store::rows::facts::{FactSetDigest, FactSetRow};
use crate::store::rows::shared::{FileDigest, FileRow, KindRow};

/// The shared rows that a batch refers to.
#[derive(Default)]
pub struct SharedRows<'a> {
    kinds: HashMap<KindId, &'a TaskKind>,
    files: HashMap<FileDigest, &'a FileRow>,
    fact_sets: HashMap<FactSetDigest, &'a FactSetRow>,
}

row! {
    struct StoredKind {
        id: KindId,
    }
}

row! {
    struct StoredFile {
        digest: FileDigest,
    }
}

row! {
    struct StoredFactSet {
        digest: FactSetDigest,
    }
}

impl<'a> SharedRows<'a> {
    pub fn add_kind(&mut self, id: KindId, kind: &'a TaskKind) {
        self.kinds.insert(id, kind);
    }

    pub fn add_file(&mut self, file: &'a FileRow) {
        self.files.insert(file.digest, file);
    }

    pub fn add_fact_set(&mut self, set: &'a FactSetRow) {
        self.fact_sets.insert(set.digest, set);
    }

    /// Inserts those that the database lacks. Usually it has them all, and then no exclusive lock is taken.
    pub fn insert_missing(mut self, db: &mut dyn Driver) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        db.lock(&[Lock::UseShared])?;
        self.forget_stored(db)?;
        if self.is_empty() {
            return Ok(());
        }

        db.lock(&[Lock::AddShared])?;
        // Another writer may have added some while this one waited for the lock.
        self.forget_stored(db)?;
        db.insert(self.kinds.into_iter().map(|(id, kind)| KindRow::new(id, kind.clone())))?;
        db.insert(self.files.into_values().cloned())?;
        db.insert(self.fact_sets.into_values().cloned())?;
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.files.is_empty() && self.fact_sets.is_empty()
    }

    /// Leaves only the rows that are not in the database.
    fn forget_stored(&mut self, db: &mut dyn Driver) -> Result<()> {
        let sql = "SELECT id FROM task_kinds WHERE id IN";
        for StoredKind { id } in db.fetch_all_in(sql, &[], self.kinds.keys().copied())? {
            self.kinds.remove(&id);
        }
        let sql = "SELECT digest FROM files WHERE digest IN";
        for StoredFile { digest } in db.fetch_all_in(sql, &[], self.files.keys().copied())? {
            self.files.remove(&digest);
        }
        let sql = "SELECT digest FROM fact_sets WHERE digest IN";
        for StoredFactSet { digest } in db.fetch_all_in(sql, &[], self.fact_sets.keys().copied())? {
            self.fact_sets.remove(&digest);
        }
        Ok(())
    }
}

/// Deletes the shared rows that no other run uses. The run's tasks, files and gatherings must be deleted in the
/// same transaction.
pub fn delete_rows_used_only_by(db: &mut dyn Driver, run_key: RunKey) -> Result<()> {
    db.lock(&[Lock::DeleteShared])?;
    db.execute(
        "DELETE FROM task_kinds WHERE id IN (SELECT kind_id FROM tasks WHERE run_key = ?1) \
         AND NOT EXISTS (SELECT 1 FROM tasks other WHERE other.kind_id = task_kinds.id AND other.run_key <> ?1)",
        &values![run_key],
    )?;
    db.execute(
        "DELETE FROM files WHERE digest IN (SELECT digest FROM run_files WHERE run_key = ?1) \
         AND NOT EXISTS (SELECT 1 FROM run_files other WHERE other.digest = files.digest AND other.run_key <> ?1)",
        &values![run_key],
    )?;
    db.execute(
        "DELETE FROM fact_sets WHERE digest IN (SELECT fact_set FROM gatherings WHERE run_key = ?1) \
         AND NOT EXISTS (SELECT 1 FROM gatherings other WHERE other.fact_set = fact_sets.digest AND other.run_key <> ?1)",
        &values![run_key],
    )?;
    Ok(())
}
