//! Finds the changes of a real run that its dry run did not foresee.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{ChangedTask, Check, CheckError};
use crate::model::event::Json;
use crate::model::objects::{Detail, Run};
use crate::model::status::{RecapCheck, Status};
use crate::phrasing::plural;
use crate::query::filter::Filter;
use crate::report::alignment::{AlignedResult, AlignedRun, Aligner, ResultKey, Step};
use crate::report::{AffectedHosts, TaskName};
use crate::store::{Reader, Result};

const MAX_TASKS_PER_LIST: usize = 500;

/// A result that Ansible skipped for a condition or an empty loop has one of these. A hidden one does not say why.
const OTHER_SKIP_FIELDS: [&str; 4] = ["skip_reason", "skipped_reason", "false_condition", "censored"];

/// The tasks in the order in which they first changed a host.
#[derive(Default)]
struct ChangedTasks {
    indices: HashMap<Step, usize>,
    tasks: Vec<ChangedTask>,
}

impl ChangedTasks {
    fn add(&mut self, run: &AlignedRun, result: &AlignedResult) {
        let index = *self.indices.entry(result.key.step).or_insert(self.tasks.len());
        if index == self.tasks.len() {
            self.tasks.push(ChangedTask {
                name: TaskName::from(run.task_of(result)),
                affected: AffectedHosts::default(),
            });
        }
        self.tasks[index]
            .affected
            .add(run.host_name_of(result), result.outline.number);
    }
}

pub fn compare(reader: &mut Reader, run: Run, plan: Run, check: &mut Check) -> Result<(), CheckError> {
    if !plan.metadata.is_dry_run() {
        return Err(CheckError::PlanIsNotDry(plan.id));
    }
    if run.metadata.is_dry_run() {
        return Err(CheckError::RunIsDry(run.id));
    }
    check.plan_run_id = Some(plan.id);
    check.remarks.extend(remarks_on_plan(&run, &plan));
    let hides_changes = run
        .recap_differences
        .iter()
        .any(|difference| difference.counter == Status::Changed);
    if run.recap_check != RecapCheck::Matches && hides_changes {
        check
            .reasons
            .push("Its source does not show all of the changes that its recap counts.".to_owned());
    }

    let mut aligner = Aligner::default();
    let real = aligner.read(reader, run)?;
    let plan = aligner.read(reader, plan)?;
    let changed_machines = reader.changed_results(real.run.reference())?;
    let changed = real_changes(reader, &real, &changed_machines)?;
    let names: HashSet<_> = changed.iter().map(|result| result.key.step.name).collect();
    let planned = plan.results(reader, |name| names.contains(&name))?;
    let planned: HashMap<ResultKey, _> = planned.into_iter().map(|result| (result.key, result.outline)).collect();

    let predicted = reader.changed_results(plan.run.reference())?;
    let counterparts = changed.iter().filter_map(|result| planned.get(&result.key));
    let unchanged = counterparts
        .map(|result| result.number)
        .filter(|number| !predicted.contains_key(number));
    let skipped = skipped_by_check_mode(reader, &plan.run, unchanged.collect())?;

    // A change belongs to the machine on which it is made, for whichever host the task runs.
    let mut foreseen = HashSet::new();
    for (key, result) in &planned {
        let machines = predicted.get(&result.number).into_iter().flatten();
        foreseen.extend(machines.map(|machine| (key.step, machine)));
    }

    let mut unforeseen = ChangedTasks::default();
    let mut skipped_in_plan = ChangedTasks::default();
    let mut hosts_with_skipped_task = HashSet::new();
    for result in &changed {
        let machines = &changed_machines[&result.outline.number];
        if machines
            .iter()
            .all(|machine| foreseen.contains(&(result.key.step, machine)))
        {
            continue;
        }
        let host = real.host_name_of(result);
        let was_skipped = match planned.get(&result.key) {
            Some(counterpart) => skipped.contains(&counterpart.number),
            // A task that check mode skipped has not notified its handlers.
            None => real.task_of(result).kind.handler && hosts_with_skipped_task.contains(host),
        };
        if was_skipped {
            hosts_with_skipped_task.insert(host);
            skipped_in_plan.add(&real, result);
        } else {
            unforeseen.add(&real, result);
        }
    }

    if !unforeseen.tasks.is_empty() {
        let tasks = plural(unforeseen.tasks.len(), "task");
        check.reasons.push(format!(
            "{tasks} made a change that run {} did not foresee.",
            plan.run.id
        ));
    }
    check.unforeseen = unforeseen.tasks.into_iter().take(MAX_TASKS_PER_LIST).collect();
    check.skipped_in_plan = skipped_in_plan.tasks.into_iter().take(MAX_TASKS_PER_LIST).collect();
    Ok(())
}

fn remarks_on_plan(run: &Run, plan: &Run) -> Vec<String> {
    let mut remarks = Vec::new();
    let team = run.team.as_ref();
    if run.metadata.series_id_in_mode(team, true) != plan.series_id {
        remarks.push("The plan is of another playbook, name or environment.".to_owned());
    }
    if run.metadata.git_commit != plan.metadata.git_commit {
        remarks.push("The plan is of another commit.".to_owned());
    }
    if !plan.status.has_finished() || plan.counts.has_failure() {
        remarks.push(format!(
            "The plan did not get to its end on every host: it is {}.",
            plan.status
        ));
    }
    if plan.ordered_at > run.ordered_at {
        remarks.push("The plan was made after the run.".to_owned());
    }
    remarks
}

/// The results that changed a host. One whose own task is in check mode did not.
fn real_changes(
    reader: &mut Reader,
    run: &AlignedRun,
    machines: &HashMap<u32, Vec<String>>,
) -> Result<Vec<AlignedResult>> {
    let mut may_have_changed = HashSet::new();
    for (task, &name) in run.outline.tasks.iter().zip(&run.name_ids) {
        if task.counts.total() > task.counts.ok + task.counts.skipped {
            may_have_changed.insert(name);
        }
    }
    let mut results = run.results(reader, |name| may_have_changed.contains(&name))?;
    results.retain(|result| machines.contains_key(&result.outline.number) && !run.task_of(result).is_in_check_mode);
    Ok(results)
}

/// Those of the plan's results with these numbers that check mode skipped, wholly or in some loop item.
fn skipped_by_check_mode(reader: &mut Reader, plan: &Run, result_numbers: Vec<u32>) -> Result<HashSet<u32>> {
    let mut skipped = HashSet::new();
    if result_numbers.is_empty() {
        return Ok(skipped);
    }
    let filter = Filter {
        result_numbers,
        ..Filter::default()
    };
    reader.each_result(plan.reference(), &filter, |result, load_detail| {
        if is_skipped_by_check_mode(result.status, &load_detail()?) {
            skipped.insert(result.number);
        }
        Ok(())
    })?;
    Ok(skipped)
}

/// Modules say so in many wordings, and some say nothing, so it is told by the lack of any other reason.
fn is_skipped_by_check_mode(status: Status, detail: &Detail) -> bool {
    let has_no_other_reason = |payload: &Option<Json>| {
        let members = payload
            .as_ref()
            .and_then(|json| serde_json::from_str::<BTreeMap<String, Value>>(json.get()).ok());
        members.is_some_and(|members| !OTHER_SKIP_FIELDS.iter().any(|&field| members.contains_key(field)))
    };
    if detail.items.is_empty() {
        return status == Status::Skipped && has_no_other_reason(&detail.payload);
    }
    detail
        .items
        .iter()
        .any(|item| item.status == Status::Skipped && has_no_other_reason(&item.payload))
}
