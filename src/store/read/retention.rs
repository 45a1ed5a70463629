//! Finds the runs that the retention rules let go.

use super::Reader;
use crate::db::FromRow;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::run::RunRow;

const RUNS_PER_STEP: usize = 200;

/// Gives each run that has a series its `place` there, which is 1 for the newest.
const PLACES_IN_SERIES: &str = "SELECT id, row_number() OVER (PARTITION BY series_id ORDER BY ordered_at DESC, id DESC) AS place \
    FROM runs WHERE id IS NOT NULL AND series_id IS NOT NULL";

/// Deleting the latest run of an open failure would make it seem over, and deleting its first would make it seem newer.
const NOT_NEEDED_FOR_FAILURES: &str = "r.id NOT IN (SELECT run_id FROM open_failures WHERE dry_run = 0) \
    AND r.id NOT IN (SELECT first_run_id FROM open_failures WHERE dry_run = 0)";

/// Deleting the dry run that last predicted a change would make it seem applied.
const NOT_NEEDED_FOR_PENDING_CHANGES: &str = "r.id NOT IN (SELECT run_id FROM predictions WHERE closed_by IS NULL)";

impl Reader<'_> {
    /// Some of the expired runs: those with the lowest ids after `after`.
    pub fn expired(&mut self, rules: &Retention, after: RunId) -> Result<Vec<Run>> {
        let now = Time::from_millis(self.db.now()?);
        let mut conditions = Conditions::default();
        require_reason_to_delete(&mut conditions, rules, now);
        require_no_reason_to_keep(&mut conditions, rules, now);
        conditions.compare("r.id", ">", after);
        conditions.require_visible("r.team", &self.visibility);

        let sql = format!(
            "SELECT {} FROM runs r WHERE {} ORDER BY r.id LIMIT {RUNS_PER_STEP}",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let rows: Vec<RunRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(RunRow::into_run).collect())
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
    conditions.add(format!(
        "NOT EXISTS (SELECT 1 FROM run_labels l WHERE l.run_key = r.run_key AND l.label = {keep_label})"
    ));
}
