//! Where each host of a series stands: the run that it last completed, and any since that it did not.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::Reader;
use crate::db::{FromRow, row, values};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::status::HostOutcome;
use crate::model::time::Time;
use crate::model::variables::Variables;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::run::StoredRun;

#[derive(Default)]
pub struct SeriesHost {
    pub completion: Option<Completion>,
    /// The latest run after that one which it is not known to have completed.
    pub unfinished_run: Option<RunId>,
    pub outcome: Option<HostOutcome>,
    /// Whether any of the runs that it has left unfinished since its completion has changed it.
    pub is_unsettled: bool,
}

#[derive(Clone)]
pub struct Completion {
    pub run: Rc<CompletedRun>,
    /// The run's variables, with this host's own values of those that varied.
    pub variables: Option<Rc<Variables>>,
}

pub struct CompletedRun {
    pub id: RunId,
    pub started_at: Time,
    pub ordered_at: Time,
    pub git_commit: Option<String>,
    pub git_dirty: Option<bool>,
    pub are_options_known: bool,
    has_varying_variables: bool,
}

row! {
    struct LatestRun {
        host: String,
        run_key: RunKey,
    }
}

row! {
    struct UnfinishedRun {
        host: String,
        id: RunId,
        outcome: Option<HostOutcome>,
        has_changed: bool,
    }
}

impl Reader<'_> {
    /// The hosts that have completed this run's series, or that one of its runs has left unfinished.
    pub fn hosts_of_series(&mut self, run: &Run) -> Result<BTreeMap<String, SeriesHost>> {
        let series_id = self.find_run(run.reference())?.row.series_id();
        let sql = "SELECT host, run_key FROM latest_runs WHERE scope_id = ?1 ORDER BY run_key";
        let latest_runs: Vec<LatestRun> = self.db.fetch_all(sql, &values![series_id.clone()])?;
        let mut completions = self.completions_of(&latest_runs)?;

        let mut hosts = BTreeMap::new();
        for rows in latest_runs.chunk_by(|row, next| row.run_key == next.run_key) {
            let key = rows[0].run_key;
            let completion = completions.remove(&key).expect("each run was read in this transaction");
            for LatestRun { host, .. } in rows {
                let state = SeriesHost {
                    completion: Some(self.with_own_variables(completion.clone(), key, host)?),
                    ..SeriesHost::default()
                };
                hosts.insert(host.clone(), state);
            }
        }

        for unfinished in self.unfinished_since_completion(series_id)? {
            let state = hosts.entry(unfinished.host).or_default();
            state.unfinished_run = Some(unfinished.id);
            state.outcome = unfinished.outcome;
            state.is_unsettled = unfinished.has_changed;
        }
        Ok(hosts)
    }

    /// The hosts that any run has selected from this run's inventory.
    pub fn hosts_of_inventory(&mut self, run: &Run) -> Result<Vec<String>> {
        let row = self.find_run(run.reference())?.row;
        let sql = "SELECT host FROM latest_runs WHERE scope_id = ?1";
        Ok(self
            .db
            .fetch_column(sql, &values![row.metadata.inventory_id(row.team.as_ref())])?)
    }

    fn completions_of(&mut self, latest_runs: &[LatestRun]) -> Result<HashMap<RunKey, Completion>> {
        let mut keys: Vec<_> = latest_runs.iter().map(|row| row.run_key).collect();
        keys.dedup();
        let sql = format!("SELECT {} FROM runs r WHERE r.run_key IN", StoredRun::select_list("r"));
        let mut completions = HashMap::new();
        for StoredRun { key, row } in self.db.fetch_all_in(&sql, &[], keys)? {
            let run = CompletedRun {
                id: row.visible_id(),
                started_at: row.started_at,
                ordered_at: row.ordered_at(),
                are_options_known: row.are_options_known(),
                git_commit: row.metadata.git_commit,
                git_dirty: row.metadata.git_dirty,
                has_varying_variables: row.metadata.varying_variables.is_some_and(|names| !names.is_empty()),
            };
            let completion = Completion {
                run: Rc::new(run),
                variables: row.metadata.variables.map(Rc::new),
            };
            completions.insert(key, completion);
        }
        Ok(completions)
    }

    fn with_own_variables(&mut self, mut completion: Completion, key: RunKey, host: &str) -> Result<Completion> {
        if !completion.run.has_varying_variables {
            return Ok(completion);
        }
        let selected = self.selected_hosts(key)?.by_name.get(host);
        if let Some(own) = selected.and_then(|selected| selected.variables.as_deref()) {
            let variables = Rc::make_mut(completion.variables.get_or_insert_default());
            variables.extend(own.clone());
            // Null stands for a variable that the host lacks.
            variables.retain(|_, value| !value.is_null());
        }
        Ok(completion)
    }

    /// For each host, the latest of the runs that it has left unfinished since it last completed one.
    fn unfinished_since_completion(&mut self, series_id: Option<String>) -> Result<Vec<UnfinishedRun>> {
        let sql = "SELECT host, id, outcome, has_changed FROM ( \
                SELECT u.host, r.id, u.outcome, \
                    max(u.has_changed) OVER (PARTITION BY u.host) AS has_changed, \
                    row_number() OVER (PARTITION BY u.host ORDER BY u.ordered_at DESC, r.id DESC) AS place \
                FROM unfinished_hosts u CROSS JOIN runs r \
                LEFT JOIN latest_runs l ON l.scope_id = ?1 AND l.host = u.host \
                WHERE u.series_id = ?1 AND r.run_key = u.run_key \
                AND (l.run_id IS NULL OR (u.ordered_at, r.id) > (l.ordered_at, l.run_id))) ranked \
            WHERE place = 1";
        Ok(self.db.fetch_all(sql, &values![series_id])?)
    }
}
