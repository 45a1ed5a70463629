//! Parses one line of JSON into an event.
//!
//! A line is parsed twice, first for its `seq` and `type` and then for the fields of that type. A tagged enum would do
//! it at once, but serde cannot keep a payload as raw text inside one.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::from_slice;

use crate::model::event::{Event, FORMAT};
use crate::model::limits::{MAX_NESTING, nests_deeper};

/// Why a line is not a valid event. A JSON error is part of the message, so it is not also given as the source.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("expected a JSON object with \"seq\" and \"type\"")]
    NotAnObject,
    #[error("the JSON nests deeper than {MAX_NESTING} levels")]
    TooDeep,
    #[error("{}", without_line_number(.0))]
    BadEnvelope(serde_json::Error),
    #[error("seq starts at 1")]
    SeqIsZero,
    #[error("seq {seq} does not follow {last_seq}")]
    OutOfOrder { seq: u32, last_seq: u32 },
    #[error("{event_type} event: {}", without_line_number(cause))]
    BadFields {
        event_type: String,
        cause: serde_json::Error,
    },
    #[error("{event_type} event: a host name must not be empty")]
    EmptyHostName { event_type: String },
}

/// The fields that every event has.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    pub seq: u32,
    #[serde(borrow, rename = "type")]
    pub event_type: Cow<'a, str>,
}

/// The format version that a run's first line declares, if it is newer than this program can read.
pub fn newer_format(line: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct FirstLine {
        seq: u32,
        format: u32,
    }

    let FirstLine { seq, format } = from_slice(line).ok()?;
    if seq == 1 && format > FORMAT {
        Some(format)
    } else {
        None
    }
}

/// As [`parse_envelope`], for a caller that goes on to [`parse_event`]. Most lines are results that begin with their envelope,
/// and then the rest is not read here.
pub fn skim_envelope(line: &[u8]) -> Result<Envelope<'_>, LineError> {
    match seq_of_result(line) {
        Some(seq) if !nests_deeper(line, MAX_NESTING) => Ok(Envelope {
            seq,
            event_type: Cow::Borrowed("result"),
        }),
        _ => parse_envelope(line),
    }
}

fn seq_of_result(line: &[u8]) -> Option<u32> {
    let rest = line.strip_prefix(br#"{"seq":"#)?;
    let (number, rest) = rest.split_at(memchr::memchr(b',', rest)?);
    rest.starts_with(br#","type":"result","#)
        .then(|| from_slice(number).ok())?
}

pub fn parse_envelope(line: &[u8]) -> Result<Envelope<'_>, LineError> {
    if !line.trim_ascii_start().starts_with(b"{") {
        return Err(LineError::NotAnObject);
    }
    if nests_deeper(line, MAX_NESTING) {
        return Err(LineError::TooDeep);
    }
    from_slice(line).map_err(LineError::BadEnvelope)
}

/// Parses a line whose envelope gave `event_type`.
pub fn parse_event(line: &[u8], event_type: &str) -> Result<Event, LineError> {
    let event = parse_fields(line, event_type).map_err(|cause| LineError::BadFields {
        event_type: event_type.to_owned(),
        cause,
    })?;
    if has_empty_host_name(&event) {
        return Err(LineError::EmptyHostName {
            event_type: event_type.to_owned(),
        });
    }
    Ok(event)
}

fn parse_fields(line: &[u8], event_type: &str) -> serde_json::Result<Event> {
    match event_type {
        "run_start" => from_slice(line).map(Event::RunStart),
        "run_update" => from_slice(line).map(Event::RunUpdate),
        "label_removal" => from_slice(line).map(Event::LabelRemoval),
        "play_start" => from_slice(line).map(Event::PlayStart),
        "task_start" => from_slice(line).map(Event::TaskStart),
        "task_end" => from_slice(line).map(Event::TaskEnd),
        "result" => from_slice(line).map(Event::Result),
        "amend" => from_slice(line).map(Event::Amend),
        "notice" => from_slice(line).map(Event::Notice),
        "file" => from_slice(line).map(Event::File),
        "record" => from_slice(line).map(Event::Record),
        "record_update" => from_slice(line).map(Event::RecordUpdate),
        "mention" => from_slice(line).map(Event::Mention),
        "selection" => from_slice(line).map(Event::Selection),
        "recap" => from_slice(line).map(Event::Recap),
        "run_end" => from_slice(line).map(Event::RunEnd),
        _ => Ok(Event::Unknown),
    }
}

fn has_empty_host_name(event: &Event) -> bool {
    match event {
        Event::Result(result) => result.host.is_empty(),
        Event::Selection(selection) => selection
            .host_sets
            .iter()
            .flat_map(|hosts| &hosts.names)
            .any(String::is_empty),
        Event::Recap(rows) => rows.hosts.contains_key(""),
        _ => false,
    }
}

/// serde_json sees one line at a time, so the line number in its message would mislead.
fn without_line_number(error: &serde_json::Error) -> String {
    let line_and_column = format!(" at line {} column ", error.line());
    error.to_string().replace(&line_and_column, " at column ")
}
