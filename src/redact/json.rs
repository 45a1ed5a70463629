//! Masks secrets in JSON text. It scans the tokens and rewrites only those it masks, so the rest stays byte for byte.

use std::borrow::Cow;

use serde_json::Value;

use super::names::is_secret_name;
use super::prefilter::may_hold_secret;
use super::values::is_known_non_secret;
use super::{MASK, Redactor, string_list};

/// A shorter number under a secret's name is taken for a count or a switch.
const MIN_SECRET_NUMBER_LENGTH: usize = 4;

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
        output: String::new(),
        copied_up_to: 0,
    };
    scanner.run()
}

struct Scanner<'a> {
    redactor: &'a Redactor,
    json: &'a str,
    /// The offset of the next token.
    position: usize,
    /// The innermost container around `position`.
    container: Container,
    outer_containers: Vec<Container>,
    /// The masked form of `json[..copied_up_to]`. It stays empty until something is masked.
    output: String,
    copied_up_to: usize,
}

/// What is known about an object or array that is being scanned. The document as a whole counts as one too.
#[derive(Default)]
struct Container {
    is_object: bool,
    /// Whether it lies under a secret's name, which makes every string value in it a secret.
    is_secret: bool,
    /// Whether the latest key makes its value a secret.
    key_is_secret: bool,
    /// Whether the latest key's value is the name in a pair such as `{"name": "DB_PASSWORD", "value": …}`.
    key_holds_name: bool,
    /// Whether this is such a pair, and its name is a secret's.
    is_secret_pair: bool,
}

impl Scanner<'_> {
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

        if self.output.is_empty() {
            return None;
        }
        self.output.push_str(&self.json[self.copied_up_to..]);
        Some(self.output)
    }

    /// Steps past an opening bracket into `inner`, which is secret if it stands where a secret is expected.
    fn open_container(&mut self, mut inner: Container) {
        inner.is_secret = self.container.expects_secret();
        self.container.key_is_secret = false;

        let outer = std::mem::replace(&mut self.container, inner);
        self.outer_containers.push(outer);
        self.position += 1;
    }

    fn close_container(&mut self) {
        self.container = self.outer_containers.pop().unwrap_or_default();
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

        let length = parser.byte_offset();
        let masked = string_list::mask(self.redactor, &strings);
        if masked == strings {
            self.position += length;
        } else {
            self.replace_token(length, Value::from(masked));
        }
    }

    fn scan_string(&mut self) {
        let rest = &self.json[self.position..];
        let (token, after_token) = rest.split_at(string_length(rest.as_bytes()));
        let text = decode_string(token);

        let is_key = self.container.is_object && after_token.trim_start().starts_with(':');
        if is_key {
            self.container.note_key(&text);
        } else {
            self.container.note_string_value(&text);
        }

        let is_secret_value = !is_key && self.container.expects_secret();
        if is_secret_value && !is_known_non_secret(&text) {
            self.replace_token(token.len(), Value::from(MASK));
        } else if let Cow::Owned(masked) = self.redactor.mask_text(&text) {
            self.replace_token(token.len(), Value::from(masked));
        } else {
            self.position += token.len();
        }
    }

    /// Masks a number only if it stands directly under a secret's name.
    fn scan_number(&mut self) {
        let rest = &self.json.as_bytes()[self.position..];
        let length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();

        if self.container.key_is_secret && length >= MIN_SECRET_NUMBER_LENGTH {
            self.replace_token(length, Value::from(MASK));
        } else {
            self.position += length;
        }
    }

    /// Writes `replacement` in place of the next `length` bytes, and steps past them.
    fn replace_token(&mut self, length: usize, replacement: Value) {
        self.output.push_str(&self.json[self.copied_up_to..self.position]);
        self.output.push_str(&replacement.to_string());
        self.position += length;
        self.copied_up_to = self.position;
    }
}

impl Container {
    /// Whether the next value in this container is a secret.
    fn expects_secret(&self) -> bool {
        self.is_secret || self.key_is_secret
    }

    fn note_key(&mut self, key: &str) {
        self.key_is_secret = is_secret_name(key) || (key == "value" && self.is_secret_pair);
        self.key_holds_name = matches!(key, "name" | "key" | "option");
    }

    fn note_string_value(&mut self, value: &str) {
        // A sentence or a path may end like a secret's name without being one, as in "Rotate the password".
        if self.key_holds_name && !value.contains([' ', '/']) && is_secret_name(value) {
            self.is_secret_pair = true;
        }
    }
}

/// The length of the string that `json` begins with, including both quotes.
fn string_length(json: &[u8]) -> usize {
    let mut position = 1;
    while let Some(rest) = json.get(position..)
        && let Some(offset) = memchr::memchr2(b'"', b'\\', rest)
    {
        if rest[offset] == b'"' {
            return position + offset + 1;
        }
        // The byte after a backslash is skipped with it, since it may be a quote.
        position += offset + 2;
    }
    json.len()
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
