//! The hosts that one run did not take to its end.

use std::collections::HashMap;

use super::Reader;
use super::result_rows::filter_by_status;
use crate::db::row;
use crate::model::caveat::Caveat;
use crate::model::fleet::UnfinishedHost;
use crate::model::objects::RunRef;
use crate::model::status::{HostOutcome, RunStatus, Status};
use crate::phrasing::{plural, some_of};
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::joins::TASK_OF_RESULT;
use crate::store::outcomes::{HostEnd, JudgedHost, Outcomes};
use crate::store::rows::columns::RunKey;
use crate::store::rows::run::RunRow;

const MAX_NAMED: usize = 10;

struct Unfinished {
    host: JudgedHost,
    outcome: HostOutcome,
}

row! {
    struct LastResult {
        host_no: u32,
        number: u32,
        task_name: Option<String>,
    }
}

impl Reader<'_> {
    /// The failed come first, then the unreachable, the interrupted and those not started, each by name.
    pub fn unfinished_hosts(&mut self, run: RunRef, paging: &Paging) -> Result<Page<UnfinishedHost>> {
        let run = self.find_run(run)?;
        let outcomes = Outcomes::of(&mut *self.db, &run)?;
        let caveats = caveats_of(&run.row, &outcomes);

        let mut all = Vec::new();
        for host in outcomes.hosts {
            if let HostEnd::Unfinished(outcome) = host.end {
                all.push(Unfinished { host, outcome });
            }
        }
        all.sort_by(|a, b| (a.outcome as u8, &a.host.name).cmp(&(b.outcome as u8, &b.host.name)));
        let page = paging.part_of(all)?;

        let numbers: Vec<u32> = page
            .items
            .iter()
            .filter_map(|unfinished| unfinished.host.number)
            .collect();
        let mut last_results = self.last_results(run.key, &numbers)?;
        let page = page.map(|Unfinished { host, outcome }| {
            let last = host.number.and_then(|number| last_results.remove(&number));
            UnfinishedHost {
                name: host.name,
                outcome,
                last_result: last.as_ref().map(|result| result.number),
                last_task: last.and_then(|result| result.task_name),
            }
        });
        Ok(page.with_caveats(caveats))
    }

    /// Each host's first failure, since `always` tasks may follow it, or else its last result.
    fn last_results(&mut self, key: RunKey, host_numbers: &[u32]) -> Result<HashMap<u32, LastResult>> {
        // An index has the failures, so only the other hosts need all of the run's results to be read.
        let mut found = self.result_of_each(key, host_numbers, "min", &Status::FAILURES)?;
        let mut others = host_numbers.to_vec();
        others.retain(|number| !found.contains_key(number));
        found.extend(self.result_of_each(key, &others, "max", &[])?);
        Ok(found)
    }

    /// For each host, the result whose number `aggregate` chooses among those with one of the statuses.
    fn result_of_each(
        &mut self,
        key: RunKey,
        host_numbers: &[u32],
        aggregate: &str,
        statuses: &[Status],
    ) -> Result<HashMap<u32, LastResult>> {
        if host_numbers.is_empty() {
            return Ok(HashMap::new());
        }
        let dialect = self.db.dialect();
        let mut conditions = Conditions::default();
        let key = conditions.bind(key);
        let index_hint = filter_by_status(&mut conditions, statuses, dialect);
        conditions.is_listed("x.host_no", host_numbers, dialect);
        let sql = format!(
            "SELECT x.host_no, x.number, k.name AS task_name FROM ( \
                 SELECT x.run_key, {aggregate}(x.number) AS number \
                 FROM results x {index_hint} WHERE x.run_key = {key} AND {} GROUP BY x.run_key, x.host_no) chosen \
             LEFT JOIN results x ON x.run_key = chosen.run_key + 0 AND x.number = chosen.number \
             LEFT JOIN tasks t ON {TASK_OF_RESULT} \
             LEFT JOIN task_kinds k ON k.id = t.kind_id",
            conditions.clause()
        );
        let rows: Vec<LastResult> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(|row| (row.host_no, row)).collect())
    }
}

fn caveats_of(run: &RunRow, outcomes: &Outcomes) -> Vec<Caveat> {
    if run.status == RunStatus::Running {
        return vec![Caveat::new(
            "running",
            "The run is still going on, so only the hosts that have failed are known.",
        )];
    }

    let mut caveats = Vec::new();
    let in_doubt = outcomes.hosts.iter().filter(|host| host.end == HostEnd::InDoubt);
    let names: Vec<_> = in_doubt.map(|host| host.name.clone()).collect();
    if !names.is_empty() {
        let text = format!(
            "The run may have stopped early for, or not reached, {} more: {}.",
            plural(names.len(), "host"),
            some_of(&names, names.len(), MAX_NAMED)
        );
        caveats.push(Caveat::new("in_doubt", text));
    }
    if !outcomes.unknown_plays.is_empty() {
        let plays = some_of(&outcomes.unknown_plays, outcomes.unknown_plays.len(), MAX_NAMED);
        let text = format!("It is not known which hosts these plays would have selected: {plays}.");
        caveats.push(Caveat::new("unknown_plays", text));
    }
    if !outcomes.is_final && run.status != RunStatus::Succeeded {
        let text = match run.parts.selections {
            0 => "The run's source does not show the hosts on which it never started.",
            _ => "The run broke off, so the hosts of the plays that it had not begun are not known.",
        };
        caveats.push(Caveat::new("not_started_unknown", text));
    }
    caveats
}
