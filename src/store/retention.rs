//! Finds and deletes the runs that retention lets go.

use super::conditions::Conditions;
use super::run_row::{COLUMNS, RunRow, into_runs};
use super::{Reader, Result, Store, remove, run_lock};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::model::status::RunStatus;
use crate::model::time::Time;

const RUNS_PER_STEP: usize = 200;

impl Reader<'_> {
    /// The next such runs after this id.
    pub fn expired(&mut self, rules: &Retention, after: RunId) -> Result<Vec<Run>> {
        let (now, mut conditions) = (Time::from_millis(self.db.now()?), Conditions::default());
        let mut reasons = vec!["FALSE".to_owned()];
        reasons.extend(
            rules
                .max_age
                .map(|age| format!("r.started_at < {}", conditions.bind(age.before(now)))),
        );
        reasons.extend(rules.runs_per_series.map(|count| {
            format!(
                "r.id IN (SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY series ORDER BY started_at DESC, id DESC) AS place \
                 FROM runs WHERE id IS NOT NULL AND series IS NOT NULL) ranked WHERE place > {})",
                conditions.bind(count.get())
            )
        }));
        conditions.add(format!("({}) AND r.status <> 'running'", reasons.join(" OR ")));
        if let Some(age) = rules.failed_max_age {
            let cutoff = conditions.bind(age.before(now));
            conditions.add(format!("(r.status = 'succeeded' OR r.started_at < {cutoff})"));
        }
        let label = conditions.bind(rules.keep_label());
        conditions.add(format!(
            "NOT EXISTS (SELECT 1 FROM run_labels l WHERE l.run_key = r.run_key AND l.label = {label})"
        ));
        conditions.compare("r.id >", Some(after));
        let sql = format!(
            "SELECT {COLUMNS} FROM runs r WHERE {} ORDER BY r.id LIMIT {RUNS_PER_STEP}",
            conditions.clause()
        );
        into_runs(self.db.query(&sql, &conditions.parameters)?)
    }
}

impl Store {
    /// Deletes a run that was found expired. False if it has since been kept, or another process has the upkeep.
    pub fn expire(&self, run: &Run, rules: &Retention) -> Result<bool> {
        let key = self.write(&[run_lock(run.uuid)], |db| {
            let is_kept = |row: &RunRow| {
                row.status == RunStatus::Running || row.metadata.labels.iter().any(|label| label == rules.keep_label())
            };
            match RunRow::by_id(db, run.id)?.filter(|row| !is_kept(row)) {
                Some(row) if db.take_upkeep_turn()? => remove::bury(db, &row).map(|()| Some(row.key)),
                _ => Ok(None),
            }
        })?;
        key.map_or(Ok(false), |key| self.purge(key).map(|()| true))
    }
}
