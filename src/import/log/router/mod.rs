//! Takes the prefix off each line, and sends the line to the stream that the prefix names.
//!
//! Payloads hold lines that look like any prefix. A prefix therefore counts only once Ansible's output has been seen
//! behind it, outside any payload. Until then it is left on the line as ordinary text.

mod strays;

use std::borrow::Cow;

use self::strays::EchoedCommand;
use super::context::Context;
use super::prefixes::Prefixes;
use super::stream::Stream;
use super::streams::Streams;
use crate::import::text::line::{Line, RecordPart};
use crate::import::text::lines::RawLine;
use crate::import::text::prefix::{Json, LogPathPrefix, Prefix, find_prefix, starts_like_common_entry};
use crate::import::text::times::LogTime;

/// Packer's machine-readable output writes each comma of a message like this.
const PACKER_COMMA: &str = "%!(PACKER_COMMA)";

#[derive(Default)]
pub struct Router {
    streams: Streams,
    prefixes: Prefixes,
    last_record: Option<Record>,
    previous_line: PreviousLine,
    /// The key of the stream that was last seen in the middle of a run.
    running_key: String,
    /// An echoed command that no output of Ansible's has followed yet.
    command: Option<EchoedCommand>,
}

/// A record of Ansible's `log_path`. Its later lines lack that prefix, but have those of any wrappers around it.
struct Record {
    stream_key: String,
    /// The key of the stream that the wrappers alone would name.
    outer_key: String,
}

#[derive(Default)]
struct PreviousLine {
    number: u64,
    stream_key: String,
    time: Option<LogTime>,
}

impl Router {
    pub fn route(&mut self, raw: &RawLine, context: &mut Context) {
        let mut prefix = self.longest_known_prefix(Prefix::empty(&raw.text));
        while self.is_relayed_output(&prefix) {
            let Some(inner_prefix) = self.send_relayed_output(&prefix, raw, context) else {
                return;
            };
            prefix = self.longest_known_prefix(inner_prefix);
        }

        let Some(new_prefix) = self.find_new_prefix(&prefix, raw) else {
            return self.send(&prefix, raw, context);
        };
        if self.prefixes.is_repetition(&new_prefix) {
            return;
        }
        if self.is_damaged_line_of_run(&new_prefix, raw) {
            return self.send(&prefix, raw, context);
        }
        self.prefixes.learn(&new_prefix, &self.streams);
        self.send(&new_prefix, raw, context);
    }

    /// Ends every stream, at the end of the log.
    pub fn finish(self, context: &mut Context) {
        self.streams.finish(context);
    }

    fn stream_behind(&self, prefix: &Prefix) -> Option<&Stream> {
        self.streams.get(self.prefixes.stream_key(prefix))
    }

    /// Extends `prefix` for as long as the line has more that is known as a prefix.
    fn longest_known_prefix<'a>(&self, mut prefix: Prefix<'a>) -> Prefix<'a> {
        // This is a known prefix that was passed over. A still longer one may count.
        let mut examined: Option<Prefix> = None;
        while let Some(longer) = self.prefixes.next_known(examined.as_ref().unwrap_or(&prefix)) {
            let relays_output = self.stream_behind(&prefix).is_some_and(Stream::relays_output);
            // Vagrant's prefix `web:` is also the start of that machine's recap row.
            let is_start_of_row = longer.rest().starts_with("ok=");
            if relays_output || is_start_of_row || is_before_common_entry_or_record(&prefix) {
                break;
            }
            // A prefix that only some JSON has stood behind does not take lines out of a payload.
            let is_proven = self.stream_behind(&longer).is_some_and(Stream::may_hold_ansible_output);
            if is_proven || !self.is_inside_block_text(&prefix) {
                prefix = longer;
                examined = None;
            } else {
                examined = Some(longer);
            }
        }
        prefix
    }

    fn is_relayed_output(&self, prefix: &Prefix) -> bool {
        let stream = self.stream_behind(prefix);
        stream.is_some_and(|stream| stream.is_relayed_output(prefix.after()))
    }

    /// The output of a task's command belongs to that task. Returns the prefix behind which it is also a run of its own.
    fn send_relayed_output<'a>(
        &mut self,
        prefix: &Prefix<'a>,
        raw: &RawLine,
        context: &mut Context,
    ) -> Option<Prefix<'a>> {
        self.send(prefix, raw, context);
        if let Some(known) = self.prefixes.next_known(prefix) {
            return Some(known);
        }
        let new_prefix = find_prefix(prefix, raw.end, Json::DoesNotCount)?;
        self.prefixes.learn(&new_prefix, &self.streams);
        Some(new_prefix)
    }

    fn find_new_prefix<'a>(&self, known: &Prefix<'a>, raw: &RawLine) -> Option<Prefix<'a>> {
        if is_before_common_entry_or_record(known) {
            return None;
        }
        let stream = self.stream_behind(known);
        if self.is_inside_block_text(known) || stream.is_some_and(Stream::has_own_grammar) {
            return None;
        }
        if stream.is_some_and(|stream| stream.has_row_of_own_host(known.after())) {
            return None;
        }
        let json = if stream.is_some_and(Stream::is_in_play) {
            Json::DoesNotCount
        } else {
            Json::Counts
        };
        find_prefix(known, raw.end, json)
    }

    /// Whether the line, judging by its known prefix, is in the middle of a `log_path` record or of a payload.
    fn is_inside_block_text(&self, prefix: &Prefix) -> bool {
        let key = self.prefixes.stream_key(prefix);
        self.continued_record(key).is_some() || self.streams.get(key).is_some_and(Stream::is_inside_block_text)
    }

    /// The key of the record that a line of the stream `key` goes on with, if it has no `log_path` prefix.
    fn continued_record(&self, key: &str) -> Option<&str> {
        let record = self.last_record.as_ref().filter(|record| record.outer_key == key)?;
        let stream = self.streams.get(&record.stream_key)?;
        stream.has_open_block().then_some(record.stream_key.as_str())
    }

    /// Sends the text behind a known prefix to its stream.
    fn send(&mut self, prefix: &Prefix, raw: &RawLine, context: &mut Context) {
        let mut text = Cow::Borrowed(self.prefixes.text_after(prefix));
        if prefix.is_packer_message() {
            text = Cow::Owned(text.replace(PACKER_COMMA, ","));
        }
        let mut line = new_line(&text, raw);
        line.time = prefix.time(&mut context.time_parser);

        // A wrapper may pad its prefix, but an indent without any wrapper marks text that is only quoted.
        let record_text = if prefix.key.is_empty() {
            &text
        } else {
            text.trim_start()
        };
        if let Some(record) = LogPathPrefix::parse(record_text) {
            return self.send_record(prefix, &record, line, context);
        }

        let mut key = self.choose_stream(prefix, &mut line);
        if let Some(record_key) = self.continued_record(&key) {
            line.record_part = RecordPart::Continuation;
            key = record_key.to_owned();
        }
        if self.streams.get(&key).is_none() {
            self.streams.open(&key, Stream::behind_prefix(), line.at(), context);
        }
        self.push(key, &line, context);
    }

    fn choose_stream(&mut self, prefix: &Prefix, line: &mut Line) -> String {
        // After a carriage return, the wrapper has not written its prefix again.
        if prefix.key.is_empty() && line.number == self.previous_line.number {
            line.time = self.previous_line.time;
            return self.previous_line.stream_key.clone();
        }
        if !self.is_inside_block_text(prefix) && self.belongs_to_running_run(prefix, line) {
            self.prefixes.join(prefix, self.running_key.clone(), &self.streams);
            if let Some(running) = self.streams.get_mut(&self.running_key) {
                running.has_changing_prefix = true;
            }
        }
        self.prefixes.stream_key(prefix).to_owned()
    }

    /// Sends the first line of a `log_path` record to the stream of its process.
    fn send_record(&mut self, prefix: &Prefix, record: &LogPathPrefix, outer_line: Line, context: &mut Context) {
        let mut line = Line {
            text: Cow::Borrowed(record.rest),
            record_part: RecordPart::First,
            ..outer_line
        };
        // An outer wrapper is more likely to name its zone, so its time wins if it has a date.
        if !line.time.is_some_and(|time| time.has_date) {
            line.time = context.time_parser.parse_start_of(record.from_time, None);
        }

        let outer_key = self.prefixes.stream_key(prefix).to_owned();
        let stream_key = format!("{outer_key}\n{}", record.process_id);
        if self.streams.get(&stream_key).is_none() {
            let stream = Stream::of_process(record.process_id, record.user);
            self.streams.open(&stream_key, stream, line.at(), context);
        }
        self.last_record = Some(Record {
            stream_key: stream_key.clone(),
            outer_key,
        });
        self.push(stream_key, &line, context);
    }

    fn push(&mut self, key: String, line: &Line, context: &mut Context) {
        self.pass_on_command(&key, line, context);
        self.report_if_stray(&key, line);

        if let Some(stream) = self.streams.get_mut(&key) {
            stream.push(line, context);
            if stream.awaits_more_of_run() && !line.is_blank() {
                self.running_key.clone_from(&key);
            }
        }
        self.previous_line = PreviousLine {
            number: line.number,
            stream_key: key,
            time: line.time,
        };
    }
}

/// Whether Ansible's own text plainly begins right after `prefix`.
fn is_before_common_entry_or_record(prefix: &Prefix) -> bool {
    let rest = prefix.rest();
    starts_like_common_entry(rest) || LogPathPrefix::parse(rest).is_some()
}

fn new_line<'a>(text: &'a str, raw: &'a RawLine) -> Line<'a> {
    Line {
        cut_json: raw.cut_json.as_deref().map(Cow::Borrowed),
        ..Line::new(raw.number, text, raw.end)
    }
}
