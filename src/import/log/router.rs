//! Takes the prefixes of wrappers off each line, and sends the line to the stream that those prefixes name.
//!
//! Payloads hold lines that look like any prefix. A prefix therefore counts as a wrapper's only once Ansible's output
//! has been seen behind it. Until then it is left on the line as ordinary text.

use std::borrow::Cow;
use std::fmt::Write;

use super::context::Context;
use super::stream::Stream;
use super::streams::Streams;
use crate::import::text::grammar::{LineKind, classify};
use crate::import::text::line::{Line, RecordPart};
use crate::import::text::lines::{LineEnd, RawLine};
use crate::import::text::times::LogTime;
use crate::import::text::wrappers::{Escape, Prefix, WRAPPERS, split_prefix};

const MAX_PREFIXES_PER_LINE: usize = 5;

#[derive(Default)]
pub struct Router {
    streams: Streams,
    /// The path of the line that is being routed. It is kept here so that its buffer is reused.
    path: LinePath,
    last_record: Option<Record>,
    /// For each row of [`WRAPPERS`], whether a stream has been opened behind its prefix.
    is_wrapper_in_use: [bool; WRAPPERS.len()],
}

/// The prefixes that have been split off one line, from the outermost, in the form of a path in [`Streams`].
#[derive(Default)]
struct LinePath {
    all: String,
    /// The length of the part of `all` that names an open stream.
    confirmed_length: usize,
    /// The length that `all` had before its last prefix.
    parent_length: usize,
}

impl LinePath {
    fn clear(&mut self) {
        self.all.clear();
        self.confirmed_length = 0;
        self.parent_length = 0;
    }

    fn push(&mut self, prefix: &Prefix) {
        self.parent_length = self.all.len();
        writeln!(self.all, "{}:{}", prefix.row, prefix.key).expect("writing to a string cannot fail");
    }

    fn confirm_all(&mut self) {
        self.confirmed_length = self.all.len();
    }

    /// The path of the innermost stream that the line is known to belong to.
    fn confirmed(&self) -> &str {
        &self.all[..self.confirmed_length]
    }

    /// Whether every prefix before the last one is confirmed.
    fn is_parent_confirmed(&self) -> bool {
        self.parent_length == self.confirmed_length
    }
}

/// A record of Ansible's `log_path`. Its later lines lack that prefix, but have those of any wrappers around it.
struct Record {
    stream_path: String,
    /// The length of the part of `stream_path` that names the wrappers around `log_path`.
    parent_length: usize,
}

impl Record {
    /// Whether a line of the stream at `path`, which has no `log_path` prefix, goes on with this record.
    fn is_continued_in(&self, path: &str, streams: &Streams) -> bool {
        let parent_path = &self.stream_path[..self.parent_length];
        parent_path == path && streams.get(&self.stream_path).is_some_and(Stream::has_open_block)
    }
}

/// What a prefix that names no open stream turns out to be.
enum NewPrefix {
    /// It is a wrapper's, and gets a stream.
    Wrapper,
    /// It is ordinary text, unless a prefix after it proves to be a wrapper's.
    Text,
    /// The line repeats output that has already been read.
    Repetition,
}

impl Router {
    pub fn route(&mut self, raw: &RawLine, context: &mut Context) {
        let Some(mut line) = self.remove_prefixes(raw, context) else {
            return;
        };

        let mut stream_path = self.path.confirmed();
        if !line.starts_record()
            && let Some(record) = &self.last_record
            && record.is_continued_in(stream_path, &self.streams)
        {
            line.record_part = RecordPart::Continuation;
            stream_path = &record.stream_path;
        }

        if let Some(stream) = self.streams.get_mut(stream_path) {
            stream.push(&line, context);
        }
    }

    /// Ends every stream, at the end of the log.
    pub fn finish(self, context: &mut Context) {
        self.streams.finish(context);
    }

    /// Returns the line without the prefixes of its wrappers, and leaves the path of its stream in `self.path`.
    /// Returns `None` for a line that is to be dropped.
    fn remove_prefixes<'a>(&mut self, raw: &'a RawLine, context: &mut Context) -> Option<Line<'a>> {
        let mut line = Line {
            cut_json: raw.cut_json.as_deref().map(Cow::Borrowed),
            number: raw.number,
            text: Cow::Borrowed(&raw.text),
            time: None,
            record_part: RecordPart::Unknown,
            end: raw.end,
        };
        let mut remainder = Remainder::new(&raw.text);
        self.path.clear();

        for _ in 0..MAX_PREFIXES_PER_LINE {
            let Some(prefix) = split_prefix(remainder.text) else {
                break;
            };
            remainder.advance(&prefix, context);
            self.path.push(&prefix);

            if self.streams.get(&self.path.all).is_none() {
                match self.judge_new_prefix(&prefix, raw.end) {
                    NewPrefix::Wrapper => self.open_stream(&prefix, remainder.time, context),
                    NewPrefix::Text => continue,
                    NewPrefix::Repetition => return None,
                }
            }
            self.path.confirm_all();
            line.text = remainder.unescaped_text();
            line.time = remainder.time;

            // Ansible writes the `log_path` prefix itself, so no wrapper can come after it.
            if prefix.wrapper().is_log_path {
                line.record_part = RecordPart::First;
                self.last_record = Some(Record {
                    stream_path: self.path.all.clone(),
                    parent_length: self.path.parent_length,
                });
                break;
            }
        }
        Some(line)
    }

    /// Decides about the last prefix of `self.path`, for which no stream is open.
    fn judge_new_prefix(&self, prefix: &Prefix, end: LineEnd) -> NewPrefix {
        let wrapper = prefix.wrapper();
        // The `log_path` prefix is unmistakable, unless other text comes before it.
        if wrapper.is_log_path && self.path.is_parent_confirmed() {
            return NewPrefix::Wrapper;
        }
        if self.is_line_inside_block_text() {
            return NewPrefix::Text;
        }
        if wrapper.repeats_row_above && self.is_wrapper_in_use[prefix.row - 1] {
            return NewPrefix::Repetition;
        }
        if wrapper.is_log_path || is_ansible_output(prefix.rest, end) {
            return NewPrefix::Wrapper;
        }
        NewPrefix::Text
    }

    /// Whether the line, judging by its confirmed prefixes, is in the middle of a `log_path` record or of a payload.
    fn is_line_inside_block_text(&self) -> bool {
        let path = self.path.confirmed();
        if let Some(record) = &self.last_record
            && record.is_continued_in(path, &self.streams)
        {
            return true;
        }
        self.streams.get(path).is_some_and(Stream::is_inside_block_text)
    }

    fn open_stream(&mut self, prefix: &Prefix, time: Option<LogTime>, context: &mut Context) {
        self.is_wrapper_in_use[prefix.row] = true;
        let process_id = prefix.wrapper().is_log_path.then_some(prefix.key);
        let stream = Stream::new(process_id, prefix.user);
        self.streams
            .open(&self.path.all, stream, time.map(|time| time.at), context);
    }
}

/// What is left of a line after some prefixes, and what those prefixes said about it.
struct Remainder<'a> {
    text: &'a str,
    time: Option<LogTime>,
    escape: Option<Escape>,
}

impl<'a> Remainder<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            time: None,
            escape: None,
        }
    }

    fn advance(&mut self, prefix: &Prefix<'a>, context: &Context) {
        self.text = prefix.rest;
        self.escape = prefix.wrapper().escape.or(self.escape);
        // An outer wrapper is more likely to name its zone, so the outermost time wins.
        if self.time.is_none() {
            self.time = prefix.time(&context.time_parser);
        }
    }

    fn unescaped_text(&self) -> Cow<'a, str> {
        match self.escape {
            Some(escape) => Cow::Owned(escape.undo(self.text)),
            None => Cow::Borrowed(self.text),
        }
    }
}

fn is_ansible_output(text: &str, end: LineEnd) -> bool {
    let kind = classify(text, end);
    kind.starts_entry() || matches!(kind, LineKind::JsonStart)
}
