//! Keeps the table of failures true to the stored runs.
//!
//! Each failure of a host in a run is a row, which names the first later run of the series that shows it to be over.
//! That depends only on the two runs, so the table comes out the same in whatever order runs arrive or are deleted.
//!
//! `found` reads a run's own failures, and `evidence` judges whether a run closes an earlier one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use super::evidence::Evidence;
use super::run_hosts::{HostInRun, hosts_with_evidence};
use super::{EndedRun, found};
use crate::db::{Driver, FromRow, Result, row, values};
use crate::model::id::RunId;
use crate::model::status::{RunStatus, Status};
use crate::model::time::Time;
use crate::store::conditions::{Conditions, NAMES_PER_QUERY, was_open_before};
use crate::store::rows::columns::{RunKey, is_running};
use crate::store::rows::failure::{Closure, FailedTask, FailureRow, NO_HOST};
use crate::store::rows::run::StoredRun;

/// A failure is mostly closed, or repeated, by its host's next run.
const LATER_RUNS_PER_QUERY: usize = 8;
const MAX_CACHED_RUNS: usize = 64;

/// Whether the run is the only one that shows some failure of a real run to be over.
pub(super) fn would_reopen_without(db: &mut dyn Driver, run: &EndedRun) -> Result<bool> {
    let sql = format!(
        "SELECT {} FROM undismissed_failures f WHERE f.closed_by = ?1 AND f.dry_run = 0",
        FailureRow::select_list("f")
    );
    let closed: Vec<FailureRow> = db.fetch_all(&sql, &values![run.id])?;

    let mut updater = Updater::new(db);
    for failure in closed {
        // Only the runs after this one are to count, so the failure is treated as if it were this run's.
        let moved = FailureRow {
            ordered_at: run.ordered_at,
            run_id: run.id,
            ..failure
        };
        if updater.find_closure(&moved)?.closed_by.is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn update(db: &mut dyn Driver, removed: &[EndedRun], added: &[EndedRun]) -> Result<()> {
    let mut updater = Updater::new(db);
    for run in removed {
        updater.remove_run(run)?;
    }
    for run in added {
        updater.add_run(run)?;
    }
    let changed_ids = Vec::from_iter(updater.changed_ids);
    for ids in changed_ids.chunks(NAMES_PER_QUERY) {
        mark_latest_rows(db, ids)?;
    }
    Ok(())
}

/// Sets `is_latest` anew in the rows of these failures.
fn mark_latest_rows(db: &mut dyn Driver, failure_ids: &[String]) -> Result<()> {
    let mut conditions = Conditions::default();
    let names = conditions.names_table(failure_ids);
    let clear = format!(
        "{names} UPDATE failures SET is_latest = 0 WHERE is_latest = 1 AND failure_id IN (SELECT name FROM names)"
    );
    db.execute(&clear, &conditions.parameters)?;

    let of_latest = "FROM failures o WHERE o.failure_id = names.name AND o.closed_by IS NULL \
        ORDER BY o.ordered_at DESC, o.run_id DESC LIMIT 1";
    let mark = format!(
        "{names} UPDATE failures SET is_latest = 1 WHERE (run_key, host, number) IN ( \
             SELECT (SELECT o.run_key {of_latest}), (SELECT o.host {of_latest}), (SELECT o.number {of_latest}) FROM names)"
    );
    db.execute(&mark, &conditions.parameters)?;
    Ok(())
}

struct Updater<'a> {
    db: &'a mut dyn Driver,
    evidence_by_run: HashMap<RunKey, Evidence>,
    /// The failures of which a row has been added, removed, closed or opened again.
    changed_ids: BTreeSet<String>,
}

row! {
    /// An earlier failure of a host that took part in the run that is being added.
    struct EarlierFailure {
        host: String,
        task: FailedTask,
    }
}

row! {
    /// A later run of a failure's series that had its host.
    struct LaterRun {
        key as "run_key": RunKey,
        id: RunId,
        ordered_at: Time,
        host_number: u32,
        host_status: Status,
        /// These are from the row of the very same failure in that run, if it has one.
        closed_by: Option<RunId>,
        closed_at: Option<i64>,
    }
}

impl<'a> Updater<'a> {
    fn new(db: &'a mut dyn Driver) -> Self {
        Self {
            db,
            evidence_by_run: HashMap::new(),
            changed_ids: BTreeSet::new(),
        }
    }

    fn remove_run(&mut self, run: &EndedRun) -> Result<()> {
        let sql = "DELETE FROM failures WHERE run_key = ?1 RETURNING failure_id";
        self.changed_ids
            .extend(self.db.fetch_column(sql, &values![run.stored.key])?);

        // The newest goes first, so that an older row of the same failure can take its answer from that one.
        let sql = format!(
            "SELECT {} FROM failures f WHERE f.closed_by = ?1 ORDER BY f.ordered_at DESC, f.run_id DESC",
            FailureRow::select_list("f")
        );
        for failure in self.db.fetch_all::<FailureRow>(&sql, &values![run.id])? {
            let Closure { closed_by, closed_at } = self.find_closure(&failure)?;
            self.db.execute(
                "UPDATE failures SET closed_by = ?1, closed_at = ?2 WHERE run_key = ?3 AND host = ?4 AND number = ?5",
                &values![closed_by, closed_at, failure.run_key, failure.host, failure.number],
            )?;
            self.changed_ids.insert(failure.failure_id);
        }
        Ok(())
    }

    fn add_run(&mut self, run: &EndedRun) -> Result<()> {
        let mut failures = found::failures_of(self.db, run)?;
        if !failures.is_empty() && self.has_later_run(run)? {
            for failure in &mut failures {
                failure.closure = self.find_closure(failure)?;
            }
        }
        self.changed_ids
            .extend(failures.iter().map(|failure| failure.failure_id.clone()));
        self.db.insert(failures)?;
        self.close_earlier_failures(run)
    }

    fn has_later_run(&mut self, run: &EndedRun) -> Result<bool> {
        let sql = "SELECT r.id FROM runs r WHERE r.series_id = ?1 AND (r.ordered_at, r.id) > (?2, ?3) LIMIT 1";
        let parameters = values![run.series_id.as_str(), run.ordered_at, run.id];
        let later: Option<RunId> = self.db.fetch_value(sql, &parameters)?;
        Ok(later.is_some())
    }

    fn close_earlier_failures(&mut self, run: &EndedRun) -> Result<()> {
        if run.stored.row.status.has_finished() {
            self.close(run, NO_HOST, FailedTask::default())?;
        }

        // A host that has only ever been unreachable may have many open rows, which this run cannot close.
        let hosts = hosts_with_evidence(self.db, run.stored.key)?;
        let sql = format!(
            "SELECT DISTINCT f.host, f.task FROM failures f WHERE f.series_id = ?1 AND {} AND f.host IN",
            was_open_before("f", "?2", "?3")
        );
        let parameters = values![run.series_id.as_str(), run.ordered_at, run.id];
        let names = hosts.keys().map(String::as_str);
        let mut evidence = Evidence::new(run.stored.clone());
        for earlier in self.db.fetch_all_in::<EarlierFailure>(&sql, &parameters, names)? {
            if evidence.closes(self.db, hosts[&earlier.host], &earlier.task)? {
                self.close(run, &earlier.host, earlier.task)?;
            }
        }
        Ok(())
    }

    fn close(&mut self, run: &EndedRun, host: &str, task: FailedTask) -> Result<()> {
        let sql = format!(
            "UPDATE failures AS f SET closed_at = ?2, closed_by = ?3 \
             WHERE f.series_id = ?1 AND {} AND f.host = ?4 AND f.task = ?5 RETURNING failure_id",
            was_open_before("f", "?2", "?3")
        );
        let parameters = values![run.series_id.as_str(), run.ordered_at, run.id, host, task];
        self.changed_ids.extend(self.db.fetch_column(&sql, &parameters)?);
        Ok(())
    }

    /// Goes through the host's later runs of the series, up to the first that closes the failure.
    fn find_closure(&mut self, failure: &FailureRow) -> Result<Closure> {
        if failure.host == NO_HOST {
            return self.next_finished_run(failure);
        }

        let mut later_runs = self.later_runs(failure, failure.ordered_at, failure.run_id)?;
        while let Some(last) = later_runs.last() {
            for later in &later_runs {
                if let Some(closure) = self.closure_from(later, failure)? {
                    return Ok(closure);
                }
            }
            later_runs = self.later_runs(failure, last.ordered_at, last.id)?;
        }
        Ok(Closure::OPEN)
    }

    /// What a later run says about a failure's closure, or `None` if the runs after it must be looked at.
    fn closure_from(&mut self, later: &LaterRun, failure: &FailureRow) -> Result<Option<Closure>> {
        if let Some(closed_at) = later.closed_at {
            // It had the very same failure, so whatever closes that one closes this one.
            return Ok(Some(Closure {
                closed_by: later.closed_by,
                closed_at,
            }));
        }

        if self.evidence_by_run.len() == MAX_CACHED_RUNS {
            self.evidence_by_run.clear();
        }
        let evidence = match self.evidence_by_run.entry(later.key) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(entry) => entry.insert(Evidence::new(StoredRun::by_key(self.db, later.key)?)),
        };
        let host = HostInRun {
            number: later.host_number,
            status: later.host_status,
        };
        let closure = Closure::by(later.id, later.ordered_at);
        Ok(evidence.closes(self.db, host, &failure.task)?.then_some(closure))
    }

    /// The next few runs of the failure's series that had its host, after the one with this time and id.
    fn later_runs(&mut self, failure: &FailureRow, after: Time, after_id: RunId) -> Result<Vec<LaterRun>> {
        let sql = format!(
            "SELECT r.run_key, r.id, r.ordered_at, h.number AS host_number, h.status AS host_status, \
                 f.closed_by, f.closed_at \
             FROM run_hosts h CROSS JOIN runs r \
             LEFT JOIN failures f ON f.run_key = r.run_key AND f.host = ?1 AND f.series_id = ?2 AND f.task = ?3 \
             WHERE h.name = ?1 AND h.started_at >= ?4 AND r.run_key = h.run_key AND r.series_id = ?2 \
             AND r.id IS NOT NULL AND NOT {} AND (h.started_at, r.id) > (?4, ?5) \
             ORDER BY h.started_at, r.id LIMIT {LATER_RUNS_PER_QUERY}",
            is_running("r.status")
        );
        let parameters = values![
            failure.host.as_str(),
            failure.series_id.as_str(),
            failure.task.clone(),
            after,
            after_id
        ];
        self.db.fetch_all(&sql, &parameters)
    }

    fn next_finished_run(&mut self, failure: &FailureRow) -> Result<Closure> {
        let sql = "SELECT r.id AS closed_by, r.ordered_at AS closed_at FROM runs r \
            WHERE r.series_id = ?1 AND (r.ordered_at, r.id) > (?2, ?3) AND r.id IS NOT NULL AND r.status IN (?4, ?5) \
            ORDER BY r.ordered_at, r.id LIMIT 1";
        let parameters = values![
            failure.series_id.as_str(),
            failure.ordered_at,
            failure.run_id,
            RunStatus::Succeeded,
            RunStatus::Failed
        ];
        Ok(self.db.fetch_first(sql, &parameters)?.unwrap_or(Closure::OPEN))
    }
}
