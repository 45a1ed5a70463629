//! Changes a stored run's name and labels.

use super::failures::RunChanges;
use super::{run_lock, save_labels};
use crate::model::objects::{RunDetail, RunRef};
use crate::model::run_metadata::RunMetadata;
use crate::store::Store;
use crate::store::error::{Error, Result};
use crate::store::rows::run::StoredRun;

#[derive(Default)]
pub enum NameEdit {
    #[default]
    Keep,
    Remove,
    Set(String),
}

pub struct RunEdit {
    pub name: NameEdit,
    /// These replace the run's labels. `None` leaves them as they are.
    pub labels: Option<Vec<String>>,
}

impl RunEdit {
    fn apply(self, metadata: &mut RunMetadata) {
        match self.name {
            NameEdit::Keep => {}
            NameEdit::Remove => metadata.name = None,
            NameEdit::Set(name) => metadata.name = Some(name.trim().to_owned()),
        }
        if let Some(labels) = self.labels {
            metadata.labels.clear();
            metadata.add_labels(labels);
        }
    }
}

impl Store {
    /// Applies the edit, and gives the run as it then is.
    pub fn edit_run(&self, run: RunRef, edit: RunEdit) -> Result<RunDetail> {
        let found = StoredRun::find(&mut *self.begin_reading()?, run)?.row;
        let id = found.visible_id();
        self.write(&[run_lock(found.uuid)], |db| {
            // The run is read again because it may have changed before the lock was taken.
            let mut stored = StoredRun::by_id(db, id)?.ok_or(Error::NoSuchRun(run))?;
            // A new name moves the run to another series.
            let mut changes = RunChanges::default();
            changes.remove(&stored);
            edit.apply(&mut stored.row.metadata);
            stored.row.update(db, stored.key)?;
            save_labels(db, &stored)?;
            changes.add(&stored);
            Ok(changes.apply(db)?)
        })?;
        self.reader()?.run(RunRef::Id(id))
    }
}
