//! Text logs, read in layers that know nothing of each other's forms:
//! `lines` (bytes), `wrappers` (prefixes), `grammar` and `blocks` (Ansible's entries), `stream` and `run` (runs).
//!
//! This file sorts lines into streams. A prefix counts as a wrapper only once Ansible has been heard behind it, since
//! payloads hold lines that look like any prefix.

mod blocks;
mod clock;
mod command;
mod entry;
mod grammar;
mod lines;
mod payloads;
mod prose;
mod results;
mod run;
mod stream;
#[cfg(test)]
mod tests;
mod wrappers;

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write;
use std::io::BufRead;

pub use grammar::{announced_uuid, notice_head};

use self::blocks::{Join, Line};
use self::clock::{Clock, Stamp};
use self::grammar::{Shape, shape};
use self::lines::{Lines, RawLine};
use self::stream::{Context, Stream};
use self::wrappers::{WRAPPERS, peel};
use super::{Error, InputMetadata, Sink};
use crate::model::time::Time;

const WRAPPER_DEPTH: usize = 5;
/// Past this many, the stream that has been silent longest is ended.
const OPEN_STREAMS: usize = 512;
/// A process in `log_path` is taken to have exited after this much silence: between runs, and in the middle of one.
const IDLE_MS: i64 = 60 * 1000;
const IDLE_MID_RUN_MS: i64 = 24 * 3600 * 1000;

pub fn read<E>(input: impl BufRead, setting: &InputMetadata, sink: Sink<E>) -> Result<Vec<&'static str>, Error<E>> {
    let clock = Clock::new(setting.zone.clone(), setting.modified_at);
    let context = Context {
        setting,
        clock,
        found: Vec::new(),
        unsupported: Vec::new(),
    };
    let mut sorter = Sorter {
        context,
        bare: Stream::default(),
        wrapped: HashMap::new(),
        record: None,
        name: String::new(),
        has_seen: [false; WRAPPERS.len()],
    };
    let mut lines = Lines::new(input);
    loop {
        let ending = match lines.next() {
            Ok(Some(line)) => {
                sorter.sort(&line);
                None
            }
            other => Some(other.map(drop)),
        };
        if ending.is_some() {
            sorter.finish();
        }
        for found in sorter.context.found.drain(..) {
            sink(found?).map_err(Error::Sink)?;
        }
        if let Some(ending) = ending {
            return Ok(ending.map(|()| sorter.context.unsupported)?);
        }
    }
}

struct Sorter<'a> {
    context: Context<'a>,
    bare: Stream,
    /// By name: the wrappers around the stream, each with its key.
    wrapped: HashMap<String, Stream>,
    /// The stream of the last `log_path` record, and the length of the name of the stream around it.
    record: Option<(String, usize)>,
    name: String,
    has_seen: [bool; WRAPPERS.len()],
}

impl Sorter<'_> {
    fn stream(&mut self, name_length: usize) -> Option<&mut Stream> {
        if name_length == 0 {
            Some(&mut self.bare)
        } else {
            self.wrapped.get_mut(&self.name[..name_length])
        }
    }

    fn sort(&mut self, raw: &RawLine) {
        let mut line = Line {
            number: raw.number,
            text: Cow::Borrowed(&raw.text),
            stamp: None,
            join: Join::Unknown,
            is_whole: raw.is_whole,
        };
        let (mut rest, mut stamp, mut escapes) = (&*raw.text, None::<Stamp>, &[][..]);
        // The length of the name of the innermost stream that the line is known to belong to.
        let mut owner = 0;
        self.name.clear();
        for _ in 0..WRAPPER_DEPTH {
            let Some(prefix) = peel(rest) else { break };
            let (wrapper, outer) = (&WRAPPERS[prefix.wrapper], self.name.len());
            writeln!(self.name, "{}:{}", prefix.wrapper, prefix.key).expect("writing to a string cannot fail");
            rest = prefix.rest;
            escapes = if wrapper.escapes.is_empty() {
                escapes
            } else {
                wrapper.escapes
            };
            // An outer wrapper is likelier to name its zone, so the outermost time wins.
            stamp = stamp.or_else(|| prefix.stamp(&self.context.clock));
            if !self.wrapped.contains_key(&self.name) {
                let is_shielded =
                    self.is_in_record(owner) || self.stream(owner).is_some_and(|stream| stream.blocks.shields());
                if wrapper.repeats_row_above && self.has_seen[prefix.wrapper - 1] && !is_shielded {
                    return;
                }
                let is_heard = || matches!(shape(rest, raw.is_whole), shape if shape.is_ansible() || matches!(shape, Shape::JsonStart));
                let opens = if wrapper.has_records {
                    outer == owner || !is_shielded
                } else {
                    !is_shielded && is_heard()
                };
                if !opens {
                    continue;
                }
                self.has_seen[prefix.wrapper] = true;
                self.open_stream(stamp, wrapper.has_records.then_some(prefix.key), prefix.user);
            }
            owner = self.name.len();
            line.text = escapes
                .iter()
                .fold(Cow::Borrowed(rest), |text, (from, to)| text.replace(from, to).into());
            line.stamp = stamp;
            if wrapper.has_records {
                (line.join, self.record) = (Join::Starts, Some((self.name.clone(), outer)));
                break;
            }
        }
        if let Some((name, _)) = self
            .record
            .as_ref()
            .filter(|_| line.join != Join::Starts && self.is_in_record(owner))
        {
            self.name.clone_from(name);
            (line.join, owner) = (Join::Continues, name.len());
        }
        let stream = if owner == 0 {
            Some(&mut self.bare)
        } else {
            self.wrapped.get_mut(&self.name[..owner])
        };
        stream
            .into_iter()
            .for_each(|stream| stream.push(&line, &mut self.context));
    }

    /// Opens the stream that is being named, and so proves the wrappers around it too.
    fn open_stream(&mut self, stamp: Option<Stamp>, process: Option<&str>, user: Option<&str>) {
        self.make_room(stamp.map(|stamp| stamp.at));
        self.wrapped.insert(self.name.clone(), Stream::of(process, user));
        for (end, _) in self.name.match_indices('\n') {
            self.wrapped.entry(self.name[..=end].to_owned()).or_default();
        }
    }

    /// Whether a line of this stream that has no `log_path` prefix goes on with the last record.
    fn is_in_record(&self, owner: usize) -> bool {
        self.record.as_ref().is_some_and(|(name, outer)| {
            name[..*outer] == self.name[..owner] && self.wrapped.get(name).is_some_and(|stream| stream.blocks.is_open())
        })
    }

    fn make_room(&mut self, now: Option<Time>) {
        let has_exited = |stream: &Stream| {
            let patience = if stream.is_mid_run() { IDLE_MID_RUN_MS } else { IDLE_MS };
            stream.process.is_some()
                && stream
                    .last_at
                    .zip(now)
                    .is_some_and(|(last, now)| last.plus(patience) < now)
        };
        let mut ended: Vec<_> = self
            .wrapped
            .extract_if(|_, stream| has_exited(stream))
            .map(|(_, stream)| stream)
            .collect();
        while self.wrapped.len() >= OPEN_STREAMS {
            let quietest = self
                .wrapped
                .iter()
                .min_by_key(|(_, stream)| (stream.is_mid_run(), stream.last_line));
            ended.extend(
                quietest
                    .map(|(name, _)| name.clone())
                    .and_then(|name| self.wrapped.remove(&name)),
            );
        }
        self.end(ended);
    }

    fn finish(&mut self) {
        let streams = self
            .wrapped
            .drain()
            .map(|(_, stream)| stream)
            .chain([std::mem::take(&mut self.bare)])
            .collect();
        self.end(streams);
    }

    fn end(&mut self, mut streams: Vec<Stream>) {
        streams.sort_by_key(|stream| stream.first_line().unwrap_or(stream.last_line));
        streams.iter_mut().for_each(|stream| stream.finish(&mut self.context));
    }
}
