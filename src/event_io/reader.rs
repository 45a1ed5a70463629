//! Reads a stream of JSON lines as events, and checks each line's length and the order of their `seq`.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use super::line::{LineError, newer_format, parse_event, skim_envelope};
use crate::model::event::{Event, FORMAT};
use crate::model::limits::{MAX_EVENT_BYTES, MIB};

#[derive(Debug)]
pub struct NumberedEvent {
    pub seq: u32,
    /// The number of the line that it was read from, for error messages.
    pub line: u64,
    pub event: Event,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("line {line}: {reason}")]
    Malformed { line: u64, reason: LineError },
    #[error("line {line}: an event may have at most {} MiB", MAX_EVENT_BYTES / MIB)]
    TooLong { line: u64 },
    #[error("the events are in format {0}, and this playlog reads up to {FORMAT}; upgrade it")]
    NewerFormat(u32),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct EventReader<R> {
    input: R,
    /// The current line, with its line break if it has one.
    line: Vec<u8>,
    line_number: u64,
    max_line_bytes: u64,
    position: usize,
    last_seq: Option<u32>,
    is_file: bool,
}

impl<F: Read + Write + Seek> EventReader<BufReader<F>> {
    /// Reads back events that playlog has just written.
    ///
    /// Their length is not limited, because masking and writing out omitted fields may have made a line grow.
    pub fn rewound(written: BufWriter<F>) -> io::Result<Self> {
        let mut file = written.into_inner()?;
        file.rewind()?;

        let mut reader = Self::new(BufReader::new(file));
        reader.max_line_bytes = u64::MAX;
        Ok(reader)
    }
}

impl<R: BufRead> EventReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            line: Vec::new(),
            line_number: 0,
            max_line_bytes: MAX_EVENT_BYTES as u64,
            position: 0,
            last_seq: None,
            is_file: false,
        }
    }

    /// Allows two things that a file may have and a request may not: one run after another, and a last line that a
    /// killed writer left unfinished.
    pub fn of_file(self) -> Self {
        Self { is_file: true, ..self }
    }

    /// How many bytes have been read so far, not counting blank lines.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Reads events until their lines come to at least `wanted_bytes`, or the input ends.
    pub fn read(&mut self, wanted_bytes: usize) -> Result<Vec<NumberedEvent>, ReadError> {
        let mut events = Vec::new();
        let mut bytes_read = 0;
        while bytes_read < wanted_bytes {
            self.read_line()?;
            let is_end_of_input = self.line.is_empty();
            if is_end_of_input {
                break;
            }
            if self.line.trim_ascii().is_empty() {
                continue;
            }
            bytes_read += self.line.len();

            self.check_format()?;
            let may_be_unfinished = self.is_file && !self.line.ends_with(b"\n");
            match self.parse_line() {
                Ok(event) => events.push(event),
                Err(_) if may_be_unfinished => break,
                Err(reason) => {
                    return Err(ReadError::Malformed {
                        line: self.line_number,
                        reason,
                    });
                }
            }
        }
        self.position += bytes_read;
        Ok(events)
    }

    /// Replaces `self.line` with the next line, which is empty at the end of the input.
    fn read_line(&mut self) -> Result<(), ReadError> {
        self.line.clear();
        self.line_number += 1;

        // One byte past the limit shows that a line is too long, without holding all of it in memory.
        let mut limited = self.input.by_ref().take(self.max_line_bytes.saturating_add(1));
        let length = limited.read_until(b'\n', &mut self.line)?;
        if length as u64 > self.max_line_bytes {
            return Err(ReadError::TooLong { line: self.line_number });
        }
        Ok(())
    }

    /// Refuses a first line in a newer format. This comes before parsing it, since its other fields may have values
    /// that this version would report as malformed.
    fn check_format(&self) -> Result<(), ReadError> {
        let is_first_event = self.last_seq.is_none();
        if is_first_event && let Some(format) = newer_format(&self.line) {
            return Err(ReadError::NewerFormat(format));
        }
        Ok(())
    }

    fn parse_line(&mut self) -> Result<NumberedEvent, LineError> {
        let envelope = skim_envelope(&self.line)?;
        self.check_seq(envelope.seq)?;
        let event = parse_event(&self.line, &envelope.event_type)?;

        self.last_seq = Some(envelope.seq);
        Ok(NumberedEvent {
            seq: envelope.seq,
            line: self.line_number,
            event,
        })
    }

    /// The first event may have any `seq` from 1, since a batch can begin in the middle of a run. Each later one must
    /// have the next number.
    fn check_seq(&self, seq: u32) -> Result<(), LineError> {
        let starts_another_run = self.is_file && seq == 1;
        if starts_another_run {
            return Ok(());
        }

        if let Some(last_seq) = self.last_seq {
            if last_seq.checked_add(1) != Some(seq) {
                return Err(LineError::OutOfOrder { seq, last_seq });
            }
        } else if seq == 0 {
            return Err(LineError::SeqIsZero);
        }
        Ok(())
    }
}
