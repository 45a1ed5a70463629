//! Dismisses open failures, as for a host that was retired. If the host fails again, that is a new open failure.

use serde_json::json;

use crate::db::{Driver, FromRow, row, values};
use crate::model::access::{AuditAction, Authority};
use crate::store::error::{Error, Result};
use crate::store::rows::failure::{DismissalRow, FailureRow, NO_HOST};
use crate::store::rows::run::StoredRun;
use crate::store::{Store, audit};

row! {
    /// One of a run's failures, by what stays the same when the run changes its series.
    pub struct FailurePlace {
        host: String,
        number: u32,
    }
}

/// The failures of this run that have been dismissed.
pub fn dismissed_in(db: &mut dyn Driver, run: &StoredRun) -> Result<Vec<FailurePlace>> {
    let sql = "SELECT host, number FROM failures WHERE run_key = ?1 \
        EXCEPT SELECT host, number FROM undismissed_failures WHERE run_key = ?1";
    Ok(db.fetch_all(sql, &values![run.key])?)
}

/// Dismisses those failures under the ids that they have now.
pub fn dismiss_again(db: &mut dyn Driver, run: &StoredRun, places: Vec<FailurePlace>) -> Result<()> {
    let sql = "SELECT failure_id FROM undismissed_failures WHERE run_key = ?1 AND host = ?2 AND number = ?3";
    for place in places {
        let failure_id: Option<String> = db.fetch_value(sql, &values![run.key, place.host, place.number])?;
        if let Some(failure_id) = failure_id {
            dismiss_through(db, failure_id, run)?;
        }
    }
    Ok(())
}

fn dismiss_through(db: &mut dyn Driver, failure_id: String, run: &StoredRun) -> Result<()> {
    let dismissal = DismissalRow {
        failure_id,
        through_at: run.row.ordered_at(),
        through_uuid: run.row.uuid,
    };
    Ok(db.upsert(&["failure_id"], [dismissal])?)
}

impl Store {
    pub fn dismiss(&self, authority: &Authority, failure_id: &str) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM open_failures f WHERE f.failure_id = ?1",
            FailureRow::select_list("f")
        );
        let not_found = || Error::NoSuchFailure(failure_id.to_owned());
        self.write(&[], |db| {
            let failure = db
                .fetch_first::<FailureRow>(&sql, &values![failure_id])?
                .filter(|failure| authority.visibility.includes(failure.team.as_ref()))
                .ok_or_else(not_found)?;
            let run = StoredRun::by_id(db, failure.run_id)?.ok_or_else(not_found)?;
            dismiss_through(db, failure.failure_id, &run)?;

            let mut act = audit::act_on_run(AuditAction::Dismiss, &run.row).before(json!({
                "series": run.row.metadata.series(),
                "host": Some(failure.host).filter(|host| host != NO_HOST),
                "task": failure.task_name,
            }));
            act.target = format!("failure {failure_id}");
            audit::record_for_run(db, &authority.who, &run.row, act)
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
