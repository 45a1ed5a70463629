//! Keeps the open streams of one log, and ends those that have been idle so that their number stays bounded.
//!
//! A stream has the key of its prefix, which is empty for the lines that have none.

use std::collections::HashMap;

use super::context::Context;
use super::stream::Stream;
use crate::model::time::{MILLIS_PER_DAY, Time};

const MAX_OPEN_STREAMS: usize = 512;
/// A process in `log_path` is taken to have exited when it has written nothing for this long.
const IDLE_BETWEEN_RUNS_TIMEOUT_MS: i64 = 60 * 1000;
const IDLE_MID_RUN_TIMEOUT_MS: i64 = MILLIS_PER_DAY;

#[derive(Default)]
pub struct Streams {
    /// This is kept out of the map so that a log without prefixes needs no hashing for each line.
    unprefixed: Stream,
    prefixed: HashMap<String, Stream>,
}

impl Streams {
    pub fn get(&self, key: &str) -> Option<&Stream> {
        if key.is_empty() {
            return Some(&self.unprefixed);
        }
        self.prefixed.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Stream> {
        if key.is_empty() {
            return Some(&mut self.unprefixed);
        }
        self.prefixed.get_mut(key)
    }

    /// Adds a stream, after ending any that are idle at the log's time `now`.
    pub fn open(&mut self, key: &str, stream: Stream, now: Option<Time>, context: &mut Context) {
        self.end_idle_streams(now, context);
        self.prefixed.insert(key.to_owned(), stream);
    }

    /// Ends the streams of processes that have exited, and as many others as it takes to be under the limit.
    fn end_idle_streams(&mut self, now: Option<Time>, context: &mut Context) {
        let mut ended = Vec::new();
        if let Some(now) = now {
            for (_, stream) in self.prefixed.extract_if(|_, stream| has_exited(stream, now)) {
                ended.push(stream);
            }
        }
        while self.prefixed.len() >= MAX_OPEN_STREAMS
            && let Some(stream) = self.remove_longest_idle()
        {
            ended.push(stream);
        }
        finish_in_order(ended, context);
    }

    /// A stream that is in the middle of a run is chosen only if every stream is.
    fn remove_longest_idle(&mut self) -> Option<Stream> {
        let (key, _) = self
            .prefixed
            .iter()
            .min_by_key(|(_, stream)| (stream.is_mid_run(), stream.last_line_number))?;
        let key = key.clone();
        self.prefixed.remove(&key)
    }

    pub fn finish(self, context: &mut Context) {
        let mut all: Vec<Stream> = self.prefixed.into_values().collect();
        all.push(self.unprefixed);
        finish_in_order(all, context);
    }
}

fn has_exited(stream: &Stream, now: Time) -> bool {
    if stream.process_id.is_none() {
        return false;
    }
    let timeout_ms = if stream.is_mid_run() {
        IDLE_MID_RUN_TIMEOUT_MS
    } else {
        IDLE_BETWEEN_RUNS_TIMEOUT_MS
    };
    stream.last_line_at.is_some_and(|last| last.plus(timeout_ms) < now)
}

/// Finishes the streams so that their runs are found in the order in which they began.
fn finish_in_order(mut streams: Vec<Stream>, context: &mut Context) {
    streams.sort_by_key(|stream| stream.open_run_first_line().unwrap_or(stream.last_line_number));
    for stream in streams {
        stream.finish(context);
    }
}
