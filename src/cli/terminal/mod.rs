//! Everything that commands write to the terminal. Data goes to standard output, and messages to standard error.
//!
//! Text that came from a run could hold escape sequences, so it must pass through [`text::escape_controls`] or
//! [`text::one_line`] before it is printed. Messages, JSON and table cells are escaped here.

pub mod changes;
pub mod open_failures;
pub mod progress;
pub mod run_summary;
pub mod style;
pub mod table;
pub mod text;
pub mod time;

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::RangeInclusive;

use crate::model::caveat::Caveat;

/// DEL and the C1 controls. A terminal acts on them, but JSON escapes only the first 32 control characters.
const CONTROLS_UNESCAPED_IN_JSON: RangeInclusive<char> = '\u{7f}'..='\u{9f}';

/// Writes a line to standard output, without escaping it. Unlike `println!`, it does not panic on a closed pipe.
pub fn print(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Writes a line for the user to standard error, with its control characters escaped.
pub fn print_message(message: impl Display) {
    let escaped = text::escape_controls(&message.to_string());
    // If standard error is closed, there is nowhere to report that.
    let _ = writeln!(io::stderr(), "{escaped}");
}

/// Prints entries of several lines each, with a blank line between them.
pub fn print_entries(entries: &[String]) -> io::Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    print(entries.join("\n\n"))
}

pub fn print_caveats(caveats: &[Caveat]) {
    for caveat in caveats {
        print_message(text::one_line(&caveat.explanation));
    }
}

/// Writes a line of JSON to standard output, with every control character as a `\u` escape.
pub fn print_json(json: &str) -> io::Result<()> {
    let needs_escape = |character: char| CONTROLS_UNESCAPED_IN_JSON.contains(&character);
    if !json.contains(needs_escape) {
        return print(json);
    }

    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    print(escaped)
}

/// Prints one indented line of a list of names and values, with the values aligned.
pub fn print_field(name: &str, value: impl Display) -> io::Result<()> {
    let value = text::one_line(&value.to_string());
    print(format_args!("  {name:<10} {value}"))
}

/// Prints a field as [`print_field`] does, or nothing if it has no value.
pub fn print_optional_field(name: &str, value: Option<impl Display>) -> io::Result<()> {
    match value {
        Some(value) => print_field(name, value),
        None => Ok(()),
    }
}
