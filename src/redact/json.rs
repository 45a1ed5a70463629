//! Masks secrets in JSON text. It scans the tokens and rewrites only those it masks, so the rest stays byte for byte.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::names::{is_descriptive_key, is_secret_name};
use super::text::may_hold_secret;
use super::values::{is_complaint, is_non_secret_under};
use super::{MASK, Redactor, TextKind, string_list};
use crate::model::json_string::string_length;

/// In a pair such as `{"name": "DB_PASSWORD", "value": …}`, one of these keys holds the name.
const PAIR_NAME_KEYS: [&str; 4] = ["name", "key", "option", "parameterkey"];
const PAIR_VALUE_KEYS: [&str; 2] = ["value", "parametervalue"];

/// Masks `json`, which must be valid. `key` is the name that it is stored under, if it has one. Returns `None` if there
/// is nothing to mask.
pub fn mask(redactor: &Redactor, key: Option<&str>, json: &str) -> Option<String> {
    let is_secret = key.is_some_and(is_secret_name);
    if !is_secret && redactor.user_patterns.is_empty() && !may_hold_secret(json) {
        return None;
    }

    let scanner = Scanner {
        redactor,
        json,
        position: 0,
        container: Container {
            is_secret,
            ..Container::default()
        },
        outer_containers: Vec::new(),
        replacements: Vec::new(),
    };
    scanner.run()
}

struct Scanner<'a> {
    redactor: &'a Redactor,
    json: &'a str,
    /// The offset of the next token.
    position: usize,
    /// The innermost container around `position`.
    container: Container<'a>,
    outer_containers: Vec<Container<'a>>,
    replacements: Vec<Replacement>,
}

struct Replacement {
    token: Range<usize>,
    value: Value,
}

/// What is known about an object or array that is being scanned. The document as a whole counts as one too.
#[derive(Default)]
struct Container<'a> {
    is_object: bool,
    /// Whether it lies under a secret's name, which makes each string in it a secret unless its key describes one.
    is_secret: bool,
    /// The key of the value that comes next. It is empty in an array.
    key: Cow<'a, str>,
    /// Whether that key makes its value a secret.
    key_is_secret: bool,
    /// Whether this is a pair of a name and a value, and the name is a secret's.
    is_secret_pair: bool,
    /// The token of such a pair's value, if that has come before the name.
    earlier_pair_value: Option<Range<usize>>,
}

impl<'a> Scanner<'a> {
    /// Scans the whole text. Returns the masked text, or `None` if nothing was masked.
    fn run(mut self) -> Option<String> {
        while let Some(byte) = self.json.as_bytes().get(self.position) {
            match byte {
                b'{' => self.open_container(Container {
                    is_object: true,
                    ..Container::default()
                }),
                b'[' => self.scan_array(),
                b'}' | b']' => self.close_container(),
                b'"' => self.scan_string(),
                b'0'..=b'9' | b'-' => self.scan_number(),
                _ => self.position += 1,
            }
        }
        apply_replacements(self.json, self.replacements)
    }

    /// Steps past an opening bracket into `inner`, which is secret if it stands where a secret is expected.
    fn open_container(&mut self, mut inner: Container<'a>) {
        inner.is_secret = self.container.expects_secret();
        self.container.key_is_secret = false;

        let outer = std::mem::replace(&mut self.container, inner);
        self.outer_containers.push(outer);
        self.position += 1;
    }

    fn close_container(&mut self) {
        let outer = self.outer_containers.pop().unwrap_or_default();
        let closed = std::mem::replace(&mut self.container, outer);
        if closed.is_secret_pair
            && let Some(token) = closed.earlier_pair_value
        {
            self.replace(token, MASK);
        }
        self.position += 1;
    }

    /// Masks an array of only strings as a whole, unless all of it is secret. Any other is scanned value by value.
    fn scan_array(&mut self) {
        if self.container.expects_secret() {
            self.open_container(Container::default());
            return;
        }

        let mut parser = serde_json::Deserializer::from_str(&self.json[self.position..]).into_iter::<Vec<String>>();
        let Some(Ok(strings)) = parser.next() else {
            self.open_container(Container::default());
            return;
        };

        let token = self.take_token(parser.byte_offset());
        if let Some(masked) = string_list::mask(self.redactor, &self.container.key, &strings) {
            self.replace(token, masked);
        }
    }

    fn scan_string(&mut self) {
        let json = self.json;
        let token = self.take_token(string_length(&json.as_bytes()[self.position..]));
        let text = decode_string(&json[token.clone()]);

        let is_key = self.container.is_object && json[token.end..].trim_start().starts_with(':');
        if is_key {
            self.mask_as_text(token, &text, TextKind::Content);
            self.container.note_key(text);
            return;
        }

        self.container.note_value(&token, &text);
        if self.container.expects_secret() && !is_non_secret_under(&self.container.key, &text) && !is_complaint(&text) {
            self.replace(token, MASK);
        } else {
            self.mask_as_text(token, &text, TextKind::Content);
        }
    }

    /// A number in an object under a secret's name is left, since it is mostly a time or a count.
    fn scan_number(&mut self) {
        let json = self.json;
        let rest = json[self.position..].bytes();
        let token = self.take_token(rest.take_while(|byte| b"0123456789+-.eE".contains(byte)).count());
        let text = &json[token.clone()];

        self.container.note_value(&token, text);
        let is_in_secret_array = self.container.is_secret && !self.container.is_object;
        let expects_secret = self.container.key_is_secret || is_in_secret_array;
        if expects_secret && !is_non_secret_under(&self.container.key, text) {
            self.replace(token, MASK);
        } else {
            self.mask_as_text(token, text, TextKind::Identifier);
        }
    }

    /// Steps past the next `length` bytes, and returns their range.
    fn take_token(&mut self, length: usize) -> Range<usize> {
        let start = self.position;
        self.position += length;
        start..self.position
    }

    fn mask_as_text(&mut self, token: Range<usize>, text: &str, kind: TextKind) {
        if let Cow::Owned(masked) = self.redactor.mask(text, kind) {
            self.replace(token, masked);
        }
    }

    fn replace(&mut self, token: Range<usize>, value: impl Into<Value>) {
        self.replacements.push(Replacement {
            token,
            value: value.into(),
        });
    }
}

impl<'a> Container<'a> {
    /// Whether the next value in this container is a secret.
    fn expects_secret(&self) -> bool {
        self.key_is_secret || (self.is_secret && !is_descriptive_key(&self.key))
    }

    fn note_key(&mut self, key: Cow<'a, str>) {
        self.key = key;
        self.key_is_secret = is_secret_name(&self.key) || (self.is_secret_pair && self.key_is_any_of(&PAIR_VALUE_KEYS));
    }

    /// Notes a string or a number, in case it is one half of a pair.
    fn note_value(&mut self, token: &Range<usize>, value: &str) {
        if self.key_is_any_of(&PAIR_NAME_KEYS) {
            // A sentence or a path may end like a secret's name without being one, as in "Rotate the password".
            self.is_secret_pair |= !value.contains([' ', '/']) && is_secret_name(value);
        } else if self.key_is_any_of(&PAIR_VALUE_KEYS) && !self.is_secret_pair && !is_non_secret_under(&self.key, value)
        {
            self.earlier_pair_value = Some(token.clone());
        }
    }

    fn key_is_any_of(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.key.eq_ignore_ascii_case(key))
    }
}

/// Returns `None` if there are no replacements. Of two for the same token, the later one counts.
fn apply_replacements(json: &str, mut replacements: Vec<Replacement>) -> Option<String> {
    if replacements.is_empty() {
        return None;
    }
    replacements.reverse();
    replacements.sort_by_key(|replacement| replacement.token.start);
    replacements.dedup_by_key(|replacement| replacement.token.start);

    let mut output = String::with_capacity(json.len());
    let mut copied_up_to = 0;
    for Replacement { token, value } in replacements {
        output.push_str(&json[copied_up_to..token.start]);
        output.push_str(&value.to_string());
        copied_up_to = token.end;
    }
    output.push_str(&json[copied_up_to..]);
    Some(output)
}

/// The text of a string token, without its quotes and escapes.
fn decode_string(token: &str) -> Cow<'_, str> {
    let between_quotes = &token[1..token.len() - 1];
    if !between_quotes.contains('\\') {
        return Cow::Borrowed(between_quotes);
    }
    match serde_json::from_str(token) {
        Ok(decoded) => Cow::Owned(decoded),
        // Half a surrogate pair cannot be decoded, but the text around it must still be searched for secrets.
        Err(_) => Cow::Borrowed(between_quotes),
    }
}
