//! Makes the forms in which ARA gives an object: in a list, by itself, and nested in another.

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};

use super::collection::Collection;
use super::error::{Error, Result};
use super::id::Key;
use super::lookup::{Parts, field_value, host_key};
use super::view::{Field, View};
use super::{Form, labels};
use crate::db::{Row, row};
use crate::import::parse_value;
use crate::model::event::Json;
use crate::model::objects::{Detail, RunRef};
use crate::model::status::Status;
use crate::store::Reader;

/// A task's exceptions are taken from this many of its failed results.
const MAX_FAILURES_READ: usize = 100;

row! {
    struct TaskNotice {
        level: String,
        text: String,
    }
}

/// The columns from which [`form_of_row`] makes a form.
pub fn columns(view: &View) -> String {
    let columns = shown_fields(view).map(|field| format!("{} AS \"{}\"", field.sql, field.name));
    columns.collect::<Vec<_>>().join(", ")
}

fn shown_fields(view: &View) -> impl Iterator<Item = &Field> {
    view.fields.iter().filter(|field| field.is_shown)
}

pub fn form_of_row(view: &View, row: &mut Row, key: Key) -> Result<Form> {
    let mut form = Form::from_iter([("id".to_owned(), key.id().into())]);
    for field in shown_fields(view) {
        let value = field.read(row, key)?;
        match field.name.split_once('.') {
            Some((outer, inner)) => form.entry(outer).or_insert(Value::Null)[inner] = value,
            None => set(&mut form, field.name, value),
        }
    }
    Ok(form)
}

fn set(form: &mut Form, name: &str, value: impl Into<Value>) {
    form.insert(name.to_owned(), value.into());
}

/// The fields that the object's view has, apart from those whose names begin with one of these.
pub fn flat_form(reader: &mut Reader, collection: Collection, key: Key, left_out: &[&str]) -> Result<Form> {
    let mut view = View::new(reader, collection, key.into());
    view.fields
        .retain(|field| !left_out.iter().any(|start| field.name.starts_with(start)));
    let mut rows = view.select(reader, &columns(&view), "")?;
    let mut form = form_of_row(&view, rows.first_mut().ok_or(Error::NotFound)?, key)?;
    if let Some(names) = form.get_mut("labels") {
        *names = labels::nested(names);
    }
    Ok(form)
}

pub fn list_form(reader: &mut Reader, collection: Collection, key: Key) -> Result<Form> {
    if collection == Collection::LatestHosts {
        return latest_host(reader, key);
    }
    let mut form = flat_form(reader, collection, key, &[])?;
    match collection {
        Collection::Tasks => add_messages(reader, key, &mut form)?,
        Collection::Results => complete_result(reader, key, &mut form)?,
        Collection::Files => set(&mut form, "sha1", sha1(&file_content(reader, key)?)),
        _ => {}
    }
    Ok(form)
}

pub fn detail_form(reader: &mut Reader, collection: Collection, key: Key) -> Result<Form> {
    let mut form = list_form(reader, collection, key)?;
    match collection {
        Collection::Hosts => {
            let facts = facts(reader, key, form["name"].as_str().unwrap_or_default())?;
            set(&mut form, "facts", facts);
        }
        Collection::Results => {
            set(&mut form, "content", result_content(reader, key)?);
            for delegate in form["delegated_to"].as_array_mut().into_iter().flatten() {
                nest(reader, Collection::Hosts, delegate)?;
            }
        }
        Collection::Files => set(&mut form, "content", file_content(reader, key)?),
        Collection::Records => set(&mut form, "value", field_value(reader, collection, key, "value")?),
        Collection::LatestHosts => return Ok(form),
        _ => {}
    }

    let relations = [
        ("playbook", Collection::Playbooks),
        ("play", Collection::Plays),
        ("task", Collection::Tasks),
        ("host", Collection::Hosts),
        ("file", Collection::Files),
    ];
    for (name, related) in relations {
        if let Some(id) = form.get_mut(name) {
            nest(reader, related, id)?;
        }
    }
    Ok(form)
}

/// Replaces an id with its object.
fn nest(reader: &mut Reader, collection: Collection, id: &mut Value) -> Result<()> {
    if id.is_null() {
        return Ok(());
    }
    let mut form = list_form(reader, collection, Key::parse(collection, &id.to_string())?)?;
    for name in ["created", "updated", "playbook", "play"] {
        form.shift_remove(name);
    }
    if collection == Collection::Plays {
        form.shift_remove("uuid");
    }
    *id = form.into();
    Ok(())
}

fn latest_host(reader: &mut Reader, key: Key) -> Result<Form> {
    let host = detail_form(reader, Collection::Hosts, key)?;
    let mut form = Form::new();
    for name in ["name", "created", "updated"] {
        set(&mut form, name, host[name].clone());
    }
    set(&mut form, "host", host);
    Ok(form)
}

/// Adds a task's warnings, deprecations and exceptions.
fn add_messages(reader: &mut Reader, task: Key, form: &mut Form) -> Result<()> {
    let of_task = Parts::of("notices", task.run).with("a.task_no", task.number);
    let notices: Vec<TaskNotice> = of_task.all(reader, "a.level, a.text", "ORDER BY a.number")?;
    let of_level = |level: &'static str| notices.iter().filter(move |notice| notice.level == level);

    let warnings: Value = of_level("warning").map(|notice| json!(notice.text)).collect();
    let deprecations: Value = of_level("deprecation")
        .map(|notice| json!({"msg": notice.text}))
        .collect();
    set(form, "warnings", warnings);
    set(form, "deprecations", deprecations);
    set(form, "exceptions", exceptions(reader, task)?);
    Ok(())
}

/// The distinct tracebacks in a task's failed results.
pub fn exceptions(reader: &mut Reader, task: Key) -> Result<Vec<Value>> {
    if field_value(reader, Collection::Tasks, task, "went_wrong_count")? == 0 {
        return Ok(Vec::new());
    }
    let statuses = [Status::Ok, Status::Changed, Status::Skipped].map(|status| status.code().to_string());
    let failures: Vec<u32> = Parts::of("tasks", task.run)
        .with("coalesce(a.repeat_of, a.number)", task.number)
        .joining("CROSS JOIN results x")
        .meeting("x.run_key = a.run_key AND x.task_no = a.number AND x.number BETWEEN a.first_result AND a.last_result")
        .meeting(format!("x.status NOT IN ({})", statuses.join(", ")))
        .column(
            reader,
            "x.number",
            &format!("ORDER BY x.number LIMIT {MAX_FAILURES_READ}"),
        )?;

    let mut exceptions = Vec::new();
    for number in failures {
        let exception = result_content(reader, task.sibling(number))?.shift_remove("exception");
        exceptions.extend(exception.filter(|exception| !exceptions.contains(exception)));
    }
    Ok(exceptions)
}

/// Gives a result the ids of its delegates, and the status that ARA derives from its flags.
fn complete_result(reader: &mut Reader, key: Key, form: &mut Form) -> Result<()> {
    let mut delegates = Vec::new();
    for name in form["delegated_to"]
        .as_str()
        .into_iter()
        .flat_map(|names| names.split(", "))
    {
        delegates.extend(host_key(reader, key.run, name)?.map(Key::id));
    }
    delegates.sort();
    set(form, "delegated_to", delegates);

    if form["status"] == "ok" && form["changed"] == true {
        set(form, "status", "changed");
    } else if form["ignore_errors"] == true {
        set(form, "status", "ignored");
    }
    Ok(())
}

/// What the module returned, with a loop's items under `results`.
fn result_content(reader: &mut Reader, key: Key) -> Result<Form> {
    let result = reader.result(RunRef::Id(key.run), key.number)?;
    let Detail { payload, items, .. } = result.detail;
    let mut content = fields_of(payload);
    if !items.is_empty() {
        let payloads: Value = items.into_iter().map(|item| fields_of(item.payload)).collect();
        set(&mut content, "results", payloads);
    }
    Ok(content)
}

/// The fields that playlog has added to a payload are left out.
fn fields_of(payload: Option<Json>) -> Form {
    let Some(Value::Object(mut fields)) = payload.map(|json| parse_value(json.get())) else {
        return Form::new();
    };
    fields.retain(|name, _| !name.starts_with("playlog_"));
    fields
}

/// The facts of the host's last gathering in its run.
fn facts(reader: &mut Reader, host: Key, name: &str) -> Result<Value> {
    let gatherings = Parts::of("gatherings", host.run).with("a.host", name);
    let Some(number) = gatherings
        .meeting("a.ordered_at = r.ordered_at")
        .value(reader, "max(a.number)")?
    else {
        return Ok(json!({}));
    };
    let facts = result_content(reader, host.sibling(number))?.shift_remove("ansible_facts");
    Ok(facts.unwrap_or(json!({})))
}

pub fn file_content(reader: &mut Reader, key: Key) -> Result<String> {
    Ok(reader
        .file(RunRef::Id(key.run), key.number)?
        .content
        .unwrap_or_default())
}

pub fn sha1(content: &str) -> String {
    let digest = digest(&SHA1_FOR_LEGACY_USE_ONLY, content.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
