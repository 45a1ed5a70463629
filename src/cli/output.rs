//! Text for a terminal. Whatever came from a run is made harmless first: it could hold escape sequences.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Row, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;

use crate::model::objects::Run;
use crate::model::recap::Counts;
use crate::model::status::{TimeSource, Word};
use crate::model::time::Time;

/// Shows control characters, other than line breaks, as escapes.
pub fn harmless(text: &str) -> String {
    let is_unsafe =
        |letter: char| letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |letter: char| match letter {
        '\t' => "    ".to_owned(),
        letter if letter != '\n' && is_unsafe(letter) => letter.escape_default().to_string(),
        letter => letter.to_string(),
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}

pub fn one_line(text: &str) -> String {
    harmless(text).replace('\n', " ")
}

/// A message for the user. With nowhere to write it, there is nothing more to do.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&message.to_string()));
}

pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// JSON escapes the first 32 control characters itself; these are the rest that a terminal acts on.
pub fn print_json(json: &str) -> io::Result<()> {
    let is_control = |letter: char| ('\u{7f}'..='\u{9f}').contains(&letter);
    if !json.contains(is_control) {
        return print(json);
    }
    print(
        json.chars()
            .map(|letter| if is_control(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() })
            .collect::<String>(),
    )
}

/// A borderless table with one line to a row. On a terminal, only the `elastic` columns are cut to fit.
pub struct Rows {
    table: Table,
}

impl Rows {
    pub fn new(headings: &[&str], elastic: &[&str]) -> Self {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_truncation_indicator("…");
        table.set_header(headings.iter().map(|heading| Cell::new(heading).add_attribute(Attribute::Bold)));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            // Cutting at any character keeps more of a long path than cutting at a space.
            column.set_padding((0, 2)).set_delimiter('\0');
            if !elastic.contains(heading) {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        Self { table }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let mut row = Row::from(cells.into_iter().collect::<Vec<_>>());
        row.max_height(1);
        self.table.add_row(row);
    }

    pub fn print(&self) -> io::Result<()> {
        print(self.table.trim_fmt())
    }
}

pub fn cell(text: impl Display) -> Cell {
    Cell::new(one_line(&text.to_string()))
}

pub fn maybe(text: Option<impl Display>) -> Cell {
    text.map_or_else(|| Cell::new("-"), cell)
}

pub fn verdict(word: impl Word) -> Cell {
    let colour = match word.word() {
        _ if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) => None,
        "ok" | "succeeded" => Some(Color::Green),
        "changed" | "incomplete" | "partial" => Some(Color::Yellow),
        "failed" | "unreachable" | "aborted" | "differs" => Some(Color::Red),
        "ignored" | "rescued" => Some(Color::Magenta),
        "running" | "skipped" => Some(Color::Cyan),
        _ => None,
    };
    colour.into_iter().fold(Cell::new(word.word()), Cell::fg)
}

pub fn local_time(time: Time) -> String {
    time.timestamp().to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

/// A tilde marks a time that the run itself did not give.
pub fn start_of(run: &Run) -> String {
    format!("{}{}", local_time(run.started_at), if run.time_source == TimeSource::Run { "" } else { "~" })
}

pub fn title_of(run: &Run) -> Option<&str> {
    let file_name = |path| str::rsplit(path, '/').next();
    run.facts.name.as_deref().or(run.facts.playbook.as_deref().or(run.facts.origin.as_deref()).and_then(file_name))
}

pub fn duration(millis: i64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        1..60 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The worst first, so that it survives a narrow terminal.
pub fn counts(counts: Counts) -> String {
    let Counts { ok, changed, skipped, failed, unreachable, ignored, rescued } = counts;
    let named = [
        (failed, "failed"),
        (unreachable, "unreachable"),
        (changed, "changed"),
        (ok, "ok"),
        (rescued, "rescued"),
        (ignored, "ignored"),
        (skipped, "skipped"),
    ];
    let parts: Vec<_> =
        named.into_iter().filter(|&(count, _)| count > 0).map(|(count, name)| format!("{count} {name}")).collect();
    if parts.is_empty() { "no results".into() } else { parts.join(", ") }
}

/// It shows only on a terminal, and goes when dropped.
pub fn run_progress(runs: i64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left").expect("the template is fixed");
    ProgressBar::new(runs as u64).with_style(style).with_finish(ProgressFinish::AndClear)
}

pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
