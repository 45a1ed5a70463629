//! Finds the failures of one run.

use std::collections::HashMap;

use super::EndedRun;
use super::results::{SelectedTasks, TaskResult, TaskSelector, tasks_with_names};
use super::run_hosts::{NamedHost, failed_hosts};
use super::source::Sources;
use crate::db::{Driver, Result, row, values};
use crate::model::action::module_of;
use crate::model::run_metadata::RunMetadata;
use crate::model::series::id_of;
use crate::model::status::{RunStatus, Status};
use crate::store::rows::failure::{Closure, FailedTask, FailureRow, NO_HOST};

row! {
    #[derive(Clone, PartialEq, Eq, Hash)]
    pub struct NameRow {
        pub play: Option<String>,
        pub name: Option<String>,
    }
}

/// A result that failed, was unreachable or was rescued.
struct BadResult {
    result_number: u32,
    status: Status,
    is_fail_module: bool,
    task: FailedTask,
}

/// One failure of a host.
#[derive(Default)]
struct Found {
    result: Option<u32>,
    status: Option<Status>,
    task: FailedTask,
}

/// The rows of the run's failures, all of them open.
pub(super) fn failures_of(db: &mut dyn Driver, run: &EndedRun) -> Result<Vec<FailureRow>> {
    let row = &run.stored.row;
    if row.status == RunStatus::Succeeded {
        return Ok(Vec::new());
    }

    let hosts = failed_hosts(db, run.stored.key)?;
    if hosts.is_empty() && row.status == RunStatus::Aborted && row.error.is_some() {
        return Ok(vec![failure_row(run, NO_HOST, 1, Found::default())]);
    }

    let mut found_by_host = failed_results(db, run, &hosts)?;
    let mut rows = Vec::new();
    for host in &hosts {
        // A log may hide the result, and show the failure only in its recap.
        let without_result = || Found {
            result: None,
            status: Some(host.status),
            task: FailedTask {
                playbook: row.metadata.playbook_file_name().map(str::to_owned),
                ..FailedTask::default()
            },
        };
        let found = found_by_host
            .remove(&host.number)
            .unwrap_or_else(|| vec![without_result()]);
        for (failure, number) in found.into_iter().zip(1..) {
            rows.push(failure_row(run, &host.name, number, failure));
        }
    }
    Ok(rows)
}

/// The failed and unreachable results of these hosts, by the host's number.
fn failed_results(db: &mut dyn Driver, run: &EndedRun, hosts: &[NamedHost]) -> Result<HashMap<u32, Vec<Found>>> {
    let mut found_by_host = HashMap::new();
    for (host_number, mut bad_results) in bad_results_by_host(db, run, hosts)? {
        bad_results.sort_by_key(|bad_result| bad_result.result_number);
        let mut found = Vec::new();
        let mut last_rescued: Option<&BadResult> = None;
        for bad_result in &bad_results {
            if bad_result.status == Status::Rescued {
                last_rescued = Some(bad_result);
                continue;
            }
            let mut task = bad_result.task.clone();
            if let Some(rescued) = last_rescued.filter(|rescued| rescued.task.play == task.play) {
                task.rescued_task = Some(Box::new(rescued.task.clone()));
                task.is_in_rescue =
                    bad_result.is_fail_module || is_next_result(db, run, host_number, rescued, bad_result)?;
            }
            found.push(Found {
                result: Some(bad_result.result_number),
                status: Some(bad_result.status),
                task,
            });
        }
        if !found.is_empty() {
            found_by_host.insert(host_number, found);
        }
    }
    Ok(found_by_host)
}

fn bad_results_by_host(
    db: &mut dyn Driver,
    run: &EndedRun,
    hosts: &[NamedHost],
) -> Result<HashMap<u32, Vec<BadResult>>> {
    let sources = Sources::load(db, &run.stored)?;
    let tasks = tasks_with_names();
    let sql = format!(
        "SELECT DISTINCT p.name AS play, k.name FROM {tasks} \
         WHERE t.run_key = ?1 AND k.id = t.kind_id AND t.n_failed + t.n_unreachable + t.n_rescued > 0"
    );
    let mut bad_results: HashMap<u32, Vec<BadResult>> = HashMap::new();
    for name in db.fetch_all::<NameRow>(&sql, &values![run.stored.key])? {
        let selector = TaskSelector::Name {
            play: name.play.clone(),
            name: name.name.clone(),
        };
        let namesakes = SelectedTasks::load(db, run.stored.key, &selector, None)?;
        for host in hosts {
            let results = namesakes.results_of(host.number);
            for (index, result) in results.iter().enumerate() {
                if !result.status.is_failure() && result.status != Status::Rescued {
                    continue;
                }
                let mut task = describe_task(&run.stored.row.metadata, &name, result, &results[..index]);
                task.file_version = sources.version_of(task.path.as_deref());
                bad_results.entry(host.number).or_default().push(BadResult {
                    result_number: result.number,
                    status: result.status,
                    is_fail_module: result.task.action.as_deref().map(module_of) == Some("fail"),
                    task,
                });
            }
        }
    }
    Ok(bad_results)
}

fn is_next_result(
    db: &mut dyn Driver,
    run: &EndedRun,
    host: u32,
    first: &BadResult,
    second: &BadResult,
) -> Result<bool> {
    let sql = "SELECT number FROM results WHERE run_key = ?1 AND number > ?2 AND host_no = ?3 ORDER BY number LIMIT 1";
    let next: Option<u32> = db.fetch_value(sql, &values![run.stored.key, first.result_number, host])?;
    Ok(next == Some(second.result_number))
}

/// `earlier` are the host's earlier results of tasks with the same name.
pub fn describe_task(run: &RunMetadata, name: &NameRow, failed: &TaskResult, earlier: &[TaskResult]) -> FailedTask {
    let is_in_same_place =
        |other: &&TaskResult| other.task.path == failed.task.path && other.task.line == failed.task.line;
    FailedTask {
        playbook: run.playbook_file_name().map(str::to_owned),
        play: name.play.clone(),
        name: name.name.clone(),
        has_own_name: has_own_name(name.name.as_deref().unwrap_or_default(), failed.task.action.as_deref()),
        path: failed.task.path.as_deref().map(|path| run.short_path(path).to_owned()),
        line: failed.task.line,
        tags: failed.task.tags.clone(),
        is_handler: failed.task.handler,
        count_by_name: earlier.len() + 1,
        count_by_place: earlier.iter().filter(is_in_same_place).count() + 1,
        ..FailedTask::default()
    }
}

/// A task with no name is shown as its module, such as `web : command`. A log does not say which module a task has, so
/// there any name that is one word in lower case is taken for a module's.
fn has_own_name(name: &str, action: Option<&str>) -> bool {
    let without_role = name.rsplit(" : ").next().unwrap_or_default();
    match action {
        Some(action) => module_of(without_role) != module_of(action),
        None => without_role.contains(|character: char| character == ' ' || character.is_uppercase()),
    }
}

fn failure_row(run: &EndedRun, host: &str, number: u32, found: Found) -> FailureRow {
    let task = found.task;
    let failure_id = id_of(&[
        &run.series_id,
        host,
        task.play.as_deref().unwrap_or_default(),
        task.name.as_deref().unwrap_or_default(),
        &task.count_by_name.to_string(),
    ]);
    FailureRow {
        run_key: run.stored.key,
        host: host.to_owned(),
        number,
        failure_id,
        series_id: run.series_id.clone(),
        team: run.stored.row.team.clone(),
        run_id: run.id,
        ordered_at: run.ordered_at,
        dry_run: run.stored.row.metadata.is_dry_run(),
        result: found.result,
        status: found.status,
        play_name: task.play.clone(),
        task_name: task.name.clone(),
        task,
        closure: Closure::OPEN,
    }
}
