//! Sends whole logs through the importer: small ones for single rules, and the sample logs for seeded properties.

mod causes;
mod guard;
mod prefixes;
mod properties;
mod rules;

use serde_json::Value;

use crate::import::{self, FoundRun, InputMetadata};
use crate::model::fingerprint::Fingerprint;

struct ParsedRun {
    events: Vec<Value>,
    fingerprint: Fingerprint,
}

impl ParsedRun {
    fn new(mut found: FoundRun) -> Self {
        let start = found.start.as_mut().unwrap();
        let fingerprint = start.fingerprint.take().unwrap_or_default();

        let mut events = Vec::new();
        loop {
            let part = found.next_part().unwrap();
            if part.is_empty() {
                return Self { events, fingerprint };
            }
            for numbered in part {
                let json = serde_json::to_string(&numbered.event).unwrap();
                events.push(serde_json::from_str(&json).unwrap_or_default());
            }
        }
    }

    fn events_of(&self, event_type: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["type"] == event_type)
    }

    /// A row for each event of a type, with the values of these fields. A field may be a path such as `payload/msg`.
    fn table(&self, event_type: &str, fields: &[&str]) -> Value {
        let mut rows = Vec::new();
        for event in self.events_of(event_type) {
            let cell = |field| event.pointer(&format!("/{field}")).cloned().unwrap_or_default();
            rows.push(fields.iter().map(cell).collect());
        }
        Value::Array(rows)
    }
}

fn parse(log: &[u8]) -> Vec<ParsedRun> {
    let metadata = InputMetadata {
        origin: Some("ctl:/log".into()),
        modified_at: None,
        started_at: None,
        preceding_lines: 0,
        zone: jiff::tz::TimeZone::UTC,
    };
    let mut runs = Vec::new();
    let outcome = import::read(log, &metadata, &mut |found| {
        runs.push(ParsedRun::new(found));
        Ok::<_, std::io::Error>(())
    });
    assert!(!matches!(outcome, Err(import::Error::Sink(_))));
    runs
}

fn parse_one(log: &str) -> ParsedRun {
    let mut runs = parse(log.as_bytes());
    assert_eq!(runs.len(), 1);
    runs.remove(0)
}
