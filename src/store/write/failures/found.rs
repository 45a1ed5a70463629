//! Finds the failures of one run.

use std::collections::HashMap;

use super::EndedRun;
use super::evidence::{TASKS_WITH_NAMES, TaskName, TaskResult, TasksOfName};
use crate::db::{Driver, Result, row, values};
use crate::model::run_metadata::RunMetadata;
use crate::model::series::id_of;
use crate::model::status::{RunStatus, Status};
use crate::store::rows::failure::{Closure, FailedTask, FailureRow, NO_HOST};

row! {
    struct FailedHost {
        number: u32,
        name: String,
        status: Status,
    }
}

row! {
    struct NameRow {
        play: Option<String>,
        name: Option<String>,
    }
}

/// One failure of a host.
#[derive(Default)]
struct Found {
    result: Option<u32>,
    status: Option<Status>,
    task: FailedTask,
}

/// The rows of the run's failures, all of them open.
pub fn failures_of(db: &mut dyn Driver, run: &EndedRun) -> Result<Vec<FailureRow>> {
    let row = &run.stored.row;
    if row.status == RunStatus::Succeeded {
        return Ok(Vec::new());
    }

    let sql = "SELECT number, name, status FROM run_hosts WHERE run_key = ?1 AND status IN (?2, ?3) ORDER BY number";
    let hosts: Vec<FailedHost> = db.fetch_all(sql, &values![run.stored.key, Status::Failed, Status::Unreachable])?;
    if hosts.is_empty() && row.status == RunStatus::Aborted && row.error.is_some() {
        return Ok(vec![failure_row(run, NO_HOST, 1, Found::default())]);
    }

    let mut found_by_host = failed_results(db, run, &hosts)?;
    let mut rows = Vec::new();
    for host in &hosts {
        // A log may hide the result, and show the failure only in its recap.
        let without_result = || Found {
            status: Some(host.status),
            ..Found::default()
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
fn failed_results(db: &mut dyn Driver, run: &EndedRun, hosts: &[FailedHost]) -> Result<HashMap<u32, Vec<Found>>> {
    let sql = format!(
        "SELECT DISTINCT p.name AS play, k.name FROM {TASKS_WITH_NAMES} \
         WHERE t.run_key = ?1 AND k.id = t.kind_id AND t.n_failed + t.n_unreachable > 0"
    );
    let mut found_by_host: HashMap<u32, Vec<Found>> = HashMap::new();
    for NameRow { play, name } in db.fetch_all(&sql, &values![run.stored.key])? {
        let name = TaskName { play, name };
        let tasks = TasksOfName::load(db, run.stored.key, &name)?;
        for host in hosts {
            let results = tasks.results_of(host.number);
            for (index, result) in results.iter().enumerate() {
                if result.status.is_failure() {
                    found_by_host.entry(host.number).or_default().push(Found {
                        result: Some(result.number),
                        status: Some(result.status),
                        task: describe_task(&run.stored.row.metadata, &name, result, &results[..index]),
                    });
                }
            }
        }
    }
    Ok(found_by_host)
}

/// `earlier` are the host's earlier results of tasks with the same name.
fn describe_task(run: &RunMetadata, name: &TaskName, failed: &TaskResult, earlier: &[TaskResult]) -> FailedTask {
    let is_in_same_place = |other: &&TaskResult| other.path == failed.path && other.line == failed.line;
    FailedTask {
        play: name.play.clone(),
        name: name.name.clone(),
        has_own_name: has_own_name(name.name.as_deref().unwrap_or_default(), failed.action.as_deref()),
        path: failed.path.as_deref().map(|path| run.short_path(path).to_owned()),
        line: failed.line,
        tags: failed.tags.clone(),
        number: failed.task,
        count_by_name: earlier.len() + 1,
        count_by_place: earlier.iter().filter(is_in_same_place).count() + 1,
    }
}

/// A task with no name is shown as its module, such as `web : command`. A log does not say which module a task has, so
/// there any name that is one word in lower case is taken for a module's.
fn has_own_name(name: &str, action: Option<&str>) -> bool {
    let without_role = name.rsplit(" : ").next().unwrap_or_default();
    match action {
        Some(action) => without_role.rsplit('.').next() != action.rsplit('.').next(),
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
