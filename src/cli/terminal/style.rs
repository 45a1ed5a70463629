//! Bold and coloured text. Where standard output does not take styles, these functions return plain text.

use std::fmt::Display;
use std::io::{self, IsTerminal};

use clap::builder::styling::{AnsiColor, Style};

use super::text::escape_controls;
use crate::controller::environment::variable;

/// Styles are used on a terminal, unless the user has set `NO_COLOR` or `TERM=dumb`.
pub fn is_enabled() -> bool {
    io::stdout().is_terminal() && variable("NO_COLOR").is_none() && variable("TERM").as_deref() != Some("dumb")
}

fn styled(text: impl Display, style: Style) -> String {
    if !is_enabled() {
        return text.to_string();
    }
    let start = style.render();
    let reset = style.render_reset();
    format!("{start}{text}{reset}")
}

pub fn bold(text: impl Display) -> String {
    styled(text, Style::new().bold())
}

/// Returns the colour for the status of a result or a run, or for the verdict of a recap check.
pub fn status_colour(status: &str) -> Option<AnsiColor> {
    match status {
        "ok" | "succeeded" => Some(AnsiColor::Green),
        "changed" | "incomplete" | "partial" => Some(AnsiColor::Yellow),
        "failed" | "unreachable" | "aborted" | "differs" => Some(AnsiColor::Red),
        "ignored" | "rescued" => Some(AnsiColor::Magenta),
        "running" | "skipped" => Some(AnsiColor::Cyan),
        _ => None,
    }
}

pub fn coloured_status(status: impl Display) -> String {
    let status = status.to_string();
    match status_colour(&status) {
        Some(colour) => styled(status, colour.on_default()),
        None => status,
    }
}

/// Escapes a unified diff, and colours its added lines, removed lines and hunk headers.
pub fn coloured_diff(diff: &str) -> String {
    let lines: Vec<String> = escape_controls(diff).lines().map(coloured_diff_line).collect();
    lines.join("\n")
}

fn coloured_diff_line(line: &str) -> String {
    let colour = match line.chars().next() {
        Some('+') => AnsiColor::Green,
        Some('-') => AnsiColor::Red,
        Some('@') => AnsiColor::Cyan,
        _ => return line.to_owned(),
    };
    styled(line, colour.on_default())
}
