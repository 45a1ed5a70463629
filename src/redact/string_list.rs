//! Masks a JSON list of strings, in which a secret may be recognisable only from its neighbours.
//!
//! Such a list may be the lines of a text, like `stdout_lines`, or the words of a command, like `cmd`. It is read both
//! ways.

use std::borrow::Cow;

use super::Redactor;
use crate::model::limits::shorten;

/// The command so far is searched again for each option, so these two limits bound the cost of a long list.
const MAX_COMMAND_WORDS: usize = 100;
const MAX_WORD_BYTES: usize = 200;

/// This replaces white space inside a word, so that the rules still see one word.
const SPACE_PLACEHOLDER: &str = "\u{fffd}";

/// Returns as many strings as it was given.
pub fn mask(redactor: &Redactor, strings: &[String]) -> Vec<String> {
    let mut masked = mask_as_lines(redactor, strings);
    mask_as_command(redactor, &mut masked);
    masked
}

/// Masks the strings as one text. Masking keeps line breaks, so each string can take back as many lines as it gave.
fn mask_as_lines(redactor: &Redactor, strings: &[String]) -> Vec<String> {
    let text = strings.join("\n");
    let masked_text = redactor.mask_text(&text);
    let mut masked_lines = masked_text.split('\n');

    let mut masked = Vec::with_capacity(strings.len());
    for string in strings {
        let line_count = string.split('\n').count();
        let own_lines: Vec<_> = masked_lines.by_ref().take(line_count).collect();
        masked.push(own_lines.join("\n"));
    }
    masked
}

/// Builds a command line word by word, and masks it after each word that may be the value of an option.
fn mask_as_command(redactor: &Redactor, words: &mut [String]) {
    let mut command = String::new();
    let mut follows_option = false;
    for word in words.iter_mut().take(MAX_COMMAND_WORDS) {
        let word_start = command.len();
        let without_spaces = shorten(word, MAX_WORD_BYTES).replace(char::is_whitespace, SPACE_PLACEHOLDER);
        command.push_str(&without_spaces);

        // MySQL's password is joined to its option, as in `-psecret`.
        let may_be_option_value = follows_option || word.starts_with("-p");
        // If an earlier word changed too, this word can no longer be located in the result, so it is left as it is.
        if may_be_option_value
            && let Cow::Owned(masked_command) = redactor.mask_text(&command)
            && let Some(masked_word) = masked_command.strip_prefix(&command[..word_start])
        {
            *word = masked_word.replace(SPACE_PLACEHOLDER, " ");
            command = masked_command;
        }

        follows_option = command[word_start..].starts_with('-');
        command.push(' ');
    }
}
