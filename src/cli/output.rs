//! Text for a terminal. Whatever came from a run is made harmless first: it could hold escape sequences.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{Ansi256Color, AnsiColor, Style};
use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Row, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::tz::TimeZone;

use crate::controller::environment::variable;
use crate::model::objects::Run;
use crate::model::status::{TimeSource, Vocabulary};
use crate::model::time::Time;
use crate::phrasing::age;
use crate::report::TaskName;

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
            .map(|letter| {
                if is_control(letter) {
                    format!("\\u{:04x}", letter as u32)
                } else {
                    letter.into()
                }
            })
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
        table.set_header(
            headings.iter().map(|heading| {
                Cell::new(heading).add_attributes(Vec::from_iter(is_styled().then_some(Attribute::Bold)))
            }),
        );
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

fn is_styled() -> bool {
    io::stdout().is_terminal() && variable("NO_COLOR").is_none() && variable("TERM").is_none_or(|name| name != "dumb")
}

fn styled(text: impl Display, style: Style) -> String {
    if is_styled() {
        format!("{style}{text}{style:#}")
    } else {
        text.to_string()
    }
}

pub fn bold(text: impl Display) -> String {
    styled(text, Style::new().bold())
}

fn colour_of(word: impl Vocabulary) -> Option<AnsiColor> {
    match word.word() {
        "ok" | "succeeded" => Some(AnsiColor::Green),
        "changed" | "incomplete" | "partial" => Some(AnsiColor::Yellow),
        "failed" | "unreachable" | "aborted" | "differs" => Some(AnsiColor::Red),
        "ignored" | "rescued" => Some(AnsiColor::Magenta),
        "running" | "skipped" => Some(AnsiColor::Cyan),
        _ => None,
    }
}

pub fn painted(word: impl Vocabulary) -> String {
    styled(word.word(), Style::new().fg_color(colour_of(word).map(Into::into)))
}

pub fn verdict(word: impl Vocabulary) -> Cell {
    let colour = colour_of(word)
        .filter(|_| is_styled())
        .map(|colour| Color::AnsiValue(Ansi256Color::from(colour).0));
    colour.into_iter().fold(Cell::new(word.word()), Cell::fg)
}

pub fn coloured_diff(diff: &str) -> String {
    let coloured = |line: &str| match line.bytes().next() {
        Some(b'+') => styled(line, AnsiColor::Green.on_default()),
        Some(b'-') => styled(line, AnsiColor::Red.on_default()),
        Some(b'@') => styled(line, AnsiColor::Cyan.on_default()),
        _ => line.to_owned(),
    };
    harmless(diff).lines().map(coloured).collect::<Vec<_>>().join("\n")
}

pub fn first_lines(text: &str, most: usize) -> String {
    text.lines()
        .take(most)
        .chain(text.lines().nth(most).map(|_| "…"))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn indented(text: &str, most_lines: usize) -> String {
    format!(
        "    {}",
        first_lines(&harmless(text), most_lines).replace('\n', "\n    ")
    )
}

/// A task's name, and where it stands if that is known.
pub fn task_at(run: &Run, name: &TaskName) -> String {
    let place = name
        .path
        .as_deref()
        .zip(name.line)
        .map(|(path, line)| format!(" ({}:{line})", run.metadata.short_path(path)));
    one_line(&format!("{}{}", name.label(), place.unwrap_or_default()))
}

pub fn local_time(time: Time) -> String {
    time.timestamp()
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
}

/// The local time, with its date if it is over a day old, and its age.
pub fn when(time: Time) -> String {
    let local = local_time(time);
    let (date, clock) = local.split_once(' ').unwrap_or_default();
    let is_recent = (-60_000..24 * 3_600_000).contains(&(Time::now().millis() - time.millis()));
    if is_recent {
        format!("{clock}, {}", age(time))
    } else {
        format!("{date} {clock}, {}", age(time))
    }
}

/// A tilde marks a time that the run itself did not give.
pub fn start_of(run: &Run) -> String {
    format!(
        "{}{}",
        if run.time_source == TimeSource::Run { "" } else { "~" },
        when(run.started_at)
    )
}

/// It shows only on a terminal, and goes when dropped.
pub fn run_progress(runs: i64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} runs, {eta} left").expect("the template is fixed");
    ProgressBar::new(runs as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}
