//! Removes colours and other terminal codes from a line, also where a program on the way has rewritten their ESC byte.

use std::borrow::Cow;

use crate::model::fixed_regex::FixedRegex;

const ESCAPE: u8 = 0x1b;
const BACKSPACE: u8 = 0x08;

/// Stands for each backspace. A line that has one was edited at a prompt, so its text is not the command that was run.
pub const EDIT_MARK: &str = "\u{fffd}";

/// Matches a note that Jenkins hides in concealed text: `ESC[8mha:////4Kx9AAAA==ESC[0m`.
static JENKINS_NOTE: FixedRegex = FixedRegex::new("\x1b\\[8mha:[^\x1b]*\x1b\\[0m");

/// Matches the time that Buildkite hides in a code before each line: `ESC_bk;t=1741082400000BEL`.
static BUILDKITE_TIME: FixedRegex = FixedRegex::new("\x1b_bk;t=(?<time>[0-9]+)\x07");

/// Matches a code whose ESC byte is spelled out, such as `#033[0;31m`, or is missing, as in `[0;31m`. In the second case
/// only the codes that no one would write as text count, so that `[30m timeout]` stays.
static REWRITTEN_CODE: FixedRegex = FixedRegex::new(
    r"(?x)
      (?: ESC | \#033 | \^\[ | \\e | \\033 | \\x1[bB] | \\u001[bB] | \x{fffd} | \x{241b} ) \[ [0-9;]* [mK]
    | (?: \? | ← )? \[ (?: 00?m | 0K | [0-9]{1,2}(?:;[0-9]{1,3})+m )
    | (?: \#015 | \^M )+ $                                  # the carriage return of a terminal",
);

/// Matches a part of a line that Ansible or a wrapper may colour in its middle: a recap row, a result or a banner.
static COLOURED_TEXT: FixedRegex =
    FixedRegex::new(r"ok=|[mK](?:ok|changed|skipping|fatal|failed): |[mK] ?(?:TASK|PLAY) ");

pub fn without_terminal_codes(line: Cow<'_, str>) -> Cow<'_, str> {
    let line = without_real_codes(line);
    if may_have_rewritten_code(&line) && REWRITTEN_CODE.is_match(&line) && is_coloured(&line) {
        return Cow::Owned(without_rewritten_codes(&line));
    }
    line
}

/// This spares most lines the regular expression, which would take a fifteenth of the parser's time.
fn may_have_rewritten_code(line: &str) -> bool {
    let bytes = line.as_bytes();
    let mut after_brackets = memchr::memchr_iter(b'[', bytes).map(|position| bytes.get(position + 1));
    after_brackets.any(|next| matches!(next, Some(b'0'..=b'9' | b';' | b'm' | b'K')))
        || line.ends_with("#015")
        || line.ends_with("^M")
}

/// A code in the middle of other text may be that text's own, as in `PS1=\e[0;31m$`.
fn is_coloured(line: &str) -> bool {
    let text = line.trim();
    let mut codes = REWRITTEN_CODE.find_iter(text);
    codes.any(|code| code.start() == 0 || code.end() == text.len()) || COLOURED_TEXT.is_match(text)
}

fn without_real_codes(line: Cow<'_, str>) -> Cow<'_, str> {
    if memchr::memchr2(ESCAPE, BACKSPACE, line.as_bytes()).is_none() {
        return line;
    }
    let without_notes = JENKINS_NOTE.replace_all(&line, "");
    let with_time = BUILDKITE_TIME.replace(&without_notes, "$time ");
    let without_later_times = BUILDKITE_TIME.replace_all(&with_time, "");
    let marked = without_later_times.replace(char::from(BACKSPACE), EDIT_MARK);
    Cow::Owned(anstream::adapter::strip_str(&marked).to_string())
}

/// A code between double quotes stays, since there it is a payload's own text: `"stderr": "\u001b[31mError"`. The codes
/// that end a line always go, because Ansible colours each line of a text by itself, whatever quotes are open.
fn without_rewritten_codes(line: &str) -> String {
    let mut plain = String::with_capacity(line.len());
    let mut is_in_quotes = false;
    let mut copied_to = 0;
    // This is how long the line would be without the codes that were kept since the last other text.
    let mut length_before_codes = 0;

    for code in REWRITTEN_CODE.find_iter(line) {
        let text = &line[copied_to..code.start()];
        is_in_quotes = ends_in_quotes(text, is_in_quotes);
        plain.push_str(text);
        if !text.is_empty() {
            length_before_codes = plain.len();
        }
        if is_in_quotes {
            plain.push_str(code.as_str());
        }
        copied_to = code.end();
    }

    let rest = &line[copied_to..];
    if rest.trim().is_empty() {
        plain.truncate(length_before_codes);
    }
    plain + rest
}

fn ends_in_quotes(text: &str, begins_in_quotes: bool) -> bool {
    let mut is_in_quotes = begins_in_quotes;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        if byte == b'"' {
            is_in_quotes = !is_in_quotes;
        } else if byte == b'\\' && is_in_quotes {
            bytes.next();
        }
    }
    is_in_quotes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(line: &str) -> String {
        without_terminal_codes(line.into()).into_owned()
    }

    #[test]
    fn colours_go_however_their_escape_byte_is_written() {
        for escape in ["\x1b", "", "#033", "^[", r"\e", r"\033", r"\u001b", "\u{fffd}", "?"] {
            let line = format!("{escape}[0;31mweb1{escape}[0m : {escape}[1;35m\"ok=1{escape}[0m");
            assert_eq!(plain(&line), "web1 : \"ok=1", "{escape}");
        }
    }

    #[test]
    fn text_that_only_looks_like_a_colour_stays() {
        for line in [
            r#"fatal: [moss]: FAILED! => {"stderr": "a \"b\" \u001b[0;31mError\u001b[0m"}"#,
            "TASK [30m of patience] ***",
            r"  line: PS1=\e[0;31m$",
        ] {
            assert_eq!(plain(line), line);
        }
    }
}
