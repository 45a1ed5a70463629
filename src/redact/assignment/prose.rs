//! Recognises the wording of errors and of program code, in which a secret's name is followed by something else.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::redact::syntax::compile;

/// A word with a digit or with jumbled capitals looks like a generated secret if it is at least this long.
const MIN_GENERATED_SECRET_BYTES: usize = 8;

/// Matches the start of an error's reason, as in `vault_token: permission denied` or `Password: su: …`.
static REASON: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) ^ (?: [a-z][a-z_-]*:\s
            | (?: error | fatal | warning | sorry | permission | access | authentication | connection | cannot | can't
                | could | failed | unable | invalid | missing | expected | must | is | not | no\ such | does\ not
                | timed | this\ field | value\ (?:is|must) | an?\ \w+\ (?:is|was) ) [,!]?\ +\S
            | (?: expired | invalid | missing | denied | incorrect | unauthorized | forbidden ) [.!]? (?:\n|$) )",
    )
});

/// Matches what an error says about a thing that it has just named, as in `"db-creds" not found`.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?i) ^\ + (?: (?:is\ |was\ )? (?:undefined|not|missing) | does\ not | already | has\ no | at\ line ) \b")
});

/// Matches a word which shows that a sentence reports an error.
static ERROR_WORD: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) error | fail | cannot | can't | could\ not | unable | invalid | unexpected | unknown | expired | missing | no\ such",
    )
});

/// Matches a variable's or a resource's name, such as `become_pass_2` or `app-tls-2024`.
static RESOURCE_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^ [a-z]{2,}\d? (?: [_./-] (?:[a-z]+\d{0,2}|\d{1,4}) )+ $"));

/// Matches capitalised words that are joined together, such as `ExpiredSignatureError`.
static JOINED_WORDS: LazyLock<Regex> = LazyLock::new(|| compile(r"^ [A-Za-z][a-z]{2,} (?:[A-Z][a-z]{2,})* [.,]? $"));

/// Matches an expression in a traceback or a script, such as `fetch_token(url)`, `env['TOKEN']` or `self.key`.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^ (?: [a-z_][a-z_.]{2,} (?: \( (?:[a-z_"'][^\n]*)? \) | \[["'] ) | (?:self|args|settings)\.[A-Za-z_] )"#)
});

/// Matches the port or the tag in `user-auth:8080/health` and `team/auth:1.24.3-alpine`.
static PORT_OR_TAG: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?: v?\d{1,5} (?:[./:]|$) | latest $ )"));

pub fn starts_with_reason(text: &str) -> bool {
    REASON.is_match(text.as_bytes())
}

pub fn starts_with_complaint(text: &str) -> bool {
    COMPLAINT.is_match(text.as_bytes())
}

pub fn starts_with_expression(text: &str) -> bool {
    EXPRESSION.is_match(text.as_bytes())
}

/// Whether the text begins with a space and a word, and so goes on as a sentence.
pub fn continues_sentence(text: &str) -> bool {
    text.starts_with(' ') && text.trim_start_matches(' ').starts_with(char::is_alphabetic)
}

pub fn reports_error(text: &str) -> bool {
    ERROR_WORD.is_match(text.as_bytes())
}

pub fn is_port_or_tag(word: &str) -> bool {
    PORT_OR_TAG.is_match(word.as_bytes())
}

pub fn is_resource_name(word: &str) -> bool {
    RESOURCE_NAME.is_match(word.as_bytes())
}

/// Whether a word is like `a1b2c3d4e5` or `qXbTrwZkLp`, rather than an ordinary word or a path.
pub fn looks_generated(word: &str) -> bool {
    let has_digit = word.contains(|character: char| character.is_ascii_digit());
    let has_inner_capital = word.chars().skip(1).any(char::is_uppercase);
    let has_jumbled_case =
        has_inner_capital && word.contains(char::is_lowercase) && !JOINED_WORDS.is_match(word.as_bytes());
    word.len() >= MIN_GENERATED_SECRET_BYTES && (has_digit || has_jumbled_case) && !word.starts_with('/')
}
