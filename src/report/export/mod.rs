//! Exports a run's results, and lists of changes, for other programs. Each result is written as it is read, so memory stays bounded.

mod csv;
mod junit;
mod markdown;

pub use self::csv::{changes_as_csv, write_csv};
pub use junit::write_junit;
pub use markdown::write_markdown;

/// Replaces the characters that XML cannot hold even as references, and that spreadsheets cannot read either.
/// A Windows line ending becomes a plain newline.
fn replace_unprintable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_unprintable, "\u{fffd}")
}

fn is_unprintable(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{fffe}' | '\u{ffff}' => true,
        other => other.is_control(),
    }
}
