//! Finds values that are assigned to a secret's name in free text, as in `password: x`, `TOKEN=x` or `--token x`.
//!
//! The same words also occur in sentences, such as `could not get token: connection refused`, which must stay readable.
//! So each candidate goes through three steps: read what comes before the value, find where the value ends, and judge
//! whether the whole is a setting or prose.

mod extent;
mod prose;

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use super::names::{has_mask, is_secret_name};
use super::syntax::compile;
use super::values::{BLOCK_SCALAR_INDICATORS, is_non_secret_under, is_sentence_word};
use super::{ANSIBLE_MASK, MASK, TextKind};

/// A candidate is judged by this much of the text on each side of it.
const MAX_CONTEXT_BYTES: usize = 200;

static AUTHORIZATION_SCHEME: LazyLock<Regex> = LazyLock::new(|| compile("^ {AUTHORIZATION_SCHEME} $"));

/// An error may use one of these words for a thing that it then names, as in `Unexpected token: 'else'`.
const WORDS_THAT_INTRODUCE_A_NAME: [&str; 6] = ["token", "secret", "secrets", "cookie", "credential", "credentials"];

/// Matches from the end of a secret's name up to its value: `password: `, `token"=>`, `password'] = ` or `token `.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"{SECRET_NAME_ENDING} (?<closing_quote> \\?["']\]? )? (?<separator> [\ \t]*(?:=>|:=|::\ |[=:])[\ \t]* | \ + (?:\\\n\ *)? )"#,
    )
});

/// The ranges of the assigned secrets in `text`, in order and without overlaps.
pub fn find_secrets(text: &str, kind: TextKind) -> Vec<Range<usize>> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    for candidate in CANDIDATE.captures_iter(text.as_bytes()) {
        let start = candidate.get_match().start();
        let is_inside_last_secret = secrets.last().is_some_and(|last| start < last.end);
        if is_inside_last_secret {
            continue;
        }
        let Some(assignment) = Assignment::parse(text, &candidate, kind) else {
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
    kind: TextKind,
    /// The part of the line before the name, without the name's opening quote.
    line_prefix: &'a str,
    /// The whole name, such as `db_password` or `--token`.
    name: &'a str,
    name_is_quoted: bool,
    sign: Sign,
    /// What stands between the name and the value, with its white space.
    separator: &'a str,
    /// The offset of the value in the text, or of its opening quote.
    value_start: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// Only spaces follow the name, as in `--token abc`.
    None,
    Colon,
    Equals,
}

struct Value<'a> {
    /// This does not include the value's quotes.
    range: Range<usize>,
    text: &'a str,
    is_quoted: bool,
    /// The text from the value's start on, and the text after the value and its closing quote.
    from_start: &'a str,
    after: &'a str,
}

impl<'a> Assignment<'a> {
    /// Reads backwards from a match of [`CANDIDATE`]. Returns `None` if the whole name is not a secret's, or if only
    /// spaces follow a name that is not a flag.
    fn parse(text: &'a str, candidate: &Captures<'a>, kind: TextKind) -> Option<Self> {
        let separator_range = candidate.name("separator")?.range();
        let closing_quote = candidate.name("closing_quote");
        let name_end = closing_quote.map_or(separator_range.start, |quote| quote.start());

        let context_start = text.ceil_char_boundary(name_end.saturating_sub(MAX_CONTEXT_BYTES));
        let context = &text[context_start..name_end];
        let before_name = without_final_name(context);
        let same_line = before_name.rsplit('\n').next().unwrap_or_default();
        // Python prints `u'…'` for a Unicode string in version 2, and `b'…'` for bytes.
        let before_string_prefix = same_line.strip_suffix("u'").or(same_line.strip_suffix("b'"));

        let separator = &text[separator_range.clone()];
        let assignment = Self {
            kind,
            line_prefix: before_string_prefix
                .unwrap_or(same_line)
                .trim_end_matches(['"', '\'', '\\']),
            name: &context[before_name.len()..],
            name_is_quoted: closing_quote.is_some(),
            sign: Sign::of(separator),
            separator,
            value_start: separator_range.end,
        };
        // A Dockerfile may have `ENV DB_PASSWORD hunter`, and a task's name has its role before ` : `.
        let is_word_in_sentence =
            assignment.sign == Sign::None && !assignment.name_is_flag() && assignment.line_prefix != "ENV ";
        let is_role = kind == TextKind::Title && separator == " : ";
        if is_word_in_sentence || is_role || !is_secret_name(assignment.name) {
            return None;
        }
        Some(assignment)
    }

    /// The range of `text` to mask, or `None` if the value is not a secret.
    fn find_secret(&self, text: &str) -> Option<Range<usize>> {
        let value = self.locate_value(text);
        if self.may_have_value_below(&value) {
            return extent::scalars_below(text, value.range.end, self.line_prefix.len());
        }
        if self.name_starts_line() && BLOCK_SCALAR_INDICATORS.contains(&value.text) {
            return extent::secret_block_scalar(text, value.range.end, self.line_prefix.len());
        }

        let without_comment = match value.text.split_once(" #") {
            Some((before_comment, _)) if !value.is_quoted => before_comment.trim_end(),
            _ => value.text,
        };
        // In a task's name, the words after the value may be the rest of the name.
        let judged = if self.is_task_argument() {
            first_word(value.text)
        } else {
            without_comment
        };
        if is_non_secret_under(self.name, judged) || self.is_authorization_scheme(value.text) {
            return None;
        }

        let is_secret = match self.sign {
            Sign::None => self.is_secret_after_flag(&value),
            Sign::Equals => self.is_secret_after_equals(&value),
            Sign::Colon => self.is_secret_after_colon(&value),
        };
        is_secret.then_some(value.range)
    }

    fn locate_value<'t>(&self, text: &'t str) -> Value<'t> {
        let rest = &text[self.value_start..];
        let inside_quotes = extent::inside_quotes(rest).or_else(|| extent::inside_list_of_strings(rest));
        let is_quoted = inside_quotes.is_some();
        let range = inside_quotes.unwrap_or_else(|| 0..self.unquoted_value(rest).len());
        Value {
            range: self.value_start + range.start..self.value_start + range.end,
            text: &rest[range.clone()],
            is_quoted,
            from_start: rest,
            after: rest[range.end..].trim_start_matches(['\\', '"', '\'']),
        }
    }

    fn unquoted_value<'t>(&self, rest: &'t str) -> &'t str {
        if self.is_task_argument() {
            extent::task_argument(rest)
        } else if self.is_configuration_line() {
            extent::rest_of_line(rest)
        } else if self.is_query_parameter() {
            extent::query_value(rest)
        } else {
            extent::word(rest)
        }
    }

    /// Whether this is a YAML key with nothing after it. Under `secrets:` the lines below are mostly names.
    fn may_have_value_below(&self, value: &Value) -> bool {
        let is_bare_key =
            self.sign == Sign::Colon && value.text.is_empty() && !value.is_quoted && self.name_starts_line();
        let is_lower_case = !self.name.contains(char::is_uppercase);
        is_bare_key && is_lower_case && (self.name.contains("password") || self.name.contains("token"))
    }

    fn is_secret_after_flag(&self, value: &Value) -> bool {
        let is_next_flag = value.text.starts_with('-');
        value.is_quoted || !(is_next_flag || is_sentence_word(value.text))
    }

    fn is_secret_after_equals(&self, value: &Value) -> bool {
        if value.is_quoted {
            return true;
        }
        // In `token == x` the first equals sign was taken for the separator.
        let is_comparison = value.text.starts_with('=');
        // In `password= state=present` the value is empty, and the next setting was taken for it.
        let is_next_setting = self.separator.starts_with("= ") && extent::starts_with_setting(value.text);
        let is_passed_variable =
            self.line_prefix.contains('(') && value.text.contains('_') && is_secret_name(value.text);
        let is_code = value.text == self.name || is_passed_variable || prose::starts_with_expression(value.from_start);
        !(is_comparison || is_next_setting || is_code)
    }

    /// Distinguishes `db_password: hunter` from prose such as `could not get token: connection refused`. A colon is
    /// common in both, so there must be some other sign of a setting.
    fn is_secret_after_colon(&self, value: &Value) -> bool {
        let word = first_word(value.text);
        let is_one_word = self.separator == ":" && !self.name_is_quoted;
        let is_host_and_port = is_one_word && (has_mask(self.name) || prose::is_port_or_tag(word));
        // Test runners print `PASS: name`.
        let is_test_result = matches!(self.name, "PASS" | "Pass") && !self.name_is_quoted;
        if is_host_and_port || is_test_result || self.is_error_message(value) {
            return false;
        }
        if prose::looks_generated(word) {
            return true;
        }

        let is_in_title = self.kind == TextKind::Title && !self.line_prefix.contains('=');
        if is_in_title {
            return false;
        }
        if value.is_quoted {
            return self.is_quoted_setting(value);
        }
        let is_sentence = word != value.text || prose::continues_sentence(value.after);
        if self.may_be_program() || (self.is_wholly_masked() && is_sentence) {
            return false;
        }
        // In the middle of a line, as in `bash: get_token: command not found`, a sentence is an error's reason.
        self.stands_as_key() || (self.is_identifier() && !is_sentence)
    }

    /// Whether the value is an error's reason, or the name of the thing that the error is about.
    fn is_error_message(&self, value: &Value) -> bool {
        if !value.is_quoted && prose::starts_with_reason(value.from_start) {
            return true;
        }
        // An exception's name may end like a secret's, as in `ExpiredToken: The token has expired`.
        if prose::reports_error(self.name) && value.text.contains(' ') {
            return true;
        }
        let is_about_value = prose::starts_with_complaint(value.after) || self.introduces_name_in_error();
        is_about_value && prose::is_resource_name(value.text)
    }

    /// Judges a value in quotes that does not look generated.
    fn is_quoted_setting(&self, value: &Value) -> bool {
        if prose::starts_with_complaint(value.after) || self.introduces_name_in_error() {
            return false;
        }
        // A name in quotes in the middle of a sentence is being talked about, as in `the value for 'password': 'x' …`.
        let is_mentioned = self.name_is_quoted && !self.stands_as_key();
        !(is_mentioned && prose::continues_sentence(value.after))
    }

    fn introduces_name_in_error(&self) -> bool {
        let is_such_word = |word: &&str| self.name.eq_ignore_ascii_case(word);
        WORDS_THAT_INTRODUCE_A_NAME.iter().any(is_such_word)
            && !self.stands_as_key()
            && prose::reports_error(self.line_prefix)
    }

    /// Whether the value is like `Bearer …` in an `Authorization` header. Another rule masks what follows the scheme,
    /// and the scheme itself stays readable.
    fn is_authorization_scheme(&self, value: &str) -> bool {
        AUTHORIZATION_SCHEME.is_match(first_word(value).as_bytes())
            && self.name.to_ascii_lowercase().ends_with("authorization")
    }

    /// A flag with one dash cannot start a line, since that is a diff's `-`, and `-p********` is a masked value.
    fn name_is_flag(&self) -> bool {
        let has_one_dash = self.name.starts_with('-') && !self.name_starts_line() && !has_mask(self.name);
        self.name.starts_with("--") || has_one_dash
    }

    /// Programs such as `passwd` and `htpasswd` begin each message with their name, and `auth` is often a heading.
    fn may_be_program(&self) -> bool {
        let name = self.name.trim_start_matches('-');
        !self.name_is_quoted && !name.contains('_') && (name.ends_with("passwd") || name == "auth")
    }

    fn is_wholly_masked(&self) -> bool {
        self.name == MASK || self.name == ANSIBLE_MASK
    }

    /// A name such as `db_password` or `X-Api-Key` is no English word. After a slash it is a file that an error is
    /// about, and in quotes a sentence mentions it.
    fn is_identifier(&self) -> bool {
        let has_joined_words = self.name.contains('_') || self.name.starts_with("X-");
        has_joined_words && !self.line_prefix.ends_with('/') && !self.name_is_quoted
    }

    /// Whether the name is where a key of YAML, JSON or a Python dictionary would be, or a header's name for curl.
    fn stands_as_key(&self) -> bool {
        let before = self.line_prefix.trim_end();
        self.name_starts_line()
            || before.ends_with(['{', ','])
            || before.ends_with(" -H")
            || before.ends_with("--header")
    }

    /// Whether this is one of the arguments that `display_args_to_stdout` prints after a task's name, as in
    /// `Add the user name=ops, password=two words, state=present`.
    fn is_task_argument(&self) -> bool {
        let is_first_or_next = !self.line_prefix.contains('=') || self.line_prefix.ends_with(", ");
        self.kind == TextKind::Title && self.separator == "=" && is_first_or_next
    }

    /// Whether the line is like `password = two words` or `password: two words`, where the value may have spaces. In a
    /// shell's `PASSWORD=x command` the separator has none.
    fn is_configuration_line(&self) -> bool {
        let has_padded_sign = self.sign != Sign::None && self.separator.contains([' ', '\t']);
        self.kind == TextKind::Content && self.name_starts_line() && has_padded_sign && !self.name_is_quoted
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
}

impl Sign {
    fn of(separator: &str) -> Self {
        if separator.contains('=') {
            Self::Equals
        } else if separator.contains(':') {
            Self::Colon
        } else {
            Self::None
        }
    }
}

/// The text without the name at its end. Masks count as a part of the name.
fn without_final_name(text: &str) -> &str {
    let is_name_character = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    let mut rest = text.trim_end_matches(is_name_character);
    while let Some(before_mask) = rest.strip_suffix(MASK).or(rest.strip_suffix(ANSIBLE_MASK)) {
        rest = before_mask.trim_end_matches(is_name_character);
    }
    rest
}

fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}
