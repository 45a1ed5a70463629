//! Turns bytes into lines of plain text, as a terminal would have shown them.

use std::borrow::Cow;
use std::io::{self, BufRead};

use regex::Captures;

use super::colours::without_terminal_codes;
use super::long_line::LongLine;
use crate::import::json_scanner::json_piece_length;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MIB;

/// The rest of a longer line is skipped, except for the ends of the JSON in it.
pub const MAX_LINE_BYTES: usize = 16 * MIB;
const NO_BREAK_SPACE: char = '\u{a0}';

/// Matches an indent, or several spaces in a row.
static PADDING: FixedRegex = FixedRegex::new(r"^[ \x{a0}]+|[ \x{a0}]{2,}");

#[derive(Clone, Copy, PartialEq)]
pub enum LineEnd {
    /// A line break follows, so the line is complete.
    Complete,
    /// The input ends here without a line break, so the line may have been cut anywhere.
    MaybeCut,
}

/// A line that still has the prefixes of any wrappers.
pub struct RawLine<'a> {
    pub number: u64,
    pub text: Cow<'a, str>,
    pub end: LineEnd,
    /// If the line was too long to keep, this is the JSON in it, with both ends of each field.
    pub cut_json: Option<String>,
}

pub struct LineReader<R> {
    input: R,
    /// The line that is being read, without its line break.
    bytes: Vec<u8>,
    /// This is set once that line is too long.
    long_line: Option<LongLine>,
    /// Minified JSON that is too long is given in pieces, as several lines with one number. The next begins with this.
    next_piece: Vec<u8>,
    number: u64,
    is_after_carriage_return: bool,
    has_seen_line_feed: bool,
}

impl<R: BufRead> LineReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            bytes: Vec::new(),
            long_line: None,
            next_piece: Vec::new(),
            number: 1,
            is_after_carriage_return: false,
            has_seen_line_feed: false,
        }
    }

    /// Returns `None` at the end of the input. A carriage return also ends a line, since on a terminal the text after
    /// it would have overwritten that line.
    pub fn next_line(&mut self) -> io::Result<Option<RawLine<'_>>> {
        loop {
            let line_break = self.read_to_line_break()?;

            // Editors count a lone carriage return as a line break only in a file that has no other kind.
            if self.is_after_carriage_return && !self.has_seen_line_feed && !self.bytes.is_empty() {
                self.number += 1;
            }
            let number = self.number;

            let Some(line_break) = line_break else {
                if self.bytes.is_empty() {
                    return Ok(None);
                }
                return Ok(Some(self.take_line(number, LineEnd::MaybeCut)));
            };
            if line_break == b'\n' {
                self.number += 1;
                self.has_seen_line_feed = true;
            }

            // `\r\n` and `\r\r\n` are one line break each, with no empty line inside them.
            let is_inside_line_break =
                self.bytes.is_empty() && self.is_after_carriage_return && self.has_seen_line_feed;
            self.is_after_carriage_return = line_break == b'\r';
            if !is_inside_line_break {
                return Ok(Some(self.take_line(number, LineEnd::Complete)));
            }
        }
    }

    /// Fills `self.bytes` up to the next `\n` or `\r`, and returns that byte. Returns `None` if the input ends first.
    /// A piece of JSON ends at a comma instead.
    fn read_to_line_break(&mut self) -> io::Result<Option<u8>> {
        let is_first_piece = self.next_piece.is_empty();
        self.bytes.clear();
        self.bytes.append(&mut self.next_piece);
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                return Ok(None);
            }
            let length = memchr::memchr2(b'\n', b'\r', buffer).unwrap_or(buffer.len());
            let kept_length = length.min(MAX_LINE_BYTES - self.bytes.len());
            self.bytes.extend(&buffer[..kept_length]);
            if kept_length < length {
                if self.long_line.is_none()
                    && let Some(piece_length) = json_piece_length(&self.bytes, is_first_piece)
                {
                    self.input.consume(kept_length);
                    self.next_piece = self.bytes.split_off(piece_length);
                    return Ok(Some(b','));
                }
                let long_line = self.long_line.get_or_insert_with(|| LongLine::new(&self.bytes));
                long_line.push(&buffer[kept_length..length]);
            }

            if let Some(&line_break) = buffer.get(length) {
                self.input.consume(length + 1);
                return Ok(Some(line_break));
            }
            self.input.consume(length);
        }
    }

    fn take_line(&mut self, number: u64, end: LineEnd) -> RawLine<'_> {
        RawLine {
            number,
            cut_json: self.long_line.take().and_then(LongLine::into_json),
            text: plain_text(&self.bytes),
            end,
        }
    }
}

/// Decodes a line, and removes colours and other terminal codes from it.
fn plain_text(bytes: &[u8]) -> Cow<'_, str> {
    // Files that were joined together have a byte order mark in the middle.
    let (text, _had_errors) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
    with_ordinary_spaces(without_terminal_codes(text))
}

/// A line that was copied from a web page has no-break spaces for all of its spaces, or for those that pad it. A single
/// one between words is otherwise the author's own.
fn with_ordinary_spaces(line: Cow<'_, str>) -> Cow<'_, str> {
    if line.is_ascii() || !line.contains(NO_BREAK_SPACE) {
        return line;
    }
    if !line.trim().contains(' ') {
        return Cow::Owned(line.replace(NO_BREAK_SPACE, " "));
    }
    let to_spaces = |padding: &Captures| padding[0].replace(NO_BREAK_SPACE, " ");
    Cow::Owned(PADDING.replace_all(&line, to_spaces).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered_lines(bytes: &[u8]) -> Vec<(u64, String)> {
        let mut reader = LineReader::new(io::BufReader::with_capacity(3, bytes));
        let mut lines = Vec::new();
        while let Some(line) = reader.next_line().unwrap() {
            lines.push((line.number, line.text.into_owned()));
        }
        lines
    }

    #[test]
    fn every_kind_of_line_break_gives_the_same_lines() {
        let expected = [(1, "first"), (2, ""), (3, "third")].map(|(number, text)| (number, text.to_owned()));
        assert_eq!(numbered_lines(b"first\n\nthird\n"), expected);
        assert_eq!(numbered_lines(b"first\r\n\r\n\x1b[0;32mthird\x1b[0m\r\r\n"), expected);

        let lines = numbered_lines(b"first\r\rthird");
        let texts: Vec<_> = lines.iter().map(|(_, text)| text).collect();
        assert_eq!(texts, ["first", "", "third"]);
    }
}
