//! The filters with which templates put values into words. A filter that takes an optional value passes `None` on.

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::{diff, from_value, links, require_defined, text};
use crate::model::run_metadata::RunMetadata;
use crate::model::unread::UnreadResults;
use crate::phrasing::terminal_codes::remove_terminal_codes;
use crate::phrasing::{self, message, no_host};
use crate::query::path::path_segment;
use crate::query::search::Search;
use crate::redact::Redactor;
use crate::report::search::Reading;

pub fn add_to(environment: &mut Environment) {
    environment.add_filter("age", age);
    environment.add_filter("counts", counts);
    environment.add_filter("diff_lines", diff_lines);
    environment.add_filter("duration", duration);
    environment.add_filter("headline", headline);
    environment.add_filter("item_headline", item_headline);
    environment.add_filter("no_host_note", no_host_note);
    environment.add_filter("unread_note", unread_note);
    environment.add_filter("path_segment", path_segment);
    environment.add_filter("payload_field", payload_field);
    environment.add_filter("plural", plural);
    environment.add_filter("pretty_json", pretty_json);
    environment.add_filter("printable", text::printable_text);
    environment.add_filter("run_title", run_title);
    environment.add_filter("setting", setting);
    environment.add_filter("short_path", short_path);
    environment.add_filter("short_value", short_value);
    environment.add_filter("split_at_matches", split_at_matches);
    environment.add_filter("excerpt", excerpt);
}

/// Says how long ago a time was, such as `3h ago`.
fn age(time: &Value) -> Result<String, Error> {
    Ok(phrasing::age(from_value(time)?))
}

/// Lists the numbers of results by status, such as `1 failed, 2 ok`.
fn counts(counts: &Value) -> Result<String, Error> {
    Ok(phrasing::counts(from_value(counts)?))
}

fn duration(millis: &Value) -> Result<Option<String>, Error> {
    let millis: Option<i64> = from_value(millis)?;
    Ok(millis.map(phrasing::duration))
}

fn plural(count: i64, noun: &str) -> String {
    phrasing::plural(count, noun)
}

/// Picks the one line of a message that says most.
fn headline(text: &Value) -> Result<Option<String>, Error> {
    require_defined(text)?;
    Ok(text.as_str().map(message::headline))
}

/// Picks the lines of a message that explain a failure.
fn excerpt(text: &Value) -> Result<Option<String>, Error> {
    require_defined(text)?;
    Ok(text.as_str().map(message::excerpt))
}

/// Writes the value of a command-line argument on one line.
fn setting(value: &Value) -> Result<String, Error> {
    Ok(phrasing::setting(&from_value(value)?))
}

fn pretty_json(value: &Value) -> Result<String, Error> {
    let mut json: serde_json::Value = from_value(value)?;
    remove_terminal_codes(&mut json);
    Ok(format!("{json:#}"))
}

/// Writes the value of a fact or a variable on one short line.
fn short_value(value: &Value) -> Result<String, Error> {
    Ok(phrasing::fleet::short_value(&from_value(value)?))
}

fn diff_lines(text: &str) -> Value {
    Value::from(Serde(diff::diff_lines(text)))
}

/// Says on one line what a loop item or an attempt printed, or why it failed.
fn item_headline(payload: &Value, status: &Value) -> Result<Option<String>, Error> {
    let json: serde_json::Value = from_value(payload)?;
    let payload = serde_json::value::to_raw_value(&json).expect("it is plain data");
    let text = message::of_payload(&payload, from_value(status)?);
    Ok(text.as_deref().map(message::headline))
}

/// Reads a field that a module may or may not have returned. A payload can be any JSON value, so this gives `None`
/// where plain attribute access would be an error.
fn payload_field(payload: &Value, name: &str) -> Result<Option<Value>, Error> {
    require_defined(payload)?;
    if payload.kind() != ValueKind::Map {
        return Ok(None);
    }

    let field = payload.get_attr(name)?;
    if field.is_undefined() {
        return Ok(None);
    }
    Ok(Some(field))
}

/// Says why a run ran on no host.
fn no_host_note(run: &Value) -> Result<String, Error> {
    let warning = run.get_attr("no_host_warning")?;
    Ok(no_host::note_with_warning(warning.as_str()))
}

fn unread_note(unread: &Value) -> Result<String, Error> {
    let unread: UnreadResults = from_value(unread)?;
    Ok(phrasing::unread::unread_note(&unread))
}

fn run_title(run: &Value) -> Result<Option<String>, Error> {
    let metadata = names_and_paths_of(run)?;
    Ok(metadata.title().map(str::to_owned))
}

/// Makes a file's path relative to the run's repository or playbook.
fn short_path(path: &str, run: &Value) -> Result<String, Error> {
    let metadata = names_and_paths_of(run)?;
    Ok(metadata.short_path(path).to_owned())
}

/// Reads only the fields that a title and a short path depend on, because a page may need them for every row.
fn names_and_paths_of(run: &Value) -> Result<RunMetadata, Error> {
    Ok(RunMetadata {
        name: from_value(&run.get_attr("name")?)?,
        playbook: from_value(&run.get_attr("playbook")?)?,
        origin: from_value(&run.get_attr("origin")?)?,
        repository: from_value(&run.get_attr("repository")?)?,
        ..RunMetadata::default()
    })
}

/// Splits a text into the pieces that match the search in this page's `q` parameter, and those between them.
fn split_at_matches(state: &mut State, text: &str) -> Result<Value, Error> {
    // Reading a paste is costly, so it is done once for the page.
    if state.get_extension::<Search>().is_none() {
        let reading = Reading::of(&[links::parameter(state, "q")?], &Redactor::default());
        state.get_or_insert_extension(reading.words_to_highlight());
    }
    let search = state.get_extension::<Search>().expect("it was inserted above");
    Ok(Value::from(Serde(search.highlight(text))))
}
