//! Finds the runs that the retention rules let go.

use crate::db::FromRow;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::store::Store;
use crate::store::conditions::{Conditions, has_label};
use crate::store::error::Result;
use crate::store::rows::run::RunRow;

const RUNS_PER_STEP: usize = 200;

/// Gives each run that has a series its `place` there, which is 1 for the newest.
const PLACES_IN_SERIES: &str = "SELECT id, row_number() OVER (PARTITION BY series_id ORDER BY ordered_at DESC, id DESC) AS place \
    FROM runs WHERE id IS NOT NULL AND series_id IS NOT NULL";

/// Deleting the latest run of an open failure would make it seem over, and deleting its first would make it seem newer.
const NOT_NEEDED_FOR_FAILURES: &str = "NOT EXISTS ( \
    SELECT 1 FROM undismissed_failures f WHERE f.run_key = r.run_key \
    AND f.closed_by IS NULL AND f.dry_run = 0 AND (f.is_latest = 1 OR NOT EXISTS ( \
        SELECT 1 FROM undismissed_failures o WHERE o.failure_id = f.failure_id AND o.closed_by IS NULL \
        AND (o.ordered_at, o.run_id) < (f.ordered_at, f.run_id))))";

/// Deleting the dry run that last predicted a change would make it seem applied.
const NOT_NEEDED_FOR_PENDING_CHANGES: &str =
    "NOT EXISTS (SELECT 1 FROM predictions w WHERE w.run_key = r.run_key AND w.closed_by IS NULL)";

/// The expired runs, a few at a time, in the order of their ids.
pub struct ExpiredRuns<'a> {
    store: &'a Store,
    rules: &'a Retention,
    /// The runs that have a reason to be deleted. That takes ranking every series, so it is worked out only once.
    candidates: std::vec::IntoIter<RunId>,
}

impl<'a> ExpiredRuns<'a> {
    pub fn find(store: &'a Store, rules: &'a Retention) -> Result<Self> {
        let mut db = store.begin_reading()?;
        let mut conditions = Conditions::default();
        require_reason_to_delete(&mut conditions, rules, Time::from_millis(db.now()?));
        let sql = format!(
            "SELECT r.id FROM runs r WHERE r.id IS NOT NULL AND {} ORDER BY r.id",
            conditions.clause()
        );
        Ok(Self {
            store,
            rules,
            candidates: db.fetch_column(&sql, &conditions.parameters)?.into_iter(),
        })
    }

    /// Those of the next few candidates that have no reason to be kept. It is `None` when no candidate is left.
    pub fn next_runs(&mut self) -> Result<Option<Vec<Run>>> {
        let ids: Vec<RunId> = self.candidates.by_ref().take(RUNS_PER_STEP).collect();
        if ids.is_empty() {
            return Ok(None);
        }
        let mut db = self.store.begin_reading()?;
        let mut conditions = Conditions::default();
        require_no_reason_to_keep(&mut conditions, self.rules, Time::from_millis(db.now()?));
        let sql = format!(
            "SELECT {} FROM runs r WHERE {} AND r.id IN",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let mut rows: Vec<RunRow> = db.fetch_all_in(&sql, &conditions.parameters, ids)?;
        rows.sort_by_key(|row| row.id);
        Ok(Some(rows.into_iter().map(RunRow::into_run).collect()))
    }
}

fn require_reason_to_delete(conditions: &mut Conditions, rules: &Retention, now: Time) {
    // Starting from FALSE means that rules which give no reason delete nothing.
    let mut reasons = vec!["FALSE".to_owned()];
    if let Some(max_age) = rules.max_age {
        let cutoff = conditions.bind(max_age.before(now));
        reasons.push(format!("r.ordered_at < {cutoff}"));
    }
    if let Some(runs_per_series) = rules.runs_per_series {
        let kept_count = conditions.bind(runs_per_series.get());
        reasons.push(format!(
            "r.id IN (SELECT id FROM ({PLACES_IN_SERIES}) ranked WHERE place > {kept_count})"
        ));
    }
    conditions.any_of(reasons);
}

fn require_no_reason_to_keep(conditions: &mut Conditions, rules: &Retention, now: Time) {
    conditions.compare("r.status", "<>", RunStatus::Running);
    if let Some(failed_max_age) = rules.failed_max_age {
        let succeeded = conditions.bind(RunStatus::Succeeded);
        let cutoff = conditions.bind(failed_max_age.before(now));
        conditions.add(format!("(r.status = {succeeded} OR r.ordered_at < {cutoff})"));
    }
    conditions.add(NOT_NEEDED_FOR_FAILURES);
    conditions.add(NOT_NEEDED_FOR_PENDING_CHANGES);
    let keep_label = conditions.bind(rules.keep_label());
    let is_kept = has_label("r.run_key", &format!("l.label = {keep_label}"));
    conditions.add(format!("NOT {is_kept}"));
}
