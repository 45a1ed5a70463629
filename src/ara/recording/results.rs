//! Adds results. ARA's callback sends a task once, however often it runs, so a result may have to start it again.

use uuid::Uuid;

use super::body::Body;
use super::hosts;
use super::run::Recording;
use super::tasks::latest_occurrence;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::view::RESULT_STATUSES;
use crate::db::{FromRow, row};
use crate::import::ara::events::UnfilledResult;
use crate::import::ara::objects::HostResult;
use crate::import::{include_uncertainty, is_uncounted};
use crate::model::action::module_of;
use crate::model::event::{Event, TaskResult, TaskStart};
use crate::model::time::Time;
use crate::store::KindRow;

row! {
    struct FirstTask {
        task_number: u32,
        task_uuid: Option<Uuid>,
        play_number: u32,
        play_uuid: Option<Uuid>,
        kind: KindRow,
    }
}

pub fn create(run: &mut Recording, body: Body) -> Result<Form> {
    body.require(&["task", "host", "status"])?;
    if body.status(RESULT_STATUSES)? == Some("unknown") {
        return Err(Error::invalid(
            "status",
            "playlog records only results whose outcome is known",
        ));
    }
    let sent: HostResult = body.read()?;
    let task = first_task(run, sent.task)?;
    let host = hosts::name_in(run, sent.host).map_err(|error| error.in_field("host"))?;
    let mut delegates = Vec::new();
    for &id in &sent.delegated_to {
        delegates.push(hosts::name_in(run, id).map_err(|error| error.in_field("delegated_to"))?);
    }

    let mut unfilled = UnfilledResult::new(sent, host, delegates);
    unfilled.result.started_at.get_or_insert_with(Time::now);
    let kind = task.kind.clone().into_kind();
    let module = module_of(kind.action.as_deref().unwrap_or_default());
    let ansible_version = run.row().metadata.ansible_version.as_deref();
    if is_uncounted(module, unfilled.result.status, ansible_version) {
        return Ok(body.0);
    }

    let is_include = include_uncertainty(module).is_some();
    unfilled.result.task = occurrence_for(run, task, is_include, &unfilled.result)?;
    let number = run.row().result_count() + 1;
    let results = unfilled.into_results(module);
    if results.is_empty() {
        return Ok(body.0);
    }
    run.append(results.into_iter().map(Event::Result).collect())?;

    let mut form = run.form(Collection::Results, number)?;
    form["delegated_to"] = serde_json::json!([]);
    Ok(body.echo(&["status", "content", "host", "delegated_to"], form))
}

fn first_task(run: &mut Recording, id: i64) -> Result<FirstTask> {
    let number = run.own_number("task", id, run.row().parts.tasks)?;
    let columns = format!(
        "a.number AS task_number, a.uuid AS task_uuid, p.number AS play_number, p.uuid AS play_uuid, {}",
        KindRow::select_list("k")
    );
    let found = run
        .parts("tasks")
        .with("a.number", number)
        .meeting("a.repeat_of IS NULL")
        .joining("JOIN task_kinds k ON k.id = a.kind_id")
        .joining("JOIN plays p ON p.run_key = a.run_key + 0 AND p.number = a.play_no")
        .first(run.reader(), &columns)?;
    found.ok_or_else(|| Error::NotFound.in_field("task"))
}

/// The number of the task that the result belongs to. That is started if it is in a later batch, or if the host has run
/// it before, as it may a handler. Only an include can have two results for one host.
fn occurrence_for(run: &mut Recording, task: FirstTask, is_include: bool, result: &TaskResult) -> Result<u32> {
    let play = serial_batch_of(run, &task, result)?;
    let kind = task.kind.into_kind();
    if let Some(number) = latest_occurrence(run, task.task_number, play)? {
        // Looking reads all of the task's results. Only a handler runs again with no other task in between.
        let may_run_again = !is_include && (kind.handler || number < run.row().parts.tasks);
        if !may_run_again || !has_result(run, number, &result.host)? {
            return Ok(number);
        }
    }
    run.append(vec![Event::TaskStart(TaskStart {
        play,
        uuid: task.task_uuid,
        repeat_of: Some(task.task_number),
        at: result.started_at,
        check_mode: None,
        kind,
    })])?;
    Ok(run.row().parts.tasks)
}

/// The batch of the task's play in which the result started. With threads, it may arrive after the next has begun.
fn serial_batch_of(run: &mut Recording, task: &FirstTask, result: &TaskResult) -> Result<u32> {
    if task.play_number == run.row().parts.plays {
        return Ok(task.play_number);
    }
    let mut later_batches: Vec<u32> = run
        .parts("plays")
        .with("a.uuid", task.play_uuid)
        .comparing("a.number", ">", task.play_number)
        .comparing("a.started_at", "<=", result.started_at)
        .column(run.reader(), "a.number", "ORDER BY a.number DESC LIMIT 1")?;
    Ok(later_batches.pop().unwrap_or(task.play_number))
}

fn has_result(run: &mut Recording, task: u32, host: &str) -> Result<bool> {
    let found: Option<u32> = run
        .parts("tasks")
        .with("a.number", task)
        .joining("CROSS JOIN run_hosts h CROSS JOIN results x")
        .with("h.name", host)
        .meeting("h.started_at = r.ordered_at AND h.run_key = r.run_key")
        .meeting("x.run_key = r.run_key AND x.number BETWEEN a.first_result AND a.last_result")
        .meeting("x.task_no = a.number AND x.host_no = h.number")
        .value(run.reader(), "x.number")?;
    Ok(found.is_some())
}
