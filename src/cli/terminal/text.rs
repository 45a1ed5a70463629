//! Makes text from a run safe to print, and shortens and indents it.

const INDENT: &str = "    ";

/// Replaces each character that a terminal would act on with a visible escape, such as `\u{1b}`.
///
/// Line breaks are kept, and a tab becomes four spaces.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if character == '\n' {
            escaped.push('\n');
        } else if character == '\t' {
            escaped.push_str(INDENT);
        } else if character.is_control() || changes_text_direction(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Unicode's bidirectional embeddings, overrides and isolates can make a line read differently from what it holds.
fn changes_text_direction(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the text, and joins its lines with spaces.
pub fn one_line(text: &str) -> String {
    escape_controls(text).replace('\n', " ")
}

/// Keeps the first `max_lines` lines, and adds a line with an ellipsis if there were more.
pub fn first_lines(text: &str, max_lines: usize) -> String {
    let mut lines = text.lines();
    let mut kept: Vec<&str> = lines.by_ref().take(max_lines).collect();
    if lines.next().is_some() {
        kept.push("…");
    }
    kept.join("\n")
}

/// Escapes the text, and indents each of its lines.
pub fn indented(text: &str) -> String {
    indented_excerpt(text, usize::MAX)
}

/// Escapes the text, keeps its first `max_lines` lines, and indents them.
pub fn indented_excerpt(text: &str, max_lines: usize) -> String {
    let excerpt = first_lines(&escape_controls(text), max_lines);
    indent_lines(&excerpt)
}

/// Indents each line of a text that is already escaped, and so may hold colours.
pub fn indent_lines(escaped_text: &str) -> String {
    let lines: Vec<String> = escaped_text.split('\n').map(|line| format!("{INDENT}{line}")).collect();
    lines.join("\n")
}

/// Returns ` (site.yml:12)` to follow a task's name, or an empty string unless both parts are known.
pub fn source_suffix(path: Option<&str>, line: Option<u32>) -> String {
    match (path, line) {
        (Some(path), Some(line)) => format!(" ({path}:{line})"),
        _ => String::new(),
    }
}
