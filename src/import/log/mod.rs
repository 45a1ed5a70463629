//! Splits a log into runs, and gives each run to the reader of its format.
//!
//! One file may hold the interleaved output of several programs or processes. A stream is the lines of one of them.
//! `router` assigns each line to its stream, `stream` finds where runs begin and end there, and `open_run` chooses
//! between text and the structured sources.

mod context;
mod loose_ends;
mod open_run;
mod preamble;
mod prefixes;
mod router;
mod stream;
mod streams;

use std::io::BufRead;

use self::context::{Context, Finished};
use self::router::Router;
use super::error::Error;
use super::found_run::Sink;
use super::input::InputMetadata;
use super::text::clock_lines::ClockLines;
use super::text::docker::DockerLog;
use super::text::lines::LineReader;

/// Gives each run to `sink`. Returns the names of the forms of Ansible output that were seen but cannot be read.
pub fn read<E>(input: impl BufRead, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
    let mut context = Context::new(metadata);
    let mut router = Router::default();
    let mut lines = LineReader::new(input);
    let mut docker_log = DockerLog::default();
    let mut clock_lines = ClockLines::default();

    let read_error = loop {
        match lines.next_line() {
            Ok(Some(line)) => docker_log.decode(&line, |line| {
                clock_lines.join(line, |line| router.route(line, &mut context));
            }),
            Ok(None) => break None,
            Err(error) => break Some(error),
        }
        send_found_runs(&mut context, sink)?;
    };

    // The runs that were read before an error are kept, so the error is reported only after them.
    docker_log.finish(|line| router.route(line, &mut context));
    router.finish(&mut context);
    send_found_runs(&mut context, sink)?;
    match read_error {
        Some(error) => Err(Error::Read(error)),
        None => Ok(context.into_refusals()),
    }
}

fn send_found_runs<E>(context: &mut Context, sink: Sink<E>) -> Result<(), Error<E>> {
    let mut send = |run| sink(run).map_err(Error::Sink);
    for finished in context.finished.drain(..) {
        match finished {
            Finished::Run(run) => send(*run?)?,
            Finished::Jobs(events) => events.send_runs(context.input, &mut send)?,
        }
    }
    Ok(())
}
