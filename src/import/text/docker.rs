//! Reads the files of Docker's `json-file` log driver, in which each line of output is a JSON object.

use std::borrow::Cow;

use serde::Deserialize;

use super::colours::without_terminal_codes;
use super::lines::{LineEnd, MAX_LINE_BYTES, RawLine};

/// Docker always writes this key first.
const RECORD_START: &str = r#"{"log":""#;

#[derive(Deserialize)]
struct Record {
    log: String,
    stream: String,
    time: String,
}

/// Docker splits a line into records of 16 KiB. These are the unfinished lines of the container's two outputs.
#[derive(Default)]
pub struct DockerLog {
    stdout: String,
    stderr: String,
}

impl DockerLog {
    /// Gives `read` the lines that `docker logs --timestamps` would print for a record. Any other line is given as it is.
    pub fn unwrap(&mut self, raw: &RawLine, mut read: impl FnMut(&RawLine)) {
        let Some(record) = parse_record(&raw.text) else {
            return read(raw);
        };
        let unfinished = if record.stream == "stderr" {
            &mut self.stderr
        } else {
            &mut self.stdout
        };
        unfinished.push_str(&record.log);
        if !record.log.ends_with('\n') && unfinished.len() < MAX_LINE_BYTES {
            return;
        }

        let output = std::mem::take(unfinished);
        for text in output.trim_end_matches(['\r', '\n']).split('\r') {
            let text = without_terminal_codes(Cow::Borrowed(text));
            read(&RawLine {
                number: raw.number,
                text: Cow::Owned(format!("{} {text}", record.time)),
                end: LineEnd::Complete,
                cut_json: None,
            });
        }
    }
}

fn parse_record(line: &str) -> Option<Record> {
    if !line.starts_with(RECORD_START) {
        return None;
    }
    serde_json::from_str(line).ok()
}
