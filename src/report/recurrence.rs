//! Since when a failure has been happening, by the earlier runs of its series.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::failures::{Group, groups};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{ENDED, Reader, Result, TaskOutline};

const RUNS_BACK: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Recurrence {
    /// Whether it did not fail this way the time before. Null if its series has no earlier run.
    pub is_new: Option<bool>,
    /// The first run of the unbroken row that failed this way, at most 100 runs back. Null if that is this run.
    pub failing_since: Option<EarlierRun>,
    /// The runs in that row, this one included.
    pub failed_run_count: u32,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EarlierRun {
    #[schema(value_type = i64)]
    pub id: RunId,
    pub uuid: String,
    pub started_at: Time,
}

/// A run that never got to the task on those hosts neither prolongs a row of failures nor breaks it.
pub(super) fn trace(reader: &mut Reader, run: &Run, failures: &mut [Group]) -> Result<()> {
    let earlier_runs = reader.runs_before(run, &ENDED, if failures.is_empty() { 0 } else { RUNS_BACK })?;
    for group in &mut *failures {
        let is_new = (!earlier_runs.is_empty()).then_some(true);
        group.failure.recurrence = Recurrence {
            is_new,
            failing_since: None,
            failed_run_count: 1,
        };
    }
    let statuses: HashSet<_> = failures.iter().map(|group| group.failure.status).collect();
    let filter = Filter {
        status: statuses.into_iter().collect(),
        ..Filter::default()
    };
    let mut open: Vec<_> = failures.iter_mut().collect();
    for (earlier, runs_back) in earlier_runs.iter().zip(1..) {
        let theirs = groups(reader, earlier, &filter)?;
        let (mut going_on, mut unseen) = (Vec::new(), Vec::new());
        for group in open {
            // Across a gap, the same failure on other hosts is another story.
            let has_gap = group.failure.recurrence.failed_run_count < runs_back;
            let alike = theirs
                .iter()
                .filter(|other| !other.signatures.is_disjoint(&group.signatures));
            let shared: HashSet<_> = alike
                .clone()
                .flat_map(|other| other.hosts.intersection(&group.hosts))
                .cloned()
                .collect();
            if !shared.is_empty() || !has_gap && alike.count() > 0 {
                // A failure that has spread is followed back on the hosts that had it first.
                if !shared.is_empty() {
                    group.hosts = shared;
                }
                let first = EarlierRun {
                    id: earlier.id,
                    uuid: earlier.uuid.to_string(),
                    started_at: earlier.started_at,
                };
                let failed_run_count = group.failure.recurrence.failed_run_count + 1;
                group.failure.recurrence = Recurrence {
                    is_new: Some(false),
                    failing_since: Some(first),
                    failed_run_count,
                };
                going_on.push(group);
            } else {
                unseen.push(group);
            }
        }
        going_on.extend(untried(reader, earlier, run, unseen)?);
        open = going_on;
        if open.is_empty() {
            break;
        }
    }
    Ok(())
}

/// The groups none of whose hosts ran their task in `earlier`, or got through the playbook without it.
fn untried<'a>(
    reader: &mut Reader,
    earlier: &Run,
    run: &Run,
    mut groups: Vec<&'a mut Group>,
) -> Result<Vec<&'a mut Group>> {
    if groups.is_empty() {
        return Ok(groups);
    }
    let hosts = reader
        .hosts_of_run(earlier.reference(), &Filter::default(), &Paging::ALL)?
        .items;
    if earlier.status.has_finished() && earlier.metadata.covers_tasks_of(&run.metadata) {
        groups.retain(|group| {
            !hosts
                .iter()
                .any(|host| !host.status.is_failure() && group.hosts.contains(&host.name))
        });
    }
    if groups
        .iter()
        .any(|group| hosts.iter().any(|host| group.hosts.contains(&host.name)))
    {
        let is_of = |group: &Group, task: &TaskOutline| {
            group.failure.name.task == task.kind.name && group.failure.name.play.as_deref() == task.play.as_deref()
        };
        let outline = reader.outline(earlier.reference())?;
        let tasks = outline
            .tasks
            .iter()
            .filter(|task| groups.iter().any(|group| is_of(group, task)));
        let marks = reader.result_outlines(earlier.reference(), &tasks.map(|task| task.number).collect::<Vec<_>>())?;
        groups.retain(|group| {
            !marks.iter().filter(|mark| !mark.is_unreachable).any(|mark| {
                is_of(group, &outline.tasks[mark.task]) && group.hosts.contains(&outline.hosts[mark.host].name)
            })
        });
    }
    Ok(groups)
}
