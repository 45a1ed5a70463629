//! Finds the values in a file of JSON, and reads each only when it is asked for.

use std::io::{self, BufRead, BufReader};

use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::{Damage, Document, JsonFile, PartReader};
use crate::import::cutting::LargeJson;
use crate::import::python_json::without_half_surrogates;
use crate::model::limits::MAX_EVENT_BYTES;

/// An object that has been read into memory.
#[derive(Default)]
pub struct Object {
    pub fields: Map<String, Value>,
    /// It was too large or too deep, so some fields hold only the ends of their text.
    pub is_cut: bool,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    file: &'a JsonFile,
    start: u64,
    end: u64,
    first_byte: u8,
    pub line: u64,
    pub last_line: u64,
    /// This is false if the JSON is cut or damaged inside this value.
    pub is_whole: bool,
}

impl<'a> Node<'a> {
    pub fn is_object(&self) -> bool {
        self.first_byte == b'{'
    }

    pub fn is_list(&self) -> bool {
        self.first_byte == b'['
    }

    /// The elements of a list. Any other value has none.
    pub fn elements(self) -> impl Iterator<Item = Node<'a>> {
        self.contents_if(self.is_list())
    }

    /// The names and values of an object's fields. Any other value has none.
    pub fn members(self) -> impl Iterator<Item = (String, Node<'a>)> {
        let mut contents = self.contents_if(self.is_object());
        std::iter::from_fn(move || {
            let name = contents.next()?.text().unwrap_or_default();
            Some((name, contents.next()?))
        })
    }

    /// Finds several fields of an object in one pass over it.
    pub fn fields<const N: usize>(self, names: [&str; N]) -> [Option<Node<'a>>; N] {
        let mut found = [None; N];
        for (name, node) in self.members() {
            if let Some(index) = names.iter().position(|wanted| *wanted == name) {
                found[index] = Some(node);
            }
        }
        found
    }

    /// Reads the value into memory. It is null if it is not whole, or is too large or too deep.
    pub fn value(self) -> Value {
        self.parse().unwrap_or_default()
    }

    pub fn text(self) -> Option<String> {
        match self.value() {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// Reads a whole object of any size into memory. Returns `None` for any other value.
    pub fn object(self) -> Option<Object> {
        if !self.is_object() || !self.is_whole {
            return None;
        }
        if let Some(Value::Object(fields)) = self.parse() {
            return Some(Object { fields, is_cut: false });
        }

        let mut large = LargeJson::default();
        let mut input = self.file.reader(self.start, self.end);
        while let Ok(piece @ [_, ..]) = input.fill_buf() {
            large.push(piece);
            let length = piece.len();
            input.consume(length);
        }
        Some(Object {
            fields: large.into_fields(),
            is_cut: true,
        })
    }

    fn parse(self) -> Option<Value> {
        if !self.is_whole || self.end - self.start > MAX_EVENT_BYTES as u64 {
            return None;
        }
        let text = io::read_to_string(self.file.reader(self.start, self.end)).ok()?;
        let parsed = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_half_surrogates(&text)));
        parsed.ok()
    }

    fn contents_if(self, has_contents: bool) -> Values<'a> {
        let start = if has_contents { self.start + 1 } else { self.end };
        Values::new(self.file, start, self.end, self.line)
    }

    pub(super) fn validate(mut self) -> Document<'a> {
        let mut input = self.file.reader(self.start, self.end);
        let Err(error) = serde_json::from_reader::<_, IgnoredAny>(&mut input) else {
            return Document {
                node: self,
                damage: None,
            };
        };

        self.is_whole = false;
        let reason = if error.is_eof() {
            "the JSON stops before its end".to_owned()
        } else {
            // The parser has just taken the byte that it cannot accept.
            self.end = input.get_ref().position - input.buffer().len() as u64 - 1;
            let message = error.to_string();
            let without_place = message.split(" at line ").next().unwrap_or_default();
            format!("the JSON is not valid: {without_place}")
        };
        let line = self.line + (error.line() as u64).saturating_sub(1);
        Document {
            node: self,
            damage: Some(Damage { line, reason }),
        }
    }
}

/// Finds the values that follow each other in a part of the file. An object's keys count as values.
pub(super) struct Values<'a> {
    file: &'a JsonFile,
    input: BufReader<PartReader<'a>>,
    position: u64,
    line: u64,
}

impl<'a> Values<'a> {
    pub(super) fn new(file: &'a JsonFile, start: u64, end: u64, line: u64) -> Self {
        Self {
            file,
            input: file.reader(start, end),
            position: start,
            line,
        }
    }

    fn advance(&mut self, length: usize) {
        self.input.consume(length);
        self.position += length as u64;
    }

    /// Stops before the first byte for which `is_wanted` is true, and returns it.
    fn find(&mut self, is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        loop {
            let buffer = self.input.fill_buf().ok().filter(|buffer| !buffer.is_empty())?;
            let Some(index) = buffer.iter().position(|&byte| byte == b'\n' || is_wanted(byte)) else {
                let length = buffer.len();
                self.advance(length);
                continue;
            };
            let byte = buffer[index];
            self.advance(index);
            if is_wanted(byte) {
                return Some(byte);
            }
            self.line += 1;
            self.advance(1);
        }
    }

    /// Passes the rest of a string whose opening quote has been passed. Returns `None` if it has no end.
    fn skip_string(&mut self) -> Option<()> {
        loop {
            let byte = self.find(|byte| matches!(byte, b'"' | b'\\'))?;
            self.advance(1);
            if byte == b'"' {
                return Some(());
            }
            self.find(|_| true)?;
            self.advance(1);
        }
    }

    /// Passes a string, a list or an object. Returns `None` if it has no end.
    fn skip_enclosed(&mut self) -> Option<()> {
        let mut depth: u64 = 0;
        loop {
            let byte = self.find(|byte| matches!(byte, b'"' | b'{' | b'[' | b'}' | b']'))?;
            self.advance(1);
            match byte {
                b'"' => self.skip_string()?,
                b'{' | b'[' => depth += 1,
                _ => depth -= 1,
            }
            if depth == 0 {
                return Some(());
            }
        }
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let first_byte = self.find(|byte| !matches!(byte, b',' | b':' | b'\n'))?;
        let start = self.position;
        let line = self.line;
        let is_whole = match first_byte {
            b'}' | b']' => return None,
            b'"' | b'{' | b'[' => self.skip_enclosed().is_some(),
            _ => self.find(|byte| matches!(byte, b',' | b'}' | b']' | b'\n')).is_some(),
        };
        Some(Node {
            file: self.file,
            start,
            end: self.position,
            first_byte,
            line,
            last_line: self.line,
            is_whole,
        })
    }
}
