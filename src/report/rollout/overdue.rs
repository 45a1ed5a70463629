//! Finds the hosts that have not completed a series lately.

use super::{NamedHost, Survey, name_of_series};
use crate::model::fleet::OverdueHost;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result};

/// The hosts of each series and of its inventory that have not completed it since the filter's time, by name.
pub fn overdue(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<Page<OverdueHost>> {
    let mut survey = Survey::begin(reader, filter)?;
    let mut overdue = Vec::new();
    for run in std::mem::take(&mut survey.runs) {
        let series = name_of_series(reader, &run)?;
        let mut hosts = reader.hosts_of_series(&run)?;
        for name in reader.hosts_of_inventory(&run)? {
            hosts.entry(name).or_default();
        }

        for NamedHost { name, state } in survey.choose(reader, hosts, filter)? {
            let completed = state.completion.map(|completion| completion.run);
            let is_in_time = completed
                .as_ref()
                .is_some_and(|run| Some(run.ordered_at) >= filter.completed_since);
            if !is_in_time {
                overdue.push(OverdueHost {
                    name,
                    series: series.clone(),
                    completed_run_id: completed.as_ref().map(|run| run.id),
                    completed_run_started_at: completed.map(|run| run.started_at),
                    unfinished_run_id: state.unfinished_run,
                    outcome: state.outcome,
                });
            }
        }
    }
    Ok(paging.part_of(overdue)?.with_caveats(survey.into_caveats()))
}
