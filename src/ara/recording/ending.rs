//! Ends a run. The hosts' counters become its recap, which shows which failures were rescued.

use std::collections::BTreeMap;

use super::run::Recording;
use crate::ara::error::Result;
use crate::db::{FromRow, row};
use crate::import::ara::Verdict;
use crate::import::{Correction, HostResults, ResultSummary, SourceGaps, include_uncertainty};
use crate::model::action::module_of;
use crate::model::event::{Amend, Event, Mention, RecapRows, RunEnd};
use crate::model::recap::CountedResult;
use crate::model::status::{Ending, Status};
use crate::model::time::Time;
use crate::store::MentionRow;

const RESULTS_PER_STEP: usize = 10_000;

row! {
    struct StoredResult {
        number: u32,
        task: u32,
        play: u32,
        host: String,
        action: Option<String>,
        status: Status,
        changed: Option<bool>,
        unreachable: bool,
    }
}

pub fn finish(run: &mut Recording, verdict: Verdict, ended: Option<Time>) -> Result<()> {
    let recap = read_recap(run)?;
    let has_recap = !recap.hosts.is_empty() || run.row().result_count() == 0;
    let has_failed_result = run.row().counts.has_failure();
    let at = Some(ended.unwrap_or_else(Time::now));
    if let Some(end) = verdict.unexplained_failure(has_recap.then_some(&recap), has_failed_result, at) {
        return run.append(vec![Event::RunEnd(end)]);
    }

    let mut events = Vec::new();
    for (name, host) in hosts_with_failures(run, &mut events)? {
        let corrections = match recap.hosts.get(&name) {
            Some(&row) => {
                host.reconcile(row, recap.carried.get(&name).copied(), SourceGaps::default())
                    .corrections
            }
            None if verdict == Verdict::Completed => host.tolerate_all_failures(),
            None => Vec::new(),
        };
        for change in corrections {
            if let Correction::SetStatus(status) = change.correction {
                events.push(amend(change.result_number, status));
            }
        }
    }
    if has_recap {
        events.push(Event::Recap(recap));
    }
    events.push(Event::RunEnd(RunEnd {
        ending: Ending::Finished,
        at,
        error: None,
    }));
    run.append(events)
}

fn amend(result: u32, status: Status) -> Event {
    Event::Amend(Amend { result, status })
}

fn read_recap(run: &mut Recording) -> Result<RecapRows> {
    let counted = run.parts("mentions").meeting("a.recap IS NOT NULL");
    let mut rows = RecapRows::default();
    for row in counted.all::<MentionRow>(run.reader(), &MentionRow::select_list("a"), "")? {
        let mention = Mention::from(row);
        rows.carried
            .extend(mention.carried.map(|carried| (mention.name.clone(), carried)));
        rows.hosts.extend(mention.recap.map(|recap| (mention.name, recap)));
    }
    Ok(rows)
}

/// Reads the results of each host that has a failure. An include is reported as ok before it fails, and a stored result
/// cannot be taken back, so this adds an event that makes such a one skipped.
fn hosts_with_failures(run: &mut Recording, events: &mut Vec<Event>) -> Result<BTreeMap<String, HostResults>> {
    let counts = run.row().counts;
    let mut hosts: BTreeMap<String, HostResults> = BTreeMap::new();
    let mut last_number = 0;
    let mut has_more = counts.failed + counts.unreachable + counts.ignored > 0;
    while has_more {
        let results = results_after(run, last_number)?;
        has_more = results.len() == RESULTS_PER_STEP;
        for result in results {
            last_number = result.number;
            let module = module_of(result.action.as_deref().unwrap_or_default());
            let uncertainty = include_uncertainty(module).filter(|_| result.status == Status::Ok);
            let summary = ResultSummary {
                number: result.number,
                play: result.play,
                task: result.task,
                counted: CountedResult {
                    status: result.status,
                    changed: result.changed == Some(true),
                    unreachable: result.unreachable,
                },
            };
            let failed_include = hosts.entry(result.host).or_default().add(summary, uncertainty);
            events.extend(failed_include.map(|number| amend(number, Status::Skipped)));
        }
    }
    Ok(hosts)
}

fn results_after(run: &mut Recording, number: u32) -> Result<Vec<StoredResult>> {
    let columns =
        "a.number, a.task_no AS task, t.play_no AS play, h.name AS host, k.action, a.status, a.changed, a.unreachable";
    run.parts("results")
        .comparing("a.number", ">", number)
        .joining("CROSS JOIN run_hosts h CROSS JOIN tasks t CROSS JOIN task_kinds k")
        .meeting(
            "h.run_key = a.run_key + 0 AND h.number = a.host_no AND h.n_failed + h.n_unreachable + h.n_ignored > 0",
        )
        .meeting("t.run_key = a.run_key + 0 AND t.number = a.task_no AND k.id = t.kind_id")
        .all(
            run.reader(),
            columns,
            &format!("ORDER BY a.number LIMIT {RESULTS_PER_STEP}"),
        )
}
