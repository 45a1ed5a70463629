//! Finds where a value ends, for each way in which one can be written.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::redact::syntax::compile;
use crate::redact::values::is_known_non_secret;

/// A double quote inside a string that is itself in double quotes, as in `echo "{\"token\": \"abc\"}"`.
const ESCAPED_QUOTE: &str = "\\\"";

/// Matches `, state=` in `password=two words, state=present`.
static NEXT_TASK_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| compile(r",\ [a-z_][a-z0-9_]*="));

/// Matches `state=p` at the start of `state=present`, but not base64 that ends in `=`.
static SETTING: LazyLock<Regex> = LazyLock::new(|| compile(r"^[a-z_]+=[^=]"));

/// If `text` begins with a quoted string, returns the range between its quotes. A string that is not closed ends with
/// its line.
pub fn inside_quotes(text: &str) -> Option<Range<usize>> {
    // Python prints `u'…'` for a Unicode string in version 2, and `b'…'` for bytes.
    let opening_quotes = [ESCAPED_QUOTE, "\"", "'", "u'", "b'"];
    let opening_quote = opening_quotes.into_iter().find(|quote| text.starts_with(quote))?;

    let start = opening_quote.len();
    let length = match opening_quote {
        ESCAPED_QUOTE => length_before_escaped_quote(&text[start..]),
        "\"" => length_before_quote(&text[start..], '"'),
        _ => length_of_single_quoted(&text[start..]),
    };
    Some(start..start + length)
}

/// If `text` begins with a list such as `["a", "b"]`, returns the range from its first string to its last.
pub fn inside_list_of_strings(text: &str) -> Option<Range<usize>> {
    let first = inside_quotes(text.strip_prefix('[')?)?;
    let start = 1 + first.start;
    let length = text[start..].find([']', '\n']).unwrap_or(text.len() - start);
    let strings = text[start..start + length].trim_end_matches(['"', '\'', '\\']);
    Some(start..start + strings.len())
}

/// In YAML and SQL, two single quotes stand for one.
fn length_of_single_quoted(text: &str) -> usize {
    let mut length = length_before_quote(text, '\'');
    while length > 0 && text[length..].starts_with("''") {
        length += 2 + length_before_quote(&text[length + 2..], '\'');
    }
    length
}

/// The length up to the first `quote` that has no backslash before it, or else to the end of the line.
fn length_before_quote(text: &str, quote: char) -> usize {
    for (offset, found) in text.match_indices(['\n', quote]) {
        let is_escaped = text[..offset].ends_with('\\');
        if found == "\n" || !is_escaped {
            return offset;
        }
    }
    text.len()
}

/// The length up to the first [`ESCAPED_QUOTE`], or else to the end of the line. A final backslash is never included.
fn length_before_escaped_quote(text: &str) -> usize {
    let mut value = text;
    for (offset, found) in text.match_indices(['\n', '"']) {
        let is_escaped = text[..offset].ends_with('\\');
        if found == "\n" || is_escaped {
            value = &text[..offset];
            break;
        }
    }
    value.strip_suffix('\\').unwrap_or(value).len()
}

/// The first line of `text`, without white space at its end.
pub fn rest_of_line(text: &str) -> &str {
    let line = text.split('\n').next().unwrap_or_default();
    line.trim_end()
}

/// The beginning of `text`, up to white space or a quote.
pub fn word(text: &str) -> &str {
    let word = text.split(ends_word).next().unwrap_or_default();
    without_closing_punctuation(word)
}

/// Like [`word`], but it also ends at the `&` before a URL's next parameter.
pub fn query_value(text: &str) -> &str {
    let ends_value = |character| character == '&' || ends_word(character);
    let value = text.split(ends_value).next().unwrap_or_default();
    without_closing_punctuation(value)
}

/// The beginning of `text`, up to the next of a task's arguments. Ansible prints those without any quotes.
pub fn task_argument(text: &str) -> &str {
    match NEXT_TASK_ARGUMENT.find(text.as_bytes()) {
        Some(next) => &text[..next.start()],
        None => text,
    }
}

pub fn starts_with_setting(text: &str) -> bool {
    SETTING.is_match(text.as_bytes())
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || matches!(character, '"' | '\'')
}

/// Removes what belongs to the syntax around a value, such as the brace in `{password: hunter}`.
fn without_closing_punctuation(value: &str) -> &str {
    value.trim_end_matches([',', '}', ')', ';', '\\'])
}

/// The range of a YAML block scalar, which is the lines below a key that are indented further than the key.
///
/// `indicator_end` is the offset just after the `|` or `>`. Returns `None` if the block is empty or is not a secret.
pub fn secret_block_scalar(text: &str, indicator_end: usize, key_indentation: usize) -> Option<Range<usize>> {
    let line_break = indicator_end + text[indicator_end..].find('\n')?;
    let start = line_break + 1;

    let mut end = start;
    for line in text[start..].split_inclusive('\n') {
        let is_blank = line.trim().is_empty();
        if !is_blank && indentation(line) <= key_indentation {
            break;
        }
        end += line.len();
    }

    let block = text[start..end].trim_end();
    if is_known_non_secret(block.trim_start()) {
        return None;
    }
    Some(start + indentation(block)..start + block.len())
}

/// The range of a value or a list that stands below its key. Returns `None` if a mapping stands there.
pub fn scalars_below(text: &str, key_end: usize, key_indentation: usize) -> Option<Range<usize>> {
    let block = secret_block_scalar(text, key_end, key_indentation)?;
    let first_line = rest_of_line(&text[block.clone()]);
    let is_mapping = first_line.contains(": ") || first_line.ends_with(':');
    (!is_mapping).then_some(block)
}

/// The width of a line's indentation. The `+` or `-` of a diff counts as part of it.
fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '+', '-']).len()
}
