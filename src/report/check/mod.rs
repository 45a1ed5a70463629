//! Judges a run for a CI job: whether it succeeded, whether it changed anything, and whether it kept to its dry run.

mod plan;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AffectedHosts, TaskName};
use crate::model::id::RunId;
use crate::model::objects::{Run, RunRef};
use crate::model::status::{FailOn, RunStatus, Status};
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::plural;
use crate::store::{self, Reader};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    pub passed: bool,
    /// Why it did not pass, as sentences.
    pub reasons: Vec<String>,
    /// What is worth knowing, and does not decide the check.
    pub remarks: Vec<String>,
    #[schema(value_type = Option<i64>)]
    pub plan_run_id: Option<RunId>,
    /// The first 500 tasks that changed hosts for which the plan predicted no change.
    pub unforeseen: Vec<ChangedTask>,
    /// The first 500 tasks that changed hosts, and that check mode had skipped in the plan.
    pub skipped_in_plan: Vec<ChangedTask>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ChangedTask {
    #[serde(flatten)]
    pub name: TaskName,
    #[serde(flatten)]
    pub affected: AffectedHosts,
}

#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("run {0} is not known to be a dry run, so it cannot be the plan")]
    PlanIsNotDry(RunId),
    #[error("run {0} is a dry run; only a real run can be checked against a plan")]
    RunIsDry(RunId),
}

pub fn check(reader: &mut Reader, run: RunRef, fail_on: &[FailOn], plan: Option<RunRef>) -> Result<Check, CheckError> {
    let run = reader.run(run)?.run;
    let mut check = Check {
        run_id: run.id,
        passed: false,
        reasons: Vec::new(),
        remarks: Vec::new(),
        plan_run_id: None,
        unforeseen: Vec::new(),
        skipped_in_plan: Vec::new(),
    };

    // Nothing can be proven of a run whose end was not seen, whatever was asked.
    let is_unproven = run.status.lacks_end();
    check.add(status_finding(&run), is_unproven || fail_on.contains(&FailOn::Failed));
    check.add(no_host_note(&run), fail_on.contains(&FailOn::NoHosts));
    if fail_on.contains(&FailOn::Changed) {
        check.reasons.extend(change_finding(reader, &run)?);
    }
    if let Some(plan) = plan {
        let plan = reader.run(plan)?.run;
        plan::compare(reader, run, plan, &mut check)?;
    }
    check.passed = check.reasons.is_empty();
    Ok(check)
}

impl Check {
    fn add(&mut self, finding: Option<String>, is_decisive: bool) {
        let list = if is_decisive {
            &mut self.reasons
        } else {
            &mut self.remarks
        };
        list.extend(finding);
    }
}

fn status_finding(run: &Run) -> Option<String> {
    let text = match run.status {
        RunStatus::Succeeded => return None,
        RunStatus::Running => "It is still running, or its end has not arrived.",
        RunStatus::Failed => "It failed.",
        RunStatus::Aborted => "It was aborted.",
        RunStatus::Incomplete => "It is incomplete, so it may have done more than was recorded.",
    };
    Some(text.to_owned())
}

fn change_finding(reader: &mut Reader, run: &Run) -> store::Result<Option<String>> {
    let mut changed = reader.changed_results(run.reference())?.len() as i64;
    // A log may hide results that its recap counts.
    for difference in run
        .recap_differences
        .iter()
        .filter(|difference| difference.counter == Status::Changed)
    {
        changed += (difference.recap - difference.counted).max(0);
    }
    let verb = if run.metadata.is_dry_run() {
        "predicted"
    } else {
        "reported"
    };
    Ok((changed > 0).then(|| format!("{} {verb} a change.", plural(changed, "result"))))
}
