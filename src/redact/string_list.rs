//! Masks a JSON list of strings, in which a secret may be recognisable only from its neighbours.
//!
//! Such a list may be the lines of a text, like `stdout_lines`, or the words of a command, like `cmd`. Either way it is
//! joined with one byte between the strings, so a range means the same in both readings.

use std::ops::Range;

use super::{Redactor, TextKind, text};

/// Returns as many strings as it was given, or `None` if there is nothing to mask. `key` is the list's own key.
pub fn mask(redactor: &Redactor, key: &str, strings: &[String]) -> Option<Vec<String>> {
    let mut secrets = redactor.find_secrets(&strings.join("\n"), TextKind::Content);
    if !key.ends_with("_lines") {
        secrets.extend(redactor.find_secrets(&as_command(strings), TextKind::Content));
    }
    if secrets.is_empty() {
        return None;
    }

    let masked = mask_each(strings, &text::merged(secrets));
    if masked == strings { None } else { Some(masked) }
}

/// Joins the words with spaces. A word that a shell would need quotes for is overwritten, so that the rules see it as
/// one. The secrets inside it have been found by reading it as a line.
fn as_command(words: &[String]) -> String {
    let mut command = String::new();
    let mut follows_env_option = false;
    for word in words {
        let kept = start_to_keep(word, follows_env_option);
        follows_env_option = word == "-e" || word == "--env";
        command.push_str(kept);
        command.extend(std::iter::repeat_n('x', word.len() - kept.len()));
        command.push(' ');
    }
    command
}

/// The start of a word is kept if it says what the rest is, as in `--password=two words`, `ops:two words` and
/// `-e PASSWORD=two words`.
fn start_to_keep(word: &str, follows_env_option: bool) -> &str {
    let needs_quotes = |character: char| character.is_ascii_whitespace() || matches!(character, '"' | '\'' | ';');
    let Some((start, _)) = word.split_once(needs_quotes) else {
        return word;
    };
    let is_user_and_password = start.contains(':') && !start.ends_with(':') && !start.contains('=');
    let is_variable = follows_env_option && start.contains('=');
    let is_template = start.starts_with("{{");
    if start.starts_with('-') || is_user_and_password || is_variable || is_template {
        start
    } else {
        ""
    }
}

/// Masks in each string its part of `secrets`, which are ranges of the joined strings.
fn mask_each(strings: &[String], mut secrets: &[Range<usize>]) -> Vec<String> {
    let mut masked = Vec::with_capacity(strings.len());
    let mut start = 0;
    for string in strings {
        let end = start + string.len();
        let passed_count = secrets.partition_point(|secret| secret.end <= start);
        secrets = &secrets[passed_count..];

        let overlapping = secrets.iter().take_while(|secret| secret.start < end);
        let own_secrets: Vec<_> = overlapping
            .map(|secret| secret.start.max(start) - start..secret.end.min(end) - start)
            .collect();
        masked.push(text::replace_with_masks(string, &own_secrets).into_owned());
        start = end + 1;
    }
    masked
}
