//! One phrase of a search: words that must follow one another in a text.

use std::ops::Range;

use crate::query::words::{lower_case, words};

#[derive(Clone, Debug)]
pub struct Phrase {
    text: String,
    /// There is at least one word.
    words: Vec<Word>,
    last_word_is_prefix: bool,
}

#[derive(Clone, Debug)]
struct Word {
    lower_case: String,
    starts_piece: bool,
}

/// A word that is searched for, in lower case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexTerm<'a> {
    pub text: &'a str,
    /// Whether a longer word that begins with `text` matches too.
    pub is_prefix: bool,
    /// A piece is what stands between spaces. In `ssh web-01`, `ssh` and `web` each start one.
    pub starts_piece: bool,
}

impl Phrase {
    /// Returns `None` if the text has no words.
    pub fn parse(typed: &str) -> Option<Self> {
        let word_ranges: Vec<_> = words(typed).collect();
        let last_word = word_ranges.last()?;

        // An ellipsis counts as a star, since a message that was copied from a list may end in the middle of a word.
        let suffix = typed[last_word.end..].trim_start_matches(['"', '”']);
        let last_word_is_prefix = suffix.starts_with(['*', '…']);

        let mut words = Vec::new();
        let mut previous_end = 0;
        for range in word_ranges {
            let follows_space = typed[previous_end..range.start].contains(char::is_whitespace);
            previous_end = range.end;
            words.push(Word {
                lower_case: lower_case(&typed[range]).collect(),
                starts_piece: words.is_empty() || follows_space,
            });
        }
        Some(Self {
            text: without_enclosing_quotes(typed.trim()),
            words,
            last_word_is_prefix,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn terms(&self) -> impl Iterator<Item = IndexTerm<'_>> {
        let last_index = self.words.len() - 1;
        self.words.iter().enumerate().map(move |(index, word)| IndexTerm {
            text: &word.lower_case,
            is_prefix: self.last_word_is_prefix && index == last_index,
            starts_piece: word.starts_piece,
        })
    }

    /// The range of `text` that the phrase covers, if it occurs there starting at `first_word`.
    pub fn match_at(&self, text: &str, first_word: Range<usize>) -> Option<Range<usize>> {
        let mut terms = self.terms();
        if !terms.next()?.matches(&text[first_word.clone()]) {
            return None;
        }

        let rest = &text[first_word.end..];
        let mut words_of_rest = words(rest);
        let mut matched_bytes_of_rest = 0;
        for term in terms {
            let word = words_of_rest.next()?;
            matched_bytes_of_rest = word.end;
            if !term.matches(&rest[word]) {
                return None;
            }
        }
        Some(first_word.start..first_word.end + matched_bytes_of_rest)
    }
}

/// Turns `"not found"` into `not found`, and `"disk fu"*` into `disk fu*`.
fn without_enclosing_quotes(typed: &str) -> String {
    let (quoted, star) = match typed.strip_suffix('*') {
        Some(quoted) => (quoted, "*"),
        None => (typed, ""),
    };
    let inside = quoted
        .strip_prefix(['"', '“'])
        .and_then(|rest| rest.strip_suffix(['"', '”']));
    match inside {
        Some(inside) => format!("{inside}{star}"),
        None => typed.to_owned(),
    }
}

impl IndexTerm<'_> {
    /// Compares this with a word of a text, whatever that word's case.
    pub(super) fn matches(self, word: &str) -> bool {
        let mut letters = lower_case(word);
        for wanted in self.text.chars() {
            if letters.next() != Some(wanted) {
                return false;
            }
        }
        self.is_prefix || letters.next().is_none()
    }
}
