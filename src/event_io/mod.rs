//! Events as JSON lines: the one written form of journals, request bodies and exports.

pub mod capped;

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::model::event::{Event, FORMAT};
use crate::model::limits::{EVENT_BYTES, MIB, NAME_BYTES, NESTING, nests_deeper};

#[derive(Debug)]
pub struct NumberedEvent {
    pub seq: u32,
    /// The line it was read from, for error messages.
    pub line: u64,
    pub event: Event,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("line {line}: {reason}")]
    Malformed { line: u64, reason: String },
    #[error("line {line}: an event may have at most {} MiB", EVENT_BYTES / MIB)]
    TooLong { line: u64 },
    #[error("the events are in format {0}, and this playlog reads up to {FORMAT}; upgrade it")]
    NewerFormat(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct EventReader<R> {
    input: R,
    text: Vec<u8>,
    line: u64,
    position: usize,
    longest_line: u64,
    last_seq: Option<u32>,
    is_file: bool,
}

impl<F: Read + Write + Seek> EventReader<BufReader<F>> {
    /// Reads back what playlog has just written, which may have grown past the limit by masking and by fields spelled out.
    pub fn rewound(written: BufWriter<F>) -> io::Result<Self> {
        let mut file = written.into_inner()?;
        file.rewind()?;
        Ok(Self {
            longest_line: u64::MAX,
            ..Self::new(BufReader::new(file))
        })
    }
}

impl<R: BufRead> EventReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            text: Vec::new(),
            line: 0,
            position: 0,
            longest_line: EVENT_BYTES as u64,
            last_seq: None,
            is_file: false,
        }
    }

    /// A file may hold one run after another, and end in the half line that a killed writer left.
    pub fn of_file(self) -> Self {
        Self { is_file: true, ..self }
    }

    /// The text taken so far, in bytes.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Reads events until about `bytes` of text are taken or the input ends.
    pub fn read(&mut self, bytes: usize) -> Result<Vec<NumberedEvent>, ReadError> {
        let (mut events, mut taken) = (Vec::new(), 0);
        while taken < bytes {
            self.text.clear();
            self.line += 1;
            let line = self.line;
            match self
                .input
                .by_ref()
                .take(self.longest_line.saturating_add(1))
                .read_until(b'\n', &mut self.text)?
            {
                0 => break,
                length if length as u64 > self.longest_line => return Err(ReadError::TooLong { line }),
                _ if self.text.trim_ascii().is_empty() => continue,
                length => taken += length,
            }
            if let Some(format) = self.last_seq.is_none().then(|| newer_format(&self.text)).flatten() {
                return Err(ReadError::NewerFormat(format));
            }
            match parse(&self.text, self.last_seq, self.is_file) {
                Ok((seq, event)) => {
                    self.last_seq = Some(seq);
                    events.push(NumberedEvent { seq, line, event });
                }
                Err(_) if self.is_file && !self.text.ends_with(b"\n") => break,
                Err(reason) => return Err(ReadError::Malformed { line, reason }),
            }
        }
        self.position += taken;
        Ok(events)
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    seq: u32,
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
}

/// Asked before the other fields are read, since a newer format may give them other values.
fn newer_format(text: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Start {
        seq: u32,
        format: u32,
    }
    serde_json::from_slice(text)
        .ok()
        .filter(|start: &Start| start.seq == 1 && start.format > FORMAT)
        .map(|start| start.format)
}

fn parse(text: &[u8], last_seq: Option<u32>, may_restart: bool) -> Result<(u32, Event), String> {
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err("expected a JSON object with \"seq\" and \"type\"".into());
    }
    if nests_deeper(text, NESTING) {
        return Err(format!("the JSON nests deeper than {NESTING} levels"));
    }
    // Two passes, because serde's tagged enums cannot keep a payload as raw text.
    let Envelope { seq, kind } = serde_json::from_slice(text).map_err(|error| without_line(&error))?;
    match last_seq {
        _ if may_restart && seq == 1 => {}
        Some(last) if Some(seq) != last.checked_add(1) => return Err(format!("seq {seq} does not follow {last}")),
        None if seq == 0 => return Err("seq starts at 1".into()),
        _ => {}
    }
    let event = match &*kind {
        "run_start" => fields(text).map(Event::RunStart),
        "run_update" => fields(text).map(Event::RunUpdate),
        "play_start" => fields(text).map(Event::PlayStart),
        "task_start" => fields(text).map(Event::TaskStart),
        "task_end" => fields(text).map(Event::TaskEnd),
        "result" => fields(text).map(Event::Result),
        "amend" => fields(text).map(Event::Amend),
        "notice" => fields(text).map(Event::Notice),
        "file" => fields(text).map(Event::File),
        "record" => fields(text).map(Event::Record),
        "recap" => fields(text).map(Event::Recap),
        "run_end" => fields(text).map(Event::RunEnd),
        _ => Ok(Event::Unknown),
    };
    let event = event
        .and_then(checked)
        .map_err(|reason| format!("{kind} event: {reason}"))?;
    Ok((seq, event))
}

fn fields<T: DeserializeOwned>(text: &[u8]) -> Result<T, String> {
    serde_json::from_slice(text).map_err(|error| without_line(&error))
}

/// serde_json sees one line at a time, so its own line number would mislead.
fn without_line(error: &serde_json::Error) -> String {
    error
        .to_string()
        .replace(&format!(" at line {} column ", error.line()), " at column ")
}

fn checked(event: Event) -> Result<Event, String> {
    let is_bad = |host: &String| host.is_empty() || host.len() > NAME_BYTES;
    let has_bad_host = match &event {
        Event::Result(result) => is_bad(&result.host),
        Event::Recap(rows) => rows.hosts.keys().any(is_bad),
        _ => false,
    };
    if has_bad_host {
        return Err(format!("a host name must have 1 to {NAME_BYTES} bytes"));
    }
    Ok(event)
}

/// Writes events, numbering them from 1.
pub struct EventWriter<W> {
    output: W,
    seq: u32,
}

impl<W: Write> EventWriter<W> {
    pub fn new(output: W) -> Self {
        Self::after(0, output)
    }

    pub fn after(seq: u32, output: W) -> Self {
        Self { output, seq }
    }

    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            seq: u32,
            #[serde(flatten)]
            event: &'a Event,
        }
        self.seq += 1;
        serde_json::to_writer(&mut self.output, &Line { seq: self.seq, event })?;
        self.output.write_all(b"\n")
    }

    pub fn into_inner(self) -> W {
        self.output
    }
}
