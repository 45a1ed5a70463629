//! Finds the body of a private key in PEM form. A message that only mentions the BEGIN line has none.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::TextKind;
use super::syntax::compile;

static BEGIN_LINE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"-----BEGIN\ (?:[A-Z0-9\ ]|{MASKED})* (?:PRIVATE\ KEY|{MASKED}) [A-Z\ ]* -----"));

/// Matches a line break. It is escaped in a key that stands in a JSON string or a variable of one line.
static LINE_BREAK: LazyLock<Regex> = LazyLock::new(|| compile(r"\r?\n | (?:\\+r)? \\+n"));

/// Matches a stretch of base64 that is too long for a word.
static LONG_BASE64: LazyLock<Regex> = LazyLock::new(|| compile(r"[A-Za-z0-9+/]{32,}"));

/// Captures the only word of a line, without indentation, quotes, commas or a diff's `-`.
static ONLY_WORD: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^ [\s"',>-]* (?:\+\ +)? ([A-Za-z0-9+/=*$]+) (?:…)? [\s"',]* $"#));

/// Matches a line between the BEGIN line and the body: a blank one, or a header such as `Proc-Type: 4,ENCRYPTED`.
static HEADER_OR_BLANK: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"^ [\s"',+>-]* (?: (?:Proc-Type|DEK-Info|Version|Comment): .* )? $"#));

const DASHES: &str = "-----";

/// In a key whose end is missing, a first line that is shorter than this is taken for a word.
const MIN_FIRST_LINE_BYTES: usize = 16;

pub fn find_secrets(text: &str, _kind: TextKind) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for begin_line in BEGIN_LINE.find_iter(text.as_bytes()) {
        let start = begin_line.end();
        let rest = &text[start..];
        let body = rest.split(DASHES).next().unwrap_or_default();
        // A diff may put one more dash before the END line.
        let has_end_line = rest[body.len()..].trim_start_matches('-').starts_with("END ");
        for range in key_lines(body, has_end_line) {
            secrets.push(start + range.start..start + range.end);
        }
    }
    secrets
}

/// The ranges of `body` that are lines of a key. They end at the first line that is something else.
fn key_lines(body: &str, has_end_line: bool) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (index, line) in line_ranges(body).enumerate() {
        let line_text = &body[line.clone()];
        if HEADER_OR_BLANK.is_match(line_text.as_bytes()) {
            continue;
        }

        let is_on_begin_line = index == 0;
        let may_be_short = !found.is_empty() || (has_end_line && !is_on_begin_line);
        let word = only_word(line_text).filter(|word| may_be_short || word.len() >= MIN_FIRST_LINE_BYTES);
        let key_part = match word.or_else(|| from_first_base64(line_text)) {
            Some(key_part) => key_part,
            // The last line is short, and may have a prefix such as a log's time.
            None if has_end_line && !found.is_empty() => 0..line_text.len(),
            None => break,
        };
        found.push(line.start + key_part.start..line.start + key_part.end);
    }
    found
}

fn line_ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    let line_breaks = LINE_BREAK.find_iter(text.as_bytes()).map(|found| found.range());
    let end_of_text = text.len()..text.len();
    let mut start = 0;
    line_breaks.chain([end_of_text]).map(move |line_break| {
        let line = start..line_break.start;
        start = line_break.end;
        line
    })
}

fn only_word(line: &str) -> Option<Range<usize>> {
    let captures = ONLY_WORD.captures(line.as_bytes())?;
    Some(captures.get(1)?.range())
}

/// The line from its first stretch of a key on. A long path looks like base64 too, but has no capital letters.
fn from_first_base64(line: &str) -> Option<Range<usize>> {
    let mut stretches = LONG_BASE64.find_iter(line.as_bytes());
    let first = stretches.find(|stretch| stretch.as_bytes().iter().any(u8::is_ascii_uppercase))?;
    Some(first.start()..line.trim_end().len())
}
