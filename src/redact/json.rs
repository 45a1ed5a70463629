//! Secrets in JSON. Only the masked values are rewritten, so the rest stays exactly as it came.

use std::borrow::Cow;

use super::text::{is_harmless, is_telling, may_hold_secret};
use super::{MASK, Redactor};
use crate::model::limits::shorten;

/// An object or array that is being read.
#[derive(Default)]
struct Level {
    is_object: bool,
    /// All that is in it is secret.
    is_secret: bool,
    /// The next value is secret, by its key.
    is_next_secret: bool,
    is_at_name: bool,
    /// It is a pair such as `{"name": "DB_PASSWORD", "value": …}`.
    has_telling_name: bool,
}

/// `None` if there is nothing to mask. `json` is valid, and is the value of `key`.
pub fn masked(redactor: &Redactor, key: &str, json: &str) -> Option<String> {
    let is_secret = !key.is_empty() && is_telling(key);
    if !is_secret && redactor.patterns.is_empty() && !may_hold_secret(json) {
        return None;
    }
    let mut levels = vec![Level {
        is_secret,
        ..Level::default()
    }];
    let (mut out, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(&byte) = json.as_bytes().get(at) {
        let (mut token, level) = (token_at(json, at), levels.last_mut()?);
        let is_secret = level.is_secret || level.is_next_secret;
        let replacement = match byte {
            b'[' if !is_secret && let Some((words, length)) = strings_at(&json[at..]) => {
                token = &json[at..at + length];
                Some(masked_strings(redactor, &words))
                    .filter(|masked| *masked != words)
                    .map(|masked| serde_json::json!(masked).to_string())
            }
            b'{' | b'[' => {
                level.is_next_secret = false;
                levels.push(Level {
                    is_object: byte == b'{',
                    is_secret,
                    ..Level::default()
                });
                None
            }
            b'}' | b']' => levels.pop().and(None),
            b'"' => {
                let is_key = level.is_object && json[at + token.len()..].trim_start().starts_with(':');
                level
                    .read(redactor, &decoded(token), is_key)
                    .map(|text| serde_json::Value::from(text).to_string())
            }
            // A short number under such a key is a count or a switch.
            b'0'..=b'9' | b'-' if level.is_next_secret && token.len() >= 4 => Some(format!("\"{MASK}\"")),
            _ => None,
        };
        if let Some(replacement) = replacement {
            out.extend([&json[copied..at], &replacement]);
            copied = at + token.len();
        }
        at += token.len();
    }
    (copied > 0).then(|| out + &json[copied..])
}

impl Level {
    /// Takes note of a string, and gives its masked form if that differs.
    fn read(&mut self, redactor: &Redactor, text: &str, is_key: bool) -> Option<String> {
        let mut is_secret = false;
        if is_key {
            self.is_next_secret = is_telling(text) || (text == "value" && self.has_telling_name);
            self.is_at_name = matches!(text, "name" | "key" | "option");
        } else {
            is_secret = self.is_secret || self.is_next_secret;
            self.has_telling_name |= self.is_at_name && !text.contains([' ', '/']) && is_telling(text);
        }
        match redactor.mask_text(text) {
            _ if is_secret && !is_harmless(text) => Some(MASK.to_owned()),
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        }
    }
}

/// A list that holds only strings, and the length of its text.
fn strings_at(json: &str) -> Option<(Vec<String>, usize)> {
    let mut lists = serde_json::Deserializer::from_str(json).into_iter();
    lists.next()?.ok().map(|strings| (strings, lists.byte_offset()))
}

/// Such a list may be the lines of a text or the words of a command, and a secret shows only beside its neighbours.
fn masked_strings(redactor: &Redactor, strings: &[String]) -> Vec<String> {
    const COMMAND_WORDS: usize = 100;
    const WORD_BYTES: usize = 200;
    let text = strings.join("\n");
    let text = redactor.mask_text(&text);
    let mut lines = text.split('\n');
    let mut masked: Vec<_> = strings
        .iter()
        .map(|string| {
            lines
                .by_ref()
                .take(string.split('\n').count())
                .collect::<Vec<_>>()
                .join("\n")
        })
        .collect();
    let mut command = String::new();
    for word in masked.iter_mut().take(COMMAND_WORDS) {
        // One word must stay one word.
        let joined = format!(
            "{command}{}",
            shorten(word, WORD_BYTES).replace(char::is_whitespace, "\u{fffd}")
        );
        let is_option_value =
            word.starts_with("-p") || command.rsplit(' ').nth(1).is_some_and(|flag| flag.starts_with('-'));
        command = match is_option_value.then(|| redactor.mask_text(&joined)) {
            Some(Cow::Owned(hidden)) if hidden.starts_with(&command) => {
                *word = hidden[command.len()..].replace('\u{fffd}', " ");
                hidden
            }
            _ => joined,
        } + " ";
    }
    masked
}

fn token_at(json: &str, start: usize) -> &str {
    let bytes = &json.as_bytes()[start..];
    let length = match bytes[0] {
        b'"' => {
            let mut end = 1;
            while let Some(found) = bytes.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                end += found + 1;
                if bytes[end - 1] == b'"' {
                    break;
                }
                end += 1;
            }
            end
        }
        b'0'..=b'9' | b'-' => bytes
            .iter()
            .take_while(|byte| b"0123456789+-.eE".contains(byte))
            .count(),
        _ => 1,
    };
    &json[start..start + length]
}

fn decoded(token: &str) -> Cow<'_, str> {
    let inner = &token[1..token.len() - 1];
    // Half a surrogate pair cannot be decoded, and must not shelter the text around it.
    if inner.contains('\\') {
        serde_json::from_str::<String>(token).map_or(inner.into(), Cow::Owned)
    } else {
        inner.into()
    }
}
