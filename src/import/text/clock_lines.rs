//! Joins a clock that stands on a line by itself with the line under it. A log that is copied from a web page, such as
//! Semaphore's, has its times like that.

use std::borrow::Cow;

use super::lines::RawLine;
use super::times::time_length;

/// Only a clock of twelve hours counts. Any other time alone is likelier the prefix of a blank line.
const CLOCK_ENDINGS: [&str; 2] = [" AM", " PM"];

#[derive(Default)]
pub struct ClockLines {
    /// The previous line, if it was only a clock.
    clock: Option<String>,
}

impl ClockLines {
    pub fn join(&mut self, raw: &RawLine, mut read: impl FnMut(&RawLine)) {
        let previous_clock = self.clock.take();
        let is_clock = CLOCK_ENDINGS.iter().any(|ending| raw.text.ends_with(ending));
        if is_clock && time_length(&raw.text) == Some(raw.text.len()) {
            self.clock = Some(raw.text.to_string());
            return;
        }
        match previous_clock {
            Some(clock) if time_length(&raw.text).is_none() => read(&RawLine {
                text: Cow::Owned(format!("{clock} {}", raw.text)),
                cut_json: raw.cut_json.clone(),
                ..*raw
            }),
            _ => read(raw),
        }
    }
}
