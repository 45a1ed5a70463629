//! Finds since when each of a run's failures has been happening, from the failures that were open when the run began.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::grouping::{FailureGroup, group_failures};
use super::objects::{EarlierRun, Recurrence};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::query::filter::Filter;
use crate::store::{ENDED_STATUSES, Reader, Result};

/// Fills in the recurrence of each of a run's groups. `filter` is the one that they were made with.
pub fn set_recurrences(reader: &mut Reader, run: &Run, filter: &Filter, groups: &mut [FailureGroup]) -> Result<()> {
    let previous_run = reader.runs_before(run, &ENDED_STATUSES, 1)?.pop();
    let mut groups_by_run: HashMap<RunId, Vec<FailureGroup>> = HashMap::new();

    for group in groups {
        let name = &group.failure.name;
        let failing_runs = reader.runs_failing_before(run, name.play.as_deref(), name.task.as_deref(), &group.hosts)?;

        // The cause is compared with the last time that the task failed on these hosts, or else with the last run.
        let time_before = failing_runs.last().copied().or(previous_run.as_ref().map(|run| run.id));
        let mut is_new = None;
        if let Some(id) = time_before {
            let earlier_groups = match groups_by_run.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(entry) => {
                    let earlier = reader.run(RunRef::Id(id))?.run;
                    entry.insert(group_failures(reader, &earlier, filter)?)
                }
            };
            is_new = Some(!earlier_groups.iter().any(|earlier| earlier.is_same_failure_as(group)));
        }

        group.failure.recurrence = Recurrence {
            is_new,
            failing_since: failing_runs.first().map(|&id| earlier_run(reader, id)).transpose()?,
            failed_run_count: failing_runs.len() as u32 + 1,
        };
    }
    Ok(())
}

fn earlier_run(reader: &mut Reader, id: RunId) -> Result<EarlierRun> {
    let run = reader.run(RunRef::Id(id))?.run;
    Ok(EarlierRun {
        id,
        uuid: run.uuid.to_string(),
        started_at: run.started_at,
    })
}
