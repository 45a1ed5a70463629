//! Tells one host's results from its command's output, among the lines that Zuul printed for it under one banner.
//!
//! A command's output comes before its result, and may hold lines such as `ERROR: no such file`. So a line counts as a
//! result only while no output follows it, and behind output only in the few forms that Zuul uses for commands.

use serde_json::{Map, Value};

use crate::import::cutting::Ends;
use crate::import::payload::Payload;
use crate::import::text::entry::{Entry, EntryLines, LocatedEntry, ResultLine};
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::{MAX_DETAIL_BYTES, MAX_NAME_BYTES, shorten};
use crate::model::status::Status;

/// Of a longer output, only the two ends are kept.
const MAX_OUTPUT_BYTES: usize = 64 * 1024;
/// A result takes about this much memory besides its text.
const REPORT_OVERHEAD_BYTES: usize = 256;

/// Matches `ok`, `ERROR: message`, or `changed:` before a message of several lines.
static STATUS: FixedRegex =
    FixedRegex::new(r"^(?<word>ok|changed|skipping|ERROR|MODULE FAILURE)(?<colon>:(?: (?<message>.*))?)?$");
/// Matches the message of a command's result: `Runtime: 0:00:01.2`, or for an item `Item: a Result: 2`.
static COMMAND_MESSAGE: FixedRegex =
    FixedRegex::new(r"^(?:Item: (?<label>.*?) ?)?(?:Runtime: [0-9][0-9:.]*|Result: (?<exit_code>-?[0-9]+))$");

/// What follows a status on the next lines.
#[derive(PartialEq)]
enum Continuation {
    /// JSON may begin on the next line.
    MaybeJson,
    Json,
    Message,
    Nothing,
}

/// A line that is taken for a result or an item, with the lines that belong to it.
struct Report {
    status: Status,
    delegate: Option<String>,
    message: String,
    json: String,
    continuation: Continuation,
    /// The status line as it was printed, in case it turns out to be output.
    text: String,
    /// Only Zuul prints this form, and only for a command.
    is_of_command: bool,
    /// What the command printed before this line.
    output: Option<Ends>,
    lines: EntryLines,
}

#[derive(Default)]
pub struct HostLines {
    reports: Vec<Report>,
    /// The output since the last report.
    output: Option<Ends>,
    is_loop: bool,
    ignoring: Option<EntryLines>,
}

impl HostLines {
    /// Reads what follows `host | `. Returns about how many more bytes are held.
    pub fn push(&mut self, text: &str, delegate: Option<&str>, is_loop: bool, line: &Line) -> usize {
        self.is_loop = is_loop;
        if text == "ERROR: Ignoring Errors" {
            self.ignoring = Some(EntryLines::starting_at(line));
            return 0;
        }
        let is_closing_line = is_loop && text.ends_with(": All items complete");
        if is_closing_line || (text.starts_with("included: ") && self.output.is_none()) {
            return 0;
        }

        if let Some(mut report) = self.parse_report(text, line) {
            if !is_loop || report.is_of_command {
                self.turn_doubtful_reports_into_output();
            }
            report.delegate = delegate.map(str::to_owned);
            report.output = self.output.take();
            let output_bytes = report.output.as_ref().map_or(0, |output| output.held().len());
            self.reports.push(report);
            return REPORT_OVERHEAD_BYTES + output_bytes + text.len();
        }
        if self.output.is_none() && self.reports.last_mut().is_some_and(|report| report.extend(text)) {
            return text.len();
        }
        self.turn_doubtful_reports_into_output();
        self.add_output(text);
        0
    }

    fn parse_report(&self, text: &str, line: &Line) -> Option<Report> {
        let found = STATUS.captures(text)?;
        let message = found.name("message").map_or("", |message| message.as_str());
        let command = COMMAND_MESSAGE.captures(message);
        let has_exit_code = command.as_ref().is_some_and(|found| found.name("exit_code").is_some());
        let status = match &found["word"] {
            // Zuul prints a command's failed item as `ok`, but only a failed one has its exit code.
            "ok" if has_exit_code => Status::Failed,
            "ok" => Status::Ok,
            "changed" => Status::Changed,
            "skipping" => Status::Skipped,
            _ => Status::Failed,
        };

        let can_follow_output = command.is_some()
            || matches!(text, "ERROR" | "MODULE FAILURE:" | "ok: ERROR (ignored)")
            || text.starts_with("skipping: Conditional");
        if self.output.is_some() && !can_follow_output {
            return None;
        }
        let has_message_below = found.name("colon").is_some() && message.is_empty();
        Some(Report {
            status,
            delegate: None,
            message: message.to_owned(),
            json: String::new(),
            continuation: if has_message_below {
                Continuation::Message
            } else {
                Continuation::MaybeJson
            },
            text: text.to_owned(),
            is_of_command: command.is_some(),
            output: None,
            lines: EntryLines::starting_at(line),
        })
    }

    /// Takes back the latest reports, which a command's output or result has followed.
    fn turn_doubtful_reports_into_output(&mut self) {
        let is_certain = |report: &Report| {
            let has_whole_json = report.status == Status::Failed && report.continuation == Continuation::Nothing;
            has_whole_json || (self.is_loop && (report.is_of_command || report.status == Status::Skipped))
        };
        let first_doubtful = self.reports.iter().rposition(is_certain).map_or(0, |last| last + 1);
        for report in self.reports.split_off(first_doubtful) {
            if report.output.is_some() {
                self.output = report.output;
            }
            self.add_output(&report.text);
            if report.continuation == Continuation::Message {
                self.add_output(report.message.trim_end());
            } else if !report.json.is_empty() {
                self.add_output(report.json.trim_end());
            }
        }
    }

    fn add_output(&mut self, text: &str) {
        self.output
            .get_or_insert_with(|| Ends::new(MAX_OUTPUT_BYTES))
            .push_line(text);
    }

    pub fn into_entries(self, host: &str) -> Vec<LocatedEntry> {
        let reports = self.reports.into_iter();
        let mut entries: Vec<_> = reports.map(|report| report.into_entry(host, self.is_loop)).collect();
        if let Some(lines) = self.ignoring.filter(|_| !entries.is_empty()) {
            let entry = Entry::Ignoring;
            entries.push(LocatedEntry { entry, lines });
        }
        entries
    }
}

impl Report {
    /// Adds a line to the report's message or JSON. Returns false if the line is not part of either.
    fn extend(&mut self, text: &str) -> bool {
        let target = match self.continuation {
            Continuation::Message => &mut self.message,
            Continuation::MaybeJson if text == "{" || text == "{}" => &mut self.json,
            Continuation::Json => &mut self.json,
            Continuation::MaybeJson | Continuation::Nothing => return false,
        };
        if target.len() < MAX_DETAIL_BYTES {
            target.push_str(text);
            target.push('\n');
        }
        if self.continuation != Continuation::Message {
            let has_closed = text == "}" || text == "{}";
            self.continuation = if has_closed {
                Continuation::Nothing
            } else {
                Continuation::Json
            };
        }
        true
    }

    fn into_entry(self, host: &str, is_loop: bool) -> LocatedEntry {
        let mut result = ResultLine::new(host.to_owned(), self.status);
        result.delegated_to = self.delegate;
        if !self.json.is_empty() {
            result.payload = Payload::from_json(self.json.into_bytes());
        }

        let mut fields = Map::new();
        let message = self.message.trim_end();
        let mut label = None;
        if let Some(command) = COMMAND_MESSAGE.captures(message) {
            label = command.name("label").map(|label| label.as_str().to_owned());
            if let Some(exit_code) = command
                .name("exit_code")
                .and_then(|code| code.as_str().parse::<i64>().ok())
            {
                fields.insert("rc".to_owned(), exit_code.into());
            }
        } else if let Some(item) = parse_item(message).filter(|_| is_loop) {
            label = Some(item);
        } else if !message.is_empty() {
            let field = if self.status == Status::Skipped {
                "skip_reason"
            } else {
                "msg"
            };
            fields.insert(field.to_owned(), message.into());
        }
        if let Some(output) = self.output {
            // Zuul prints a command's two outputs as one.
            fields.insert("stdout".to_owned(), output.to_text().trim_end().into());
            result.payload.is_cut |= output.is_cut();
        }

        if !fields.is_empty() {
            result.payload.add_fields(fields);
        }
        result.label = is_loop.then(|| shorten(&label.unwrap_or_default(), MAX_NAME_BYTES));
        LocatedEntry {
            entry: Entry::Result(result),
            lines: self.lines,
        }
    }
}

/// Zuul names a failed item as `Item: a`, and prints any other as JSON unless its module has a message.
fn parse_item(message: &str) -> Option<String> {
    if let Some(label) = message.strip_prefix("Item: ") {
        return Some(label.to_owned());
    }
    match serde_json::from_str(message).ok()? {
        Value::String(label) => Some(label),
        other => Some(other.to_string()),
    }
}
