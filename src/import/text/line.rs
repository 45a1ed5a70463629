//! One line of a program's own output, after the prefixes of any wrappers have been taken off.

use std::borrow::Cow;

use super::lines::LineEnd;
use super::times::LogTime;
use crate::model::time::Time;

/// A line's place in a record of Ansible's `log_path` file. A record is one message, and only its first line has a
/// prefix.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordPart {
    /// The line is not known to be part of a record.
    Unknown,
    First,
    Continuation,
}

/// The stdout callback whose grammar a line is classified by. Most callbacks share that of the default one.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Grammar {
    #[default]
    Default,
    Unixy,
}

pub struct Line<'a> {
    pub number: u64,
    pub text: Cow<'a, str>,
    /// The time in the line's prefix.
    pub time: Option<LogTime>,
    pub record_part: RecordPart,
    pub end: LineEnd,
    pub grammar: Grammar,
    /// If the line was too long to keep, this is the JSON in it, with both ends of each field.
    pub cut_json: Option<Cow<'a, str>>,
}

impl<'a> Line<'a> {
    /// A line that has no time and is not known to be part of a record.
    pub fn new(number: u64, text: &'a str, end: LineEnd) -> Self {
        Self {
            number,
            text: Cow::Borrowed(text),
            time: None,
            record_part: RecordPart::Unknown,
            end,
            grammar: Grammar::Default,
            cut_json: None,
        }
    }

    /// The same line with another text, such as a part of its own.
    pub fn with_text<'b>(&'b self, text: &'b str) -> Line<'b> {
        Line {
            text: Cow::Borrowed(text),
            cut_json: self.cut_json.as_deref().map(Cow::Borrowed),
            ..*self
        }
    }

    pub fn at(&self) -> Option<Time> {
        self.time.map(|time| time.at)
    }

    pub fn starts_record(&self) -> bool {
        self.record_part == RecordPart::First
    }

    pub fn continues_record(&self) -> bool {
        self.record_part == RecordPart::Continuation
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// The number of white space characters that the line begins with.
    pub fn indent(&self) -> usize {
        self.text.chars().take_while(|letter| letter.is_whitespace()).count()
    }

    /// The text without up to `indent` of its leading white space characters.
    pub fn dedented(&self, indent: usize) -> &str {
        let removed = self
            .text
            .chars()
            .take(indent)
            .take_while(|letter| letter.is_whitespace());
        let removed_bytes: usize = removed.map(char::len_utf8).sum();
        &self.text[removed_bytes..]
    }

    /// A copy that does not borrow from the reader's buffer.
    pub fn to_static(&self) -> Line<'static> {
        Line {
            text: Cow::Owned(self.text.to_string()),
            cut_json: self.cut_json.as_deref().map(|json| Cow::Owned(json.to_owned())),
            ..*self
        }
    }
}
