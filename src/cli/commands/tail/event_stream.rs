//! Reads the server-sent events that the API's stream routes produce.

use std::io::{BufRead, BufReader, Lines, Read};

pub struct ServerEvent {
    pub name: String,
    /// The position in the stream. Sending it back as `last_event_id` resumes the stream after this event.
    pub id: Option<String>,
    /// The event's object, as one line of JSON.
    pub data: String,
}

impl ServerEvent {
    /// Returns the name and the data as one JSON object, which is also the serialised form of an `Update`.
    pub fn to_json(&self) -> String {
        format!(r#"{{"event":"{}","data":{}}}"#, self.name, self.data)
    }
}

/// An iterator over the events of one connection. It ends when the connection closes or breaks.
pub struct EventStream<R> {
    lines: Lines<BufReader<R>>,
}

impl<R: Read> EventStream<R> {
    pub fn new(body: R) -> Self {
        Self {
            lines: BufReader::new(body).lines(),
        }
    }
}

impl<R: Read> Iterator for EventStream<R> {
    type Item = ServerEvent;

    /// Reads `field: value` lines up to the blank line that ends an event.
    fn next(&mut self) -> Option<ServerEvent> {
        let mut name = String::new();
        let mut id = None;
        let mut data = None;

        while let Some(Ok(line)) = self.lines.next() {
            // A blank line with no data before it only ends a keep-alive comment.
            if line.is_empty()
                && let Some(data) = data.take()
            {
                return Some(ServerEvent { name, id, data });
            }
            match line.split_once(": ") {
                Some(("event", value)) => name = value.to_owned(),
                Some(("id", value)) => id = Some(value.to_owned()),
                Some(("data", value)) => data = Some(value.to_owned()),
                _ => {}
            }
        }
        None
    }
}
