//! Reads a few lines that someone copied out of Ansible's output, with the layers that read a whole log.
//!
//! A paste may begin and end anywhere, and may have lost its line breaks. `fragment` reads what is left of a payload.

mod fragment;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::messages::{Level, is_task_failure};
use super::text::blocks::Assembler;
use super::text::entry::{BannerKind, Entry, ResultLine};
use super::text::line::Line;
use super::text::lines::{LineEnd, LineReader};
use super::text::prefix::{Json, LogPathPrefix, Prefix, find_prefix};
use crate::model::fixed_regex::FixedRegex;
use crate::model::status::Status;

/// Matches the start of an entry in the middle of a line, as in `**** fatal: [web1]` or `worker-3 | [ERROR]:`.
static GLUED_ENTRY: FixedRegex = FixedRegex::new(
    r"(?x) \ +
    (?<entry> (?:fatal|failed|ok|changed|skipping):\ \[ | \[ERROR\]: | ERROR!\  | Origin:\  | \.\.\.ignoring
      | (?:TASK|RUNNING\ HANDLER|PLAY)\ \[ | PLAY\ RECAP | FAILED\ -\ RETRYING )",
);

/// Matches the start of a YAML payload on its result's own line, as in `=> changed=false   msg:`.
static GLUED_YAML: FixedRegex = FixedRegex::new(r"(?<arrow>(?:!|\]|\)) +=>(?: changed=\w+)?) (?<key> *[a-z_]+: )");

/// One thing in a paste that tells what to look for.
pub enum Pasted {
    /// The name in a task's banner.
    Task(String),
    Result(PastedResult),
    Error {
        /// All that Ansible printed for it, including any origin and quoted source.
        text: String,
        is_task_failure: bool,
    },
}

/// A result, or an item of a loop.
pub struct PastedResult {
    /// The host and any delegate, if the paste names them.
    pub host_names: Vec<String>,
    /// This is not known of a piece of a payload.
    pub status: Option<Status>,
    pub payload: Map<String, Value>,
}

/// Returns an empty list if the text does not look like Ansible's output.
pub fn read_paste(text: &str) -> Vec<Pasted> {
    // Every form has one of these, and ordinary words should not wait for the parser's patterns to be compiled.
    let may_be_output = [": ", ":\n", ":\r", " [", "! ", " | "]
        .iter()
        .any(|sign| text.contains(sign));
    if !may_be_output {
        return Vec::new();
    }

    let lines = without_wrappers(plain_lines(text));
    let joined = lines.join("\n");
    let mut pasted = Vec::new();
    if lines.len() > 1 {
        pasted = read_entries(&joined);
    }
    if pasted.is_empty() {
        pasted = read_entries(&with_line_breaks_restored(&joined));
    }
    if pasted.is_empty() && fragment::is_piece_of_payload(&joined) {
        pasted.push(Pasted::Result(PastedResult {
            host_names: Vec::new(),
            status: None,
            payload: fragment::message_fields(&joined),
        }));
    }
    pasted
}

fn plain_lines(text: &str) -> Vec<String> {
    let mut reader = LineReader::new(text.trim_end().trim_start_matches(['\r', '\n']).as_bytes());
    let mut lines = Vec::new();
    while let Ok(Some(line)) = reader.next_line() {
        lines.push(line.text.into_owned());
    }
    lines
}

/// Takes off the prefixes of CI systems and loggers that some line shows Ansible's output behind.
fn without_wrappers(lines: Vec<String>) -> Vec<String> {
    let mut keys = BTreeSet::new();
    for line in &lines {
        let prefix = find_prefix(&Prefix::empty(line), LineEnd::Complete, Json::DoesNotCount);
        keys.extend(
            prefix
                .filter(|prefix| !has_entry(prefix.text()))
                .map(|prefix| prefix.key),
        );
    }
    lines
        .iter()
        .map(|line| without_prefix(line, &keys).to_owned())
        .collect()
}

/// A paste whose line breaks are lost has entries behind entries, and the earlier ones are no prefix.
fn has_entry(text: &str) -> bool {
    GLUED_ENTRY.is_match(&format!(" {text}"))
}

fn without_prefix<'a>(line: &'a str, keys: &BTreeSet<String>) -> &'a str {
    let mut prefix = Prefix::empty(line);
    let mut rest = line;
    loop {
        if let Some(record) = LogPathPrefix::parse(prefix.rest()) {
            return record.rest;
        }
        if !prefix.grow() {
            return rest;
        }
        if keys.contains(&prefix.key) {
            rest = if prefix.has_gap() {
                prefix.after_gap(1)
            } else {
                prefix.after()
            };
        }
    }
}

/// A field of one line turns line breaks into spaces. This also parts an entry from a prefix of an unknown form.
fn with_line_breaks_restored(text: &str) -> String {
    let text = GLUED_ENTRY.replace_all(text, "\n$entry");
    GLUED_YAML.replace_all(&text, "$arrow\n $key").into_owned()
}

fn read_entries(text: &str) -> Vec<Pasted> {
    let mut assembler = Assembler::default();
    for (line, number) in text.lines().zip(1..) {
        assembler.push(&Line::new(number, line, LineEnd::Complete));
    }
    assembler.finish();

    let mut pasted = Vec::new();
    for located in assembler.entries {
        match located.entry {
            Entry::Banner(banner) if matches!(banner.kind, BannerKind::Task | BannerKind::Handler) => {
                pasted.extend(banner.name.map(Pasted::Task));
            }
            Entry::Result(result) if !result.is_retry => pasted.push(Pasted::Result(pasted_result(result))),
            Entry::Notice { level, text } if level == Level::Error => pasted.push(Pasted::Error {
                is_task_failure: is_task_failure(level, &text),
                text,
            }),
            _ => {}
        }
    }
    pasted
}

fn pasted_result(result: ResultLine) -> PastedResult {
    let mut payload = result.payload.fields().unwrap_or_default();
    if let Some(Value::String(unparsed)) = payload.get("unparsed") {
        payload = fragment::message_fields(unparsed);
    }
    let mut host_names = vec![result.host];
    host_names.extend(result.delegated_to);
    PastedResult {
        host_names,
        status: Some(result.status),
        payload,
    }
}
