//! Reduces a pasted failure to the phrases that it has in common with the same failure on another host or day.
//!
//! The phrases are taken from the message that the failure would be given, without the parts that grouping ignores.
//! They are all words that Ansible printed, so they also find a run whose message an earlier version of playlog made.

use serde_json::value::to_raw_value;
use serde_json::{Map, Value};

use crate::model::event::Item;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MAX_MESSAGE_BYTES;
use crate::model::objects::Detail;
use crate::model::status::Status;
use crate::phrasing::message::{headline, is_boilerplate, of_item, says_nothing, without_error_openings};
use crate::phrasing::plain_text;
use crate::query::fields;
use crate::query::search::{MASK, Place};
use crate::query::words::words;
use crate::report::failures::cause::{BLANK, Cause};

/// The keys whose text is stored where a search finds it. Other keys would add playlog's own words to a message.
const TEXT_KEYS: [&str; 9] = [
    "msg",
    "reason",
    "censored",
    "assertion",
    "stderr",
    "module_stderr",
    "failures",
    "stdout",
    "module_stdout",
];

/// Of a long message, this much of its end is looked for, beside its headline.
const MAX_TAIL_BYTES: usize = 200;
/// A shorter start of an error, such as `Error`, is no message of a module's.
const MIN_WORDS_BEFORE_CAUSE: usize = 2;

/// Every version of Ansible has these words in the message of a failed command.
const FAILED_COMMAND: &str = "non-zero return code";
/// These tell what kind of thing went wrong, but are the same for every task.
const GENERAL_MESSAGES: [&str; 3] = [
    "Error executing command.",
    "One or more items failed",
    "the output has been hidden",
];

/// Matches what only some versions of Ansible put before a message.
static VERSION_SPECIFIC_OPENING: FixedRegex = FixedRegex::new(
    r"(?x) ^ (?: Finalization\ of\ task\ args\ for\ '[^']*'\ failed:\s+
        | Error\ while\ resolving\ value\ for\ '[^']*':\s+ | Unexpected\ AnsibleActionFail\ error:\s+
        | The\ task\ includes\ an\ option\ with\ an\ undefined\ variable\.+\s+(?:The\ error\ was:\s+)? )+",
);

/// Matches the start of what says where an error is, which changes with every edit of the file.
static LOCATION_START: FixedRegex = FixedRegex::new(r"\s(?:The error appears to (?:be|have been) in |Origin: )");

/// Matches the end of an error's first paragraph, even if its line breaks were lost.
static PARAGRAPH_END: FixedRegex = FixedRegex::new(r"\n\s*\n|\sTask failed[.:]");

/// Matches `Origin: /srv/site.yml:12:7`.
static ORIGIN: FixedRegex = FixedRegex::new(r"\sOrigin: (?:.*?/)?(?<file_name>[^/:\n]+):(?<line>[0-9]+)");

/// An `[ERROR]` or `ERROR!` of Ansible's.
pub struct PastedError {
    pub message: String,
    pub place: Option<Place>,
    pub is_task_failure: bool,
}

impl PastedError {
    pub fn parse(text: &str, is_task_failure: bool) -> Self {
        let first_paragraph = PARAGRAPH_END.split(text).next().unwrap_or_default();
        let place = ORIGIN.captures(text).and_then(|found| {
            Some(Place {
                file_name: found["file_name"].to_owned(),
                line: found["line"].parse().ok()?,
            })
        });
        Self {
            message: bare_message(first_paragraph).to_owned(),
            place,
            is_task_failure,
        }
    }

    /// Whether the error is the payload's message, followed by a cause that the payload lacks.
    pub fn adds_cause_to(&self, payload: &Map<String, Value>) -> bool {
        let Some(own_message) = payload.get("msg").and_then(Value::as_str) else {
            return false;
        };
        let cause = self.message.strip_prefix(own_message.trim_end_matches('.'));
        self.is_task_failure && !is_boilerplate(own_message) && cause.is_some_and(|cause| cause.starts_with(": "))
    }

    /// The words of a task's error, with any dots and dashes inside them.
    pub fn possible_host_names(&self) -> Vec<String> {
        if !self.is_task_failure {
            return Vec::new();
        }
        let compared = compared_part(&self.message);
        compared
            .split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '.' | '-' | '_'))
            .map(|word| word.trim_matches('.').to_owned())
            .filter(|word| !word.is_empty())
            .collect()
    }

    /// The `Error executing command` of `Error executing command: [Errno 2] No such file`.
    pub fn before_cause(&self) -> Option<&str> {
        let (start, _cause) = self.message.split_once(": [Errno").or(self.message.split_once(": "))?;
        let is_a_message = self.is_task_failure && words(start).count() >= MIN_WORDS_BEFORE_CAUSE;
        is_a_message.then_some(start)
    }
}

pub struct Reduced {
    pub phrases: Vec<String>,
    /// This is false if the phrases say only that something failed.
    pub names_a_cause: bool,
}

impl Reduced {
    pub fn of_failure(payload: &Map<String, Value>, host_names: &[&str]) -> Self {
        Self::of_message(&failure_message(payload).unwrap_or_default(), host_names)
    }

    /// Reduces what a task printed that did not fail.
    pub fn of_output(payload: &Map<String, Value>, host_names: &[&str]) -> Self {
        let detail = Detail {
            payload: to_raw_value(payload).ok(),
            ..Detail::default()
        };
        let first_text = fields::of_detail(&detail).into_iter().next().map(|field| field.text);
        Self::of_message(&first_text.unwrap_or_default(), host_names)
    }

    pub fn of_message(message: &str, host_names: &[&str]) -> Self {
        let compared = compared_part(message);
        let lines = compared
            .lines()
            .map(str::trim)
            .filter(|line| has_words(line) && !says_nothing(line));
        let (general_lines, telling_lines): (Vec<&str>, Vec<&str>) = lines.partition(|line| is_general(line));

        if telling_lines.is_empty() {
            let phrase = match general_lines.first() {
                Some(line) if line.contains(FAILED_COMMAND) => FAILED_COMMAND,
                Some(line) => line,
                None => "",
            };
            return Self {
                phrases: vec![phrase.to_owned()],
                names_a_cause: false,
            };
        }

        let mut phrases = Vec::new();
        for phrase in telling_lines
            .iter()
            .flat_map(|line| unvarying_phrases(line, host_names))
        {
            if !phrases.contains(&phrase) {
                phrases.push(phrase);
            }
        }
        // A message that is nothing but an address or a time is looked for as it is.
        if phrases.is_empty() {
            phrases = telling_lines
                .iter()
                .flat_map(|line| MASK.split(line))
                .map(str::to_owned)
                .collect();
        }
        Self {
            phrases,
            names_a_cause: true,
        }
    }
}

fn failure_message(payload: &Map<String, Value>) -> Option<String> {
    let mut texts = Map::new();
    for key in TEXT_KEYS {
        let text = plain_text(payload.get(key).cloned().unwrap_or_default());
        let text = if matches!(key, "msg" | "reason") {
            bare_message(&text)
        } else {
            &text
        };
        if !text.is_empty() {
            texts.insert(key.to_owned(), text.into());
        }
    }
    of_item(&Item {
        label: None,
        status: Status::Failed,
        changed: None,
        delegated_to: None,
        payload: to_raw_value(&texts).ok(),
        diff: None,
    })
}

/// A message of Ansible's without what it puts before and after the cause.
fn bare_message(message: &str) -> &str {
    let message = without_error_openings(message.trim());
    let start = VERSION_SPECIFIC_OPENING
        .find(message)
        .map_or(0, |opening| opening.end());
    LOCATION_START
        .split(&message[start..])
        .next()
        .unwrap_or_default()
        .trim()
}

fn is_general(line: &str) -> bool {
    is_boilerplate(line) || GENERAL_MESSAGES.iter().any(|opening| line.starts_with(opening))
}

fn has_words(text: &str) -> bool {
    words(text).next().is_some()
}

/// The middle of long output differs from run to run, so only its headline and its end are kept.
fn compared_part(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.to_owned();
    }
    let end = &message[message.ceil_char_boundary(message.len() - MAX_TAIL_BYTES)..];
    let after_cut = end.split_once('\n').or(end.split_once(' '));
    let whole_end = after_cut.map_or("", |(_cut, whole)| whole);
    format!("{}\n{whole_end}", headline(message))
}

/// The stretches of a line between its masks, host names, times, addresses and temporary paths.
fn unvarying_phrases(line: &str, host_names: &[&str]) -> Vec<String> {
    let mut phrases = Vec::new();
    // An ellipsis ends a text that was cut, perhaps in the middle of a word.
    for part in line.split_inclusive('…') {
        let cause = Cause::of(&MASK.replace_all(part, BLANK), host_names).without_host_names;
        let stretches: Vec<&str> = cause.split(BLANK).collect();
        for (index, stretch) in stretches.iter().enumerate() {
            let follows_blank = index > 0;
            let precedes_blank = index + 1 < stretches.len();
            let phrase = phrase_between_blanks(stretch, follows_blank, precedes_blank);
            if has_words(&phrase) {
                phrases.push(phrase);
            }
        }
    }
    phrases
}

/// A blank may have taken part of a word. The end of a word cannot be searched for, but its beginning can.
fn phrase_between_blanks(stretch: &str, follows_blank: bool, precedes_blank: bool) -> String {
    let mut text = stretch;
    if follows_blank {
        text = text.trim_start_matches(char::is_alphanumeric);
        text = text.trim_start_matches(|letter: char| !letter.is_alphanumeric());
    }
    if !precedes_blank {
        return text.trim().to_owned();
    }
    if text.ends_with(char::is_alphanumeric) {
        return format!("{}*", text.trim());
    }
    text.trim_end_matches(|letter: char| !letter.is_alphanumeric())
        .trim()
        .to_owned()
}
