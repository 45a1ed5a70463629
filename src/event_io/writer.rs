//! Writes events as JSON lines, and gives each its `seq`.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::event::Event;

pub struct EventWriter<W> {
    output: W,
    last_seq: u32,
}

#[derive(Serialize)]
struct Line<'a> {
    seq: u32,
    #[serde(flatten)]
    event: &'a Event,
}

impl<W: Write> EventWriter<W> {
    /// Makes a writer whose first event gets `seq` 1.
    pub fn new(output: W) -> Self {
        Self::after(0, output)
    }

    /// Makes a writer that continues a run whose events up to `last_seq` are kept elsewhere.
    pub fn after(last_seq: u32, output: W) -> Self {
        Self { output, last_seq }
    }

    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        self.last_seq += 1;
        let line = Line {
            seq: self.last_seq,
            event,
        };
        serde_json::to_writer(&mut self.output, &line)?;
        self.output.write_all(b"\n")
    }

    pub fn into_inner(self) -> W {
        self.output
    }
}
