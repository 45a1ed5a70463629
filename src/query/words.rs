//! Splits text into words. The index and the search both use this, so the two databases find the same things.
//!
//! A term is a word as the index keeps it: in lower case, and cut to [`MAX_TERM_BYTES`].

use std::iter::Peekable;
use std::ops::{Range, RangeInclusive};
use std::str::CharIndices;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

const MAX_TERM_BYTES: usize = 48;
/// The limit on all the terms of one result together. PostgreSQL indexes a megabyte at most.
pub const MAX_INDEXED_BYTES: usize = 512 * 1024;
/// Past the limit, this much of it goes to the last terms, since a program says at the end why it gave up.
const INDEXED_END_BYTES: usize = MAX_INDEXED_BYTES / 4;
/// The index has this term for a text that passed the limit. It is longer than any word's term can be.
pub const PARTLY_INDEXED_TERM: &str = "0thistexthadtoomanydistinctwordsfortheindextoholdthemall";

const ESCAPE: char = '\x1b';
const THAI_AND_LAO: RangeInclusive<char> = '\u{0e00}'..='\u{0eff}';
const CHINESE_AND_JAPANESE: RangeInclusive<char> = '\u{2e80}'..='\u{9fff}';

/// The byte range of each word. A word is a run of letters and digits, or one character of a script without spaces.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    Words {
        characters: text.char_indices().peekable(),
        text_length: text.len(),
    }
}

struct Words<'a> {
    characters: Peekable<CharIndices<'a>>,
    text_length: usize,
}

impl Iterator for Words<'_> {
    type Item = Range<usize>;

    fn next(&mut self) -> Option<Range<usize>> {
        loop {
            let (start, first) = self.characters.next()?;
            if first == ESCAPE {
                self.skip_colour_code();
            } else if first.is_alphanumeric() {
                if !is_written_without_spaces(first) {
                    self.skip_while(|next| next.is_alphanumeric() && !is_written_without_spaces(next));
                }
                return Some(start..self.position());
            }
        }
    }
}

impl Words<'_> {
    /// Skips the rest of a code such as `ESC[1;31m`, whose last letter would otherwise join the next word.
    fn skip_colour_code(&mut self) {
        let has_bracket = self.characters.next_if(|&(_, next)| next == '[').is_some();
        if has_bracket {
            self.skip_while(|next| next.is_ascii_digit() || next == ';');
            self.characters.next();
        }
    }

    fn skip_while(&mut self, is_skipped: impl Fn(char) -> bool) {
        while self.characters.next_if(|&(_, next)| is_skipped(next)).is_some() {}
    }

    /// The offset of the next character.
    fn position(&mut self) -> usize {
        match self.characters.peek() {
            Some(&(offset, _)) => offset,
            None => self.text_length,
        }
    }
}

fn is_written_without_spaces(character: char) -> bool {
    THAI_AND_LAO.contains(&character) || CHINESE_AND_JAPANESE.contains(&character)
}

pub fn lower_case(word: &str) -> impl Iterator<Item = char> {
    word.chars().flat_map(char::to_lowercase)
}

/// The part of a word that the index keeps.
pub fn cut_to_term(word: &str) -> &str {
    &word[..word.floor_char_boundary(MAX_TERM_BYTES)]
}

/// The distinct terms of some texts, each followed by a space. This is what the index is given.
pub fn terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let mut terms = String::new();
    let mut seen_digests = HashSet::default();
    for text in texts {
        for word in words(text) {
            // Building the term in place, and removing it if it is a repeat, saves an allocation for each word.
            let start = terms.len();
            push_term(&mut terms, &text[word]);
            let is_new = seen_digests.insert(xxh3_64(&terms.as_bytes()[start..]));
            if is_new {
                terms.push(' ');
            } else {
                terms.truncate(start);
            }
        }
    }
    if terms.len() > MAX_INDEXED_BYTES {
        return without_middle(&terms);
    }
    terms
}

/// Keeps the first and the last of too many terms, and adds the term which says so.
fn without_middle(terms: &str) -> String {
    let start = &terms[..terms.floor_char_boundary(MAX_INDEXED_BYTES - INDEXED_END_BYTES)];
    let (first_terms, _cut_term) = start.rsplit_once(' ').unwrap_or_default();
    let end = &terms[terms.ceil_char_boundary(terms.len() - INDEXED_END_BYTES)..];
    let (_cut_term, last_terms) = end.split_once(' ').unwrap_or_default();
    format!("{first_terms} {PARTLY_INDEXED_TERM} {last_terms}")
}

/// Appends the term for `word` to `output`.
fn push_term(output: &mut String, word: &str) {
    let start = output.len();
    if word.is_ascii() {
        output.push_str(cut_to_term(word));
        output[start..].make_ascii_lowercase();
        return;
    }

    // Lower case can change a character's length, so the word is cut afterwards. No more characters than bytes can fit.
    output.extend(lower_case(word).take(MAX_TERM_BYTES));
    let length = cut_to_term(&output[start..]).len();
    output.truncate(start + length);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_and_colour_codes_separate_words() {
        assert_eq!(
            terms(["/etc/NGINX/nginx.conf: \x1b[1;31mweb-01\x1b[0m"]),
            "etc nginx conf web 01 "
        );
        assert_eq!(terms(["Größe", "磁盘full"]), "größe 磁 盘 full ");
        assert_eq!(terms(["é".repeat(100).as_str()]), "é".repeat(24) + " ");
    }
}
