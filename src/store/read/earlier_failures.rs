//! Finds the earlier runs whose failures at a task were still open when a run began.

use std::collections::{BTreeSet, HashSet};

use super::Reader;
use crate::db::row;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::time::Time;
use crate::store::conditions::{Conditions, NAMES_PER_QUERY, was_open_before};
use crate::store::error::Result;
use crate::store::rows::columns::has_not_succeeded;
use crate::store::rows::failure::Closure;

/// Many hosts share their runs, so past this many it is quicker to go through the runs than through each host's rows.
const MAX_HOSTS_READ_SINGLY: usize = 8;

row! {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct EarlierRun {
        ordered_at: Time,
        run_id: RunId,
    }
}

impl Reader<'_> {
    /// The earlier runs in which one of the hosts failed at this task, with nothing since to close it, oldest first.
    pub fn runs_failing_before(
        &mut self,
        run: &Run,
        play: Option<&str>,
        task: Option<&str>,
        hosts: &HashSet<String>,
    ) -> Result<Vec<RunId>> {
        let Some(series_id) = &run.series_id else {
            return Ok(Vec::new());
        };
        let mut at_task = Conditions::default();
        // The queries take these three as `?1`, `?2` and `?3`.
        at_task.bind(series_id.as_str());
        at_task.bind(run.ordered_at);
        at_task.bind(run.id);
        at_task.compare("coalesce(f.play_name, '')", "=", play.unwrap_or_default());
        at_task.compare("coalesce(f.task_name, '')", "=", task.unwrap_or_default());

        let mut runs = BTreeSet::new();
        for hosts in Vec::from_iter(hosts.iter().cloned()).chunks(NAMES_PER_QUERY) {
            let mut conditions = at_task.clone();
            let names = conditions.names_table(hosts);
            let query = if hosts.len() <= MAX_HOSTS_READ_SINGLY {
                query_by_hosts(&conditions)
            } else {
                query_by_runs(&conditions)
            };
            runs.extend(
                self.db
                    .fetch_all::<EarlierRun>(&format!("{names} {query}"), &conditions.parameters)?,
            );
        }
        Ok(runs.into_iter().map(|run| run.run_id).collect())
    }
}

fn query_by_hosts(at_task: &Conditions) -> String {
    format!(
        "SELECT f.ordered_at, f.run_id FROM names CROSS JOIN undismissed_failures f \
         WHERE f.series_id = ?1 AND f.host = names.name AND {} AND {}",
        was_open_before("f", "?2", "?3"),
        at_task.clause()
    )
}

/// It goes back no further than the oldest row of the hosts that is still open, or was closed since the run.
fn query_by_runs(at_task: &Conditions) -> String {
    let of_host = "FROM failures f WHERE f.series_id = ?1 AND f.host = names.name";
    let open = Closure::OPEN.closed_at;
    format!(
        "SELECT r.ordered_at, r.id AS run_id FROM runs r \
         WHERE r.series_id = ?1 AND r.ordered_at <= ?2 AND r.ordered_at >= (SELECT min(oldest) FROM ( \
             SELECT (SELECT min(f.ordered_at) {of_host} AND f.closed_at = {open}) AS oldest FROM names UNION ALL \
             SELECT (SELECT min(f.ordered_at + 0) {of_host} AND f.closed_at >= ?2 AND f.closed_at < {open}) FROM names) each_host) \
         AND {} AND (SELECT f.number FROM names CROSS JOIN undismissed_failures f \
             WHERE f.run_key = r.run_key AND f.host = names.name AND {} AND {} LIMIT 1) IS NOT NULL",
        has_not_succeeded("r.status"),
        was_open_before("f", "?2", "?3"),
        at_task.clause()
    )
}
