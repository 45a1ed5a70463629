//! Dismisses open failures, as for a host that was retired. If the host fails again, that is a new open failure.

use crate::db::{FromRow, values};
use crate::store::Store;
use crate::store::error::{Error, Result};
use crate::store::rows::failure::DismissalRow;

impl Store {
    pub fn dismiss(&self, failure_id: &str) -> Result<()> {
        self.write(&[], |db| {
            let sql = "SELECT f.failure_id, f.ordered_at AS through_at, r.uuid AS through_uuid \
                FROM open_failures f JOIN runs r ON r.run_key = f.run_key WHERE f.failure_id = ?1";
            let dismissal: Option<DismissalRow> = db.fetch_first(sql, &values![failure_id])?;
            let dismissal = dismissal.ok_or_else(|| Error::NoSuchFailure(failure_id.to_owned()))?;
            Ok(db.upsert(&["failure_id"], [dismissal])?)
        })
    }

    /// Adds the dismissals of another database, unless this one has dismissed the same failure up to a later run.
    pub fn copy_dismissals_from(&self, source: &Store) -> Result<()> {
        let sql = format!("SELECT {} FROM dismissals d", DismissalRow::select_list("d"));
        let dismissals: Vec<DismissalRow> = source.begin_reading()?.fetch_all(&sql, &[])?;
        self.write(&[], |db| {
            for dismissal in dismissals {
                db.execute(
                    "DELETE FROM dismissals WHERE failure_id = ?1 AND through_at < ?2",
                    &values![dismissal.failure_id.as_str(), dismissal.through_at],
                )?;
                db.insert_if_new(dismissal)?;
            }
            Ok(())
        })
    }
}
