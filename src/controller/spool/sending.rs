//! Sends a journal to a daemon in batches, and decides whether its file is then deleted, kept or set aside.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::error::SpoolError;
use super::folder::{remove_if_present, set_aside};
use super::journal::Journal;
use super::owner::OwnerState;
use crate::client::{Client, ClientError, Query};
use crate::model::limits::MIB;
use crate::server::Problem;

/// A batch takes no further line once it has this much, which keeps it under what proxies pass by default.
const FULL_BATCH_BYTES: usize = MIB / 2;
const MAX_REPLY_BYTES: u64 = MIB as u64;

/// What became of a journal.
pub enum Sent {
    /// The daemon has all of it, and its file was deleted.
    Whole,
    /// The daemon has what was written so far. The file is kept, because the run may still be going on.
    SoFar,
    /// The daemon refused it for good, and its file was renamed to `path`. If the refusal was of one line, the daemon has
    /// the lines before that.
    SetAside { problem: Problem, path: PathBuf },
    /// Its owner or another sender was quicker, and has deleted its file or set it aside.
    ByAnother,
}

/// Sends the journal's complete lines, from the first. If `stop` is cancelled, it gives up before the next batch.
pub fn send_journal(journal: &Journal, client: &Client, stop: &CancellationToken) -> Result<Sent, SpoolError> {
    match send_and_clear_away(journal, client, stop) {
        Err(SpoolError::File(_)) if !journal.path.exists() => Ok(Sent::ByAnother),
        outcome => outcome,
    }
}

fn send_and_clear_away(journal: &Journal, client: &Client, stop: &CancellationToken) -> Result<Sent, SpoolError> {
    // This is checked before reading, because an owner that dies later may have written more in the meantime.
    let is_orphaned = journal.owner_state() == OwnerState::Dead;

    let mut reader = BatchReader::open(&journal.path)?;
    let mut acked_seq = 0;
    while let Some(batch) = reader.next_batch(acked_seq)? {
        if stop.is_cancelled() {
            return Err(SpoolError::Cancelled);
        }
        acked_seq = match post_batch(journal, client, &batch) {
            Ok(seq) => seq,
            Err(SpoolError::Client(ClientError::Refused(problem))) if problem.is_permanent() => {
                let problem = send_lines_before_damage(journal, client, &batch, problem)?;
                let path = set_aside(&journal.path)?;
                return Ok(Sent::SetAside { problem, path });
            }
            Err(error) => return Err(error),
        };
        if acked_seq < reader.last_seq {
            let daemon = client.name.clone();
            return Err(SpoolError::PartlyAcknowledged { daemon });
        }
    }

    if !is_orphaned && !is_run_end(&reader.last_line) {
        return Ok(Sent::SoFar);
    }
    remove_if_present(&journal.path)?;
    Ok(Sent::Whole)
}

/// The daemon stores nothing of a batch that has a damaged line, so the lines before that one are sent again. Returns the
/// refusal of the first damaged line.
fn send_lines_before_damage(
    journal: &Journal,
    client: &Client,
    batch: &[u8],
    mut refusal: Problem,
) -> Result<Problem, SpoolError> {
    let mut lines: Vec<&[u8]> = batch.split_inclusive(|&byte| byte == b'\n').collect();
    while let Some(line_number) = refused_line(&refusal)
        && (2..=lines.len()).contains(&line_number)
    {
        lines.truncate(line_number - 1);
        match post_batch(journal, client, &lines.concat()) {
            Ok(_) => break,
            Err(SpoolError::Client(ClientError::Refused(problem))) if problem.is_permanent() => refusal = problem,
            Err(error) => return Err(error),
        }
    }
    Ok(refusal)
}

/// The line of a batch that a refusal names, as in `line 4: there is no task 9 yet`.
fn refused_line(refusal: &Problem) -> Option<usize> {
    let (number, _reason) = refusal.detail.strip_prefix("line ")?.split_once(':')?;
    number.parse().ok()
}

/// Reads a journal's complete lines. A last line with no line break is still being written, and is left out.
struct BatchReader {
    file: BufReader<File>,
    /// The last complete line that was read.
    last_line: Vec<u8>,
    /// The `seq` of that line's event, which is its line number.
    last_seq: u64,
    is_at_end: bool,
}

impl BatchReader {
    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufReader::new(File::open(path)?),
            last_line: Vec::new(),
            last_seq: 0,
            is_at_end: false,
        })
    }

    /// Returns the next lines, without those up to `acked_seq`, which the daemon has. Returns `None` if there are none.
    fn next_batch(&mut self, acked_seq: u64) -> io::Result<Option<Vec<u8>>> {
        let mut batch = Vec::new();
        let mut line = Vec::new();
        while !self.is_at_end && batch.len() < FULL_BATCH_BYTES {
            line.clear();
            self.file.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                self.is_at_end = true;
                break;
            }

            self.last_seq += 1;
            if self.last_seq > acked_seq {
                batch.extend_from_slice(&line);
            }
            std::mem::swap(&mut self.last_line, &mut line);
        }

        if batch.is_empty() {
            return Ok(None);
        }
        Ok(Some(batch))
    }
}

/// Posts a batch, and returns the highest `seq` that the daemon has stored for the run.
fn post_batch(journal: &Journal, client: &Client, batch: &[u8]) -> Result<u64, SpoolError> {
    let path = format!("/runs/{}/events", journal.uuid);
    let body = client.post(&path, &Query::new(), Cursor::new(batch.to_vec()))?;

    let reply: Value = serde_json::from_reader(body.take(MAX_REPLY_BYTES)).map_err(SpoolError::ReplyNotJson)?;
    reply["acked"].as_u64().ok_or_else(|| SpoolError::NoAcknowledgement {
        daemon: client.name.clone(),
    })
}

/// Whether the line is a JSON object whose own `type` is `run_end`.
fn is_run_end(line: &[u8]) -> bool {
    let Ok(fields) = serde_json::from_slice::<HashMap<String, &RawValue>>(line) else {
        return false;
    };
    let Some(event_type) = fields.get("type") else {
        return false;
    };
    serde_json::from_str::<String>(event_type.get()).is_ok_and(|name| name == "run_end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_top_level_type_ends_a_run() {
        assert!(is_run_end(br#"{"seq":9,"type":"run_end"}"#));
        assert!(is_run_end(
            br#"{"error": "a message that is long enough to put the type far in", "type": "run_end"}"#
        ));
        assert!(!is_run_end(br#"{"type":"task_start","name":"run_end"}"#));
        assert!(!is_run_end(br#"{"data":{"type":"run_end"},"type":"result"}"#));
        assert!(!is_run_end(br#"["run_end"]"#));
        assert!(!is_run_end(b""));
    }
}
