//! Adds and replaces records. Several hosts may send the same key at once, so a second POST replaces it too.

use super::Writer;
use super::body::Body;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::forms::list_form;
use crate::ara::id::Key;
use crate::ara::lookup::{Parts, field_value};
use crate::import::ara::events;
use crate::model::event::Event;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::store::RunEdit;

const TYPES: [&str; 5] = ["text", "url", "json", "list", "dict"];

pub fn create(writer: &Writer, body: Body) -> Result<Form> {
    body.require(&["key", "type"])?;
    let run = body.playbook()?;
    save(writer, run, body).map_err(|error| error.in_field("playbook"))
}

pub fn change(writer: &Writer, key: Key, mut body: Body) -> Result<Form> {
    writer.with_run(key.run, |run| {
        if !run.is_open()? {
            writer.authority()?;
        }
        let mut stored = run.form(Collection::Records, key.number)?;
        body.allow_changes(&stored, &["type", "value"])?;
        stored.insert(
            "value".to_owned(),
            field_value(run.reader(), Collection::Records, key, "value")?,
        );
        for (name, value) in stored {
            body.0.entry(name).or_insert(value);
        }
        Ok(())
    })?;
    save(writer, key.run, body)
}

fn save(writer: &Writer, id: RunId, mut body: Body) -> Result<Form> {
    // The playbook may use the value in the reply, so that is not masked.
    body.0.entry("value").or_insert(serde_json::Value::Null);
    let record = events::record(body.read()?);
    if !record.value_type.as_deref().is_some_and(|own| TYPES.contains(&own)) {
        return Err(Error::invalid(
            "type",
            format!("it must be one of {}", TYPES.join(", ")),
        ));
    }
    let masked = writer.redactor.masked_record(record.clone());

    let is_recorded = writer.with_run(id, |run| {
        let is_open = run.is_open()?;
        if is_open {
            run.append(vec![Event::RecordUpdate(record)])?;
        }
        Ok(is_open)
    })?;
    let key = masked.key.clone();
    if !is_recorded {
        let edit = RunEdit {
            record: Some(masked),
            ..RunEdit::default()
        };
        writer.store.edit_run(writer.authority()?, RunRef::Id(id), edit)?;
    }

    let mut reader = writer.store.reader(writer.visibility.clone())?;
    let of_key = Parts::of("records", id).with("a.name", key).meeting("a.host IS NULL");
    let number = of_key.value(&mut reader, "max(a.number)")?.ok_or(Error::NotFound)?;
    let form = list_form(&mut reader, Collection::Records, Key { run: id, number })?;
    Ok(body.echo(&["key", "value"], form))
}
