//! Reads a payload that is too large to hold, and keeps both ends of each of its top-level fields.

use serde_json::{Map, Value};

use super::ends::{Ends, HeadAndTail};
use super::seam::join_ends;
use crate::import::json_scanner::JsonScanner;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MAX_DETAIL_BYTES;

/// Later fields are left out.
const MAX_MEMBERS: usize = 1000;
/// Each field may hold half of what is left of this, within the two limits below.
const BUDGET_BYTES: usize = 4 * MAX_DETAIL_BYTES;
const MAX_MEMBER_BYTES: usize = MAX_DETAIL_BYTES;
const MIN_MEMBER_BYTES: usize = 16 * 1024;
/// A character outside the basic plane is the longest escape in JSON, as in `\ud83d\ude00`.
const MAX_ESCAPE_BYTES: usize = 12;

/// Matches the start of a field in JSON, `"stdout": `, and captures its name.
static JSON_NAME: FixedRegex = FixedRegex::new(r#"^\s*"([^"\\]{1,200})"\s*:\s*"#);

/// The text of each field, from its name to the end of its value.
#[derive(Default)]
struct Members {
    texts: Vec<Ends>,
    /// The size of all texts but the last.
    held_bytes: usize,
    is_full: bool,
}

impl Members {
    fn start_next(&mut self) {
        self.is_full = self.texts.len() >= MAX_MEMBERS;
        if self.is_full {
            return;
        }
        self.held_bytes += self.texts.last().map_or(0, |text| text.held().len());
        let share = BUDGET_BYTES.saturating_sub(self.held_bytes) / 2;
        self.texts
            .push(Ends::new(share.clamp(MIN_MEMBER_BYTES, MAX_MEMBER_BYTES)));
    }

    fn push(&mut self, bytes: &[u8]) {
        if !self.is_full
            && let Some(text) = self.texts.last_mut()
        {
            text.push(bytes);
        }
    }

    /// Parses each field with `parse`, except the lists that only repeat the text before them.
    fn into_fields(self, parse: impl Fn(&Ends) -> Option<Map<String, Value>>) -> Map<String, Value> {
        let mut fields = Map::new();
        for text in self.texts {
            let from_name = text.held().trim_ascii_start();
            let from_name = from_name.strip_prefix(b"\"").unwrap_or(from_name);
            let repeats =
                |name: &str| fields.contains_key(name) && from_name.starts_with(format!("{name}_lines").as_bytes());
            if !repeats("stdout") && !repeats("stderr") {
                fields.extend(parse(&text).unwrap_or_default());
            }
        }
        fields
    }
}

/// A JSON object that arrives in pieces, the first of which begins with its opening brace.
#[derive(Default)]
pub struct LargeJson {
    members: Members,
    scanner: JsonScanner,
    has_ended: bool,
}

impl LargeJson {
    pub fn push(&mut self, bytes: &[u8]) {
        let mut copied_up_to = 0;
        for (position, &byte) in bytes.iter().enumerate() {
            if self.has_ended {
                return;
            }
            if self.is_member_boundary(byte) {
                self.members.push(&bytes[copied_up_to..position]);
                self.members.start_next();
                copied_up_to = position + 1;
            }
        }
        self.members.push(&bytes[copied_up_to..]);
    }

    /// Follows one byte, and returns whether it is one of the outer braces or a comma between two fields.
    fn is_member_boundary(&mut self, byte: u8) -> bool {
        let was_in_string = self.scanner.is_in_string();
        self.scanner.track(byte);
        match byte {
            _ if was_in_string => false,
            b'{' | b'[' | b',' => self.scanner.depth() == 1,
            b'}' | b']' => {
                self.has_ended = self.scanner.depth() == 0;
                self.has_ended
            }
            _ => false,
        }
    }

    pub fn into_fields(self) -> Map<String, Value> {
        self.members.into_fields(parse_json_member)
    }
}

/// A value that cannot be parsed, such as a list without its middle, is kept as text.
fn parse_json_member(member: &Ends) -> Option<Map<String, Value>> {
    let json = cut_json_string(member).unwrap_or_else(|| member.to_text());
    if let Ok(fields) = serde_json::from_str(&format!("{{{json}}}")) {
        return Some(fields);
    }
    let name = JSON_NAME.captures(&json)?;
    let value = &json[name.get_match().end()..];
    Some(Map::from_iter([(name[1].to_owned(), value.into())]))
}

/// Makes valid JSON of the two ends of a string. The string may have a field's name before it, and a comma after it.
/// Returns `None` if `json` is whole, or is something else.
pub fn cut_json_string(json: &Ends) -> Option<String> {
    let HeadAndTail { head, tail } = json.head_and_tail()?;
    let name_end = JSON_NAME.find(&head).map_or(0, |name| name.end());
    let (name, string_head) = head.split_at(name_end);
    let closing_quote = tail.rfind('"')?;
    let comma = if tail[closing_quote..].contains(',') { "," } else { "" };

    let decoded_head = decode_head(string_head.strip_prefix('"')?)?;
    let decoded_tail = decode_tail(&tail[..closing_quote])?;
    let string = Value::from(join_ends(&decoded_head, &decoded_tail));
    Some(format!("{name}{string}{comma}"))
}

/// The head may stop inside an escape.
fn decode_head(head: &str) -> Option<String> {
    (0..MAX_ESCAPE_BYTES).find_map(|dropped| decode(head.get(..head.len().checked_sub(dropped)?)?))
}

/// The tail may start inside an escape. A backslash is known to begin one only if it follows some other character.
fn decode_tail(tail: &str) -> Option<String> {
    let others = tail.char_indices().filter(|&(_, character)| character != '\\');
    let mut starts = others.map(|(position, character)| position + character.len_utf8());
    starts
        .by_ref()
        .take(MAX_ESCAPE_BYTES)
        .find_map(|start| decode(&tail[start..]))
}

fn decode(escaped: &str) -> Option<String> {
    serde_json::from_str(&format!("\"{escaped}\"")).ok()
}

/// A YAML mapping that arrives line by line.
#[derive(Default)]
pub struct LargeYaml {
    members: Members,
    /// The indent of the mapping's names.
    indent: Option<usize>,
}

impl LargeYaml {
    pub fn push_line(&mut self, line: &str) {
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        // A list may stand at the same indent as its name.
        if !text.is_empty() && indent == *self.indent.get_or_insert(indent) && !text.starts_with('-') {
            self.members.start_next();
        }
        self.members.push(line.as_bytes());
        self.members.push(b"\n");
    }

    /// `parse` reads a YAML mapping. A field that it cannot read, or whose middle is gone, is kept as text.
    pub fn into_fields(self, parse: impl Fn(&str) -> Option<Map<String, Value>>) -> Map<String, Value> {
        self.members.into_fields(|member| {
            let yaml = member.to_text();
            let parsed = if member.is_cut() { None } else { parse(&yaml) };
            parsed.or_else(|| yaml_member_as_text(&yaml))
        })
    }
}

fn yaml_member_as_text(yaml: &str) -> Option<Map<String, Value>> {
    let (name, value) = yaml.split_once(':')?;
    let text = match value.split_once('\n') {
        Some((header, block)) if header.trim_start().starts_with('|') => {
            let indent = &block[..block.len() - block.trim_start_matches(' ').len()];
            let lines: Vec<&str> = block
                .lines()
                .map(|line| line.strip_prefix(indent).unwrap_or(line))
                .collect();
            lines.join("\n")
        }
        _ => value.trim().to_owned(),
    };
    Some(Map::from_iter([(name.trim().to_owned(), text.trim_end().into())]))
}
