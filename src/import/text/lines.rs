//! The first layer: bytes to lines of plain text, as a terminal would have shown them.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::sync::LazyLock;

use regex::Regex;

use crate::model::limits::MIB;

/// The rest of a longer line is passed over, and its payload is stored as cut.
const LINE_BYTES: usize = 16 * MIB;

pub struct RawLine<'a> {
    pub number: u64,
    pub text: Cow<'a, str>,
    /// False for a last line that no line break ends, which may have been cut anywhere.
    pub is_whole: bool,
}

pub struct Lines<R> {
    input: R,
    bytes: Vec<u8>,
    number: u64,
    /// The byte that ended the previous line.
    ending: u8,
    has_line_feeds: bool,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            bytes: Vec::new(),
            number: 1,
            ending: 0,
            has_line_feeds: false,
        }
    }

    /// A carriage return also ends a line, since what follows it would have overwritten the line.
    pub fn next(&mut self) -> io::Result<Option<RawLine<'_>>> {
        self.bytes.clear();
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                return Ok((!self.bytes.is_empty()).then(|| RawLine {
                    number: self.number,
                    text: plain(&self.bytes),
                    is_whole: false,
                }));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            // Editors count a lone carriage return as a line break only in a file that has no other kind.
            if self.bytes.is_empty() && length > 0 && self.ending == b'\r' && !self.has_line_feeds {
                self.number += 1;
            }
            self.bytes.extend(&buffer[..length.min(LINE_BYTES - self.bytes.len())]);
            let ending = end.map(|end| buffer[end]);
            self.input.consume(length + usize::from(end.is_some()));
            let Some(ending) = ending else { continue };
            let (number, previous) = (self.number, std::mem::replace(&mut self.ending, ending));
            if ending == b'\n' {
                (self.number, self.has_line_feeds) = (number + 1, true);
            }
            let is_rest_of_break =
                self.bytes.is_empty() && previous == b'\r' && (ending == b'\n' || self.has_line_feeds);
            if !is_rest_of_break {
                return Ok(Some(RawLine {
                    number,
                    text: plain(&self.bytes),
                    is_whole: true,
                }));
            }
        }
    }
}

fn plain(bytes: &[u8]) -> Cow<'_, str> {
    // Jenkins hides base64 notes in concealed text.
    static CONCEALED: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[8mha:[^\x1b]*\x1b\\[0m").unwrap());
    // Files that were joined carry a byte order mark in the middle.
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
    if memchr::memchr2(0x1b, 0x08, bytes).is_none() {
        return text;
    }
    // Backspaces mean that the line was edited at a prompt; the mark keeps it from being read as what was run.
    let text = CONCEALED.replace_all(&text, "").replace('\x08', "\u{fffd}");
    anstream::adapter::strip_str(&text).to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Vec<(u64, String)> {
        let mut lines = Lines::new(io::BufReader::with_capacity(3, bytes));
        std::iter::from_fn(|| lines.next().unwrap().map(|line| (line.number, line.text.into_owned()))).collect()
    }

    #[test]
    fn every_kind_of_line_break_gives_the_same_lines() {
        let expected = [(1, "first"), (2, ""), (3, "third")].map(|(number, text)| (number, text.to_owned()));
        assert_eq!(read(b"first\n\nthird\n"), expected);
        assert_eq!(read(b"first\r\n\r\n\x1b[0;32mthird\x1b[0m\r\r\n"), expected);
        assert_eq!(
            read(b"first\r\rthird")
                .into_iter()
                .map(|(_, text)| text)
                .collect::<Vec<_>>(),
            ["first", "", "third"]
        );
    }
}
