//! Finds values that are assigned to a secret's name in free text, as in `password: x`, `TOKEN=x` or `--token x`.
//!
//! The same words also occur in sentences, such as `could not get token: connection refused`, which must stay readable.
//! So each candidate goes through three steps: read what comes before the value, find where the value ends, and judge
//! whether the whole is a setting or prose.

mod extent;

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::names::{SECRET_NAME_ENDING, is_secret_name};
use super::values::{BLOCK_SCALAR_INDICATORS, is_known_non_secret};

/// A candidate is judged by this much of the text on each side of it.
const MAX_CONTEXT_BYTES: usize = 200;

/// A word with a digit in it looks like a generated secret if it is at least this long.
const MIN_GENERATED_SECRET_BYTES: usize = 8;

/// After a flag, one of these shows that a sentence mentions the flag, as in `the --password option`.
const WORDS_AFTER_A_MENTIONED_FLAG: [&str; 12] = [
    "option",
    "flag",
    "argument",
    "parameter",
    "to",
    "is",
    "and",
    "or",
    "for",
    "with",
    "was",
    "must",
];

const AUTHORIZATION_SCHEMES: [&str; 4] = ["bearer", "basic", "digest", "token"];

/// Matches from the end of a secret's name up to its value: `password: `, `token"=>`, `password'] = ` or `token `.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let closing_quote = r#"(?<closing_quote>\\?["']\]?)?"#;
    let separator = r"(?<separator>[ \t]*(?:=>|:=|[=:])[ \t]*| +)";
    Regex::new(&format!("(?i){SECRET_NAME_ENDING}{closing_quote}{separator}")).expect("the pattern is fixed")
});

/// The ranges of the assigned secrets in `text`, in order and without overlaps.
pub fn find_secrets(text: &str) -> Vec<Range<usize>> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    for candidate in CANDIDATE.captures_iter(text) {
        let start = candidate.get_match().start();
        let is_inside_last_secret = secrets.last().is_some_and(|last| start < last.end);
        if is_inside_last_secret {
            continue;
        }
        let Some(assignment) = Assignment::parse(text, &candidate) else {
            continue;
        };

        // One very long word may hold many candidates that are not secrets. Judging each by the beginning of its value
        // first keeps each from costing the whole length of that word.
        let context_end = text.floor_char_boundary(assignment.value_start + MAX_CONTEXT_BYTES);
        if assignment.find_secret(&text[..context_end]).is_none() {
            continue;
        }
        if let Some(secret) = assignment.find_secret(text) {
            secrets.push(secret);
        }
    }
    secrets
}

/// What comes before the value in a possible assignment.
struct Assignment<'a> {
    /// The part of the line before the name, without the name's opening quote.
    line_prefix: &'a str,
    /// The whole name, such as `db_password` or `--token`.
    name: &'a str,
    name_is_quoted: bool,
    /// What stands between the name and the value, with its white space. After a flag it may be only spaces.
    separator: &'a str,
    /// The offset of the value in the text, or of its opening quote.
    value_start: usize,
}

/// Where an assignment's value is, not counting its quotes.
struct Value {
    range: Range<usize>,
    is_quoted: bool,
}

impl<'a> Assignment<'a> {
    /// Reads backwards from a match of [`CANDIDATE`]. Returns `None` if the whole name is not a secret's, or if only
    /// spaces follow a name that is not a flag.
    fn parse(text: &'a str, candidate: &Captures<'a>) -> Option<Self> {
        let separator = candidate.name("separator")?;
        let closing_quote = candidate.name("closing_quote");
        let name_end = closing_quote.unwrap_or(separator).start();

        let context_start = text.ceil_char_boundary(name_end.saturating_sub(MAX_CONTEXT_BYTES));
        let context = &text[context_start..name_end];
        let before_name = context.trim_end_matches(is_name_character);
        let name = &context[before_name.len()..];
        let same_line = before_name.rsplit('\n').next().unwrap_or_default();

        let assignment = Self {
            line_prefix: same_line.trim_end_matches(['"', '\'', '\\']),
            name,
            name_is_quoted: closing_quote.is_some(),
            separator: separator.as_str(),
            value_start: separator.end(),
        };
        let is_word_in_sentence = assignment.is_separated_by_spaces() && !name.starts_with("--");
        if is_word_in_sentence || !is_secret_name(name) {
            return None;
        }
        Some(assignment)
    }

    /// The range of `text` to mask, or `None` if the value is not a secret.
    fn find_secret(&self, text: &str) -> Option<Range<usize>> {
        let value = self.locate_value(text);
        let value_text = &text[value.range.clone()];

        if self.name_starts_line() && BLOCK_SCALAR_INDICATORS.contains(&value_text) {
            return extent::secret_block_scalar(text, value.range.end, self.line_prefix.len());
        }
        if is_known_non_secret(value_text) || self.is_authorization_scheme(value_text) {
            return None;
        }
        if value.is_quoted || self.is_unquoted_secret(value_text) {
            return Some(value.range);
        }
        None
    }

    fn locate_value(&self, text: &str) -> Value {
        let rest = &text[self.value_start..];
        if let Some(inside) = extent::inside_quotes(rest) {
            return Value {
                range: self.value_start + inside.start..self.value_start + inside.end,
                is_quoted: true,
            };
        }

        let unquoted = if self.is_configuration_line() {
            extent::rest_of_line(rest)
        } else if self.is_query_parameter() {
            extent::query_value(rest)
        } else {
            extent::word(rest)
        };
        Value {
            range: self.value_start..self.value_start + unquoted.len(),
            is_quoted: false,
        }
    }

    /// Judges a value without quotes by its separator, since each kind of separator has its own lookalikes.
    fn is_unquoted_secret(&self, value: &str) -> bool {
        if self.is_separated_by_spaces() {
            let is_next_flag = value.starts_with('-');
            return !is_next_flag && !WORDS_AFTER_A_MENTIONED_FLAG.contains(&value);
        }

        // In `token == x` the first equals sign was taken for the separator.
        let is_comparison = value.starts_with('=');
        if is_comparison {
            return false;
        }
        if self.separator.contains(':') {
            return self.is_setting_with_colon(first_word(value));
        }
        true
    }

    /// Distinguishes `db_password: hunter` from prose such as `could not get token: connection refused`. A colon is
    /// common in both, so there must be some other sign of a setting.
    fn is_setting_with_colon(&self, first_word: &str) -> bool {
        // Errors are chained with colons, as in `Password: su: Authentication failure`.
        if first_word.ends_with(':') {
            return false;
        }

        // A name with an underscore is no English word, but after a slash it is a file that an error is about.
        let is_identifier = self.name.contains('_') && !self.line_prefix.ends_with('/');
        let is_in_inline_mapping = self.line_prefix.trim_end().ends_with(['{', ',']);
        // The `passwd` program begins each of its messages with `passwd: `.
        let is_yaml_key = self.name_starts_line() && self.name != "passwd";

        self.name_is_quoted || is_identifier || is_in_inline_mapping || is_yaml_key || looks_generated(first_word)
    }

    /// Whether the value is like `Bearer …` in an `Authorization` header. A pattern has masked what follows the scheme,
    /// and the scheme itself stays readable.
    fn is_authorization_scheme(&self, value: &str) -> bool {
        let word = first_word(value);
        AUTHORIZATION_SCHEMES
            .iter()
            .any(|scheme| word.eq_ignore_ascii_case(scheme))
            && self.name.to_ascii_lowercase().ends_with("authorization")
    }

    /// Whether the line is like `password = two words` or `password: two words`, where the value may have spaces. In a
    /// shell's `PASSWORD=x command` the separator has none.
    fn is_configuration_line(&self) -> bool {
        let has_padded_sign = self.separator.contains(' ') && !self.is_separated_by_spaces();
        self.name_starts_line() && has_padded_sign && !self.name_is_quoted
    }

    /// Whether the name is in a URL's query string, as in `?a=1&token=x`.
    fn is_query_parameter(&self) -> bool {
        self.line_prefix.ends_with(['?', '&'])
    }

    /// Whether the name is first on its line, after any indentation, diff or list marker, comment sign and `export`.
    fn name_starts_line(&self) -> bool {
        let after_markers = self.line_prefix.trim_start_matches([' ', '\t', '+', '-', '#']);
        after_markers.trim_start_matches("export ").is_empty()
    }

    /// Whether there is no sign between the name and the value, as in `--token abc`.
    fn is_separated_by_spaces(&self) -> bool {
        self.separator.trim().is_empty()
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-')
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// Whether a word is like `a1b2c3d4e5`, rather than an ordinary word or a path.
fn looks_generated(word: &str) -> bool {
    let has_digit = word.contains(|character: char| character.is_ascii_digit());
    word.len() >= MIN_GENERATED_SECRET_BYTES && has_digit && !word.starts_with('/')
}
