//! playlog's own journals and exports.

use std::io::BufRead;

use super::draft::{FoundRun, Unread};
use super::spool::Spool;
use super::{Error, Sink};
use crate::event_io::{EventReader, NumberedEvent};
use crate::model::event::{Event, RunStart};
use crate::model::limits::MIB;

pub fn is_journal(head: &[u8]) -> bool {
    let first_line = head
        .trim_ascii_start()
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    let has = |key: &[u8]| memchr::memmem::find(first_line, key).is_some();
    first_line.starts_with(b"{") && has(b"\"seq\"") && has(b"\"run_start\"")
}

pub fn read<E>(input: impl BufRead, sink: Sink<E>) -> Result<(), Error<E>> {
    let mut reader = EventReader::new(input).of_file();
    let mut open: Option<(RunStart, Spool, Unread)> = None;
    let mut finish = |run: Option<(RunStart, Spool, Unread)>| match run {
        Some((start, spool, unread)) => sink(FoundRun::new(start, spool, unread)?).map_err(Error::Sink),
        None => Ok(()),
    };
    loop {
        let events = reader.read(MIB)?;
        if events.is_empty() {
            return finish(open);
        }
        for NumberedEvent { seq, line, event } in events {
            match (event, &mut open) {
                (Event::RunStart(start), _) if seq == 1 && start.uuid.is_some() => {
                    finish(open.replace((*start, Spool::default(), Unread::default())))?
                }
                (event, Some((_, spool, unread))) if seq > 1 => {
                    if matches!(event, Event::Unknown) {
                        unread.add(line, "an event of a type that this playlog does not know".into());
                    }
                    spool.add(event)?;
                }
                _ => {
                    return Err(Error::Invalid(format!(
                        "line {line}: a run must begin with a run_start that has seq 1 and a uuid"
                    )));
                }
            }
        }
    }
}
