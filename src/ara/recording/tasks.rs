//! Starts and ends plays and tasks. Their statuses are not stored, since they follow from the results.

use super::Writer;
use super::body::Body;
use super::files;
use super::run::Recording;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::Result;
use crate::ara::id::Key;
use crate::ara::view::{PLAY_STATUSES, STATUSES};
use crate::db::row;
use crate::import::ara::events;
use crate::import::ara::objects::{Play, Task};
use crate::model::event::{Event, TaskEnd, TaskStart};
use crate::model::time::Time;

const CHANGEABLE_FIELDS: [&str; 5] = ["status", "ended", "warnings", "deprecations", "exceptions"];
/// The callback changes a task in each `serial` batch, and working these out each time would read all the earlier ones.
const FIELDS_OF_ALL_REPEATS: [&str; 5] = ["items", "status", "ended", "duration", "updated"];

row! {
    struct Occurrence {
        number: u32,
        play as "play_no": u32,
    }
}

pub fn create_play(run: &mut Recording, body: Body) -> Result<Form> {
    body.require(&["uuid"])?;
    body.status(PLAY_STATUSES)?;
    let mut start = events::play_start(body.read::<Play>()?);
    start.at.get_or_insert_with(Time::now);
    run.append(vec![Event::PlayStart(start)])?;

    let form = run.form(Collection::Plays, run.row().parts.plays)?;
    Ok(body.echo(&["status"], form))
}

/// A play ends when the next one starts, so nothing is stored.
pub fn change_play(writer: &Writer, key: Key, body: Body) -> Result<Form> {
    body.status(PLAY_STATUSES)?;
    writer.with_run(key.run, |run| {
        let form = run.form(Collection::Plays, key.number)?;
        body.allow_changes(&form, &CHANGEABLE_FIELDS)?;
        reply_to_change(writer, run, body, form)
    })
}

pub fn create_task(run: &mut Recording, body: Body) -> Result<Form> {
    body.require(&["play", "action"])?;
    body.status(STATUSES)?;
    let mut task: Task = body.read()?;
    let play = run.own_number("play", task.play, run.row().parts.plays)?;
    task.path = task.file.map(|id| files::path_of(run, id)).transpose()?;

    let start = TaskStart {
        play,
        uuid: task.uuid,
        at: Some(task.started.time().unwrap_or_else(Time::now)),
        kind: events::task_kind(&task),
        ..TaskStart::default()
    };
    run.append(vec![Event::TaskStart(start)])?;
    let number = run.row().parts.tasks;
    add_end_and_notices(run, number, &task)?;

    let form = run.form(Collection::Tasks, number)?;
    Ok(body.echo(&["status", "file", "warnings", "deprecations", "exceptions"], form))
}

pub fn change_task(writer: &Writer, key: Key, body: Body) -> Result<Form> {
    body.status(STATUSES)?;
    let task: Task = body.read()?;
    writer.with_run(key.run, |run| {
        let is_open = run.is_open()?;
        let left_out: &[&str] = if is_open { &FIELDS_OF_ALL_REPEATS } else { &["items"] };
        let form = run.form_without(Collection::Tasks, key.number, left_out)?;
        body.allow_changes(&form, &CHANGEABLE_FIELDS)?;
        if is_open {
            add_end_and_notices(run, key.number, &task)?;
        }
        reply_to_change(writer, run, body, form)
    })
}

/// `ara expire` expires a play or a task after its playbook, which has done all that there is to do.
fn reply_to_change(writer: &Writer, run: &mut Recording, body: Body, form: Form) -> Result<Form> {
    if run.is_open()? {
        // The callback remembers that a task has failed by the reply, before the failed result has been sent.
        return Ok(body.echo(&CHANGEABLE_FIELDS, form));
    }
    writer.authority()?;
    if body.status(STATUSES)? != Some("expired") {
        body.allow_changes(&form, &[])?;
    }
    Ok(form)
}

fn add_end_and_notices(run: &mut Recording, first_task: u32, task: &Task) -> Result<()> {
    let mut events = Vec::new();
    // The callback ends a task when the next one starts. If that is in a later play, its last result is nearer the truth.
    if let Some(at) = task.ended.time()
        && let Some(latest) = latest_occurrence(run, first_task, run.row().parts.plays)?
    {
        events.push(Event::TaskEnd(TaskEnd { task: latest, at }));
    }

    let notices = events::notices(task, Some(first_task), task.ended.time());
    if !notices.is_empty() {
        let of_task = run.parts("notices").with("a.task_no", first_task);
        let known: Vec<String> = of_task.column(run.reader(), "a.text", "")?;
        let new_notices = notices
            .into_iter()
            .filter(|notice| !known.contains(&run.masked(&notice.text)));
        events.extend(new_notices.map(Event::Notice));
    }
    run.append(events)
}

/// The number of the last task in the play that is this first one or repeats it.
pub fn latest_occurrence(run: &mut Recording, first_task: u32, play: u32) -> Result<Option<u32>> {
    let repeats = run
        .parts("tasks")
        .with("a.repeat_of", first_task)
        .comparing("a.play_no", "<=", play);
    let mut latest: Vec<Occurrence> =
        repeats.all(run.reader(), "a.number, a.play_no", "ORDER BY a.number DESC LIMIT 1")?;
    if latest.is_empty() {
        latest = run
            .parts("tasks")
            .with("a.number", first_task)
            .all(run.reader(), "a.number, a.play_no", "")?;
    }
    Ok(latest.pop().filter(|task| task.play == play).map(|task| task.number))
}
