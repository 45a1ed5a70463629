//! Reads the files of Docker's `json-file` log driver, in which each line of output is a JSON object.

use std::borrow::Cow;

use serde::Deserialize;

use super::colours::without_terminal_codes;
use super::lines::{LineEnd, MAX_LINE_BYTES, RawLine};

/// Docker always writes this key first.
const RECORD_START: &str = r#"{"log":""#;
const MAX_TIME_BYTES: usize = 40;

#[derive(Deserialize)]
struct Record {
    log: String,
    stream: String,
    time: String,
}

/// Docker splits a line into records of 16 KiB. These are the unfinished lines of the container's two outputs.
#[derive(Default)]
pub struct DockerLog {
    stdout: Output,
    stderr: Output,
}

#[derive(Default)]
struct Output {
    text: String,
    /// The time and the line number of the latest record.
    time: String,
    number: u64,
}

impl DockerLog {
    /// Gives `read` the lines that `docker logs --timestamps` would print for a record. Any other line is given as it is.
    pub fn decode(&mut self, raw: &RawLine, mut read: impl FnMut(&RawLine)) {
        let Some(record) = parse_record(&raw.text) else {
            return read(raw);
        };
        let output = if record.stream == "stderr" {
            &mut self.stderr
        } else {
            &mut self.stdout
        };
        output.text.push_str(&record.log);
        output.time = record.time;
        output.number = raw.number;
        if record.log.ends_with('\n') || output.text.len() >= MAX_LINE_BYTES {
            output.flush(LineEnd::Complete, read);
        }
    }

    /// Gives `read` the lines that were never finished, at the end of the log.
    pub fn finish(self, mut read: impl FnMut(&RawLine)) {
        for mut output in [self.stdout, self.stderr] {
            if !output.text.is_empty() {
                output.flush(LineEnd::MaybeCut, &mut read);
            }
        }
    }
}

impl Output {
    fn flush(&mut self, end: LineEnd, mut read: impl FnMut(&RawLine)) {
        for text in self.text.trim_end_matches(['\r', '\n']).split('\r') {
            let text = without_terminal_codes(Cow::Borrowed(text));
            read(&RawLine {
                number: self.number,
                text: Cow::Owned(format!("{} {text}", self.time)),
                end,
                cut_json: None,
            });
        }
        self.text.clear();
    }
}

fn parse_record(line: &str) -> Option<Record> {
    if !line.starts_with(RECORD_START) {
        return None;
    }
    let record: Record = serde_json::from_str(line).ok()?;
    (record.time.len() <= MAX_TIME_BYTES).then_some(record)
}
