//! Finds a pasted phrase in a text that has masks where the phrase has secrets.
//!
//! The callback masks the values that it knows to be secret, wherever they stand. The daemon never learns those, so it
//! cannot take them out of a paste. A mask matches any words, so a match reveals nothing about what it hides.

use std::ops::Range;

use super::phrase::{IndexTerm, Phrase};
use crate::model::fixed_regex::FixedRegex;
use crate::model::masks::ANY_MASK;
use crate::query::words::words;

/// Matches what playlog and Ansible put in the place of a secret.
pub static MASK: FixedRegex = FixedRegex::new(ANY_MASK);

const MAX_WORDS_PER_MASK: usize = 16;
/// The masks in one match may together stand for this many of the pieces between a phrase's spaces.
const MAX_HIDDEN_PIECES: usize = 6;

/// A word or a mask of the text.
struct Token {
    range: Range<usize>,
    is_mask: bool,
}

/// One way in which the start of a phrase matches the text so far.
#[derive(Clone, Copy)]
struct Attempt {
    start: usize,
    /// How many of the phrase's words have been matched, by words or by masks.
    matched_words: usize,
    hidden_pieces: usize,
    visible_words: usize,
}

/// Where the phrase first occurs, if masks may stand for some of its words. They may not hide more than is visible.
pub fn find_across_masks(phrase: &Phrase, text: &str) -> Option<Range<usize>> {
    let terms: Vec<IndexTerm> = phrase.terms().collect();
    let mut attempts = Vec::new();
    for token in tokens(text) {
        attempts.push(Attempt::starting_at(token.range.start));
        if token.is_mask {
            attempts = past_mask(&attempts, &terms);
        } else {
            attempts.retain(|attempt| terms[attempt.matched_words].matches(&text[token.range.clone()]));
            for attempt in &mut attempts {
                attempt.matched_words += 1;
                attempt.visible_words += 1;
            }
        }

        for complete in attempts.extract_if(.., |attempt| attempt.matched_words == terms.len()) {
            if complete.visible_words >= complete.hidden_pieces {
                return Some(complete.start..token.range.end);
            }
        }
    }
    None
}

impl Attempt {
    fn starting_at(start: usize) -> Self {
        Self {
            start,
            matched_words: 0,
            hidden_pieces: 0,
            visible_words: 0,
        }
    }
}

/// Continues each attempt with each number of words that a mask may stand for.
fn past_mask(attempts: &[Attempt], terms: &[IndexTerm]) -> Vec<Attempt> {
    let mut continued = Vec::new();
    for &attempt in attempts {
        let mut longer = attempt;
        for (index, term) in terms[attempt.matched_words..]
            .iter()
            .take(MAX_WORDS_PER_MASK)
            .enumerate()
        {
            longer.matched_words += 1;
            if index == 0 || term.starts_piece {
                longer.hidden_pieces += 1;
            }
            if longer.hidden_pieces > MAX_HIDDEN_PIECES {
                break;
            }
            continued.push(longer);
        }
    }
    // Of the attempts that have come equally far, only the one that hides least is needed.
    continued.sort_by_key(|attempt| (attempt.matched_words, attempt.hidden_pieces));
    continued.dedup_by_key(|attempt| attempt.matched_words);
    continued
}

/// A word that touches a mask is left out, because in a paste it is one word with the secret.
fn tokens(text: &str) -> impl Iterator<Item = Token> {
    let mut masks = MASK.find_iter(text).map(|found| found.range()).peekable();
    let mut words = words(text).peekable();
    std::iter::from_fn(move || {
        let next_word_end = words.peek().map_or(usize::MAX, |word| word.end);
        let Some(mask) = masks.next_if(|mask| mask.start <= next_word_end) else {
            let range = words.next()?;
            return Some(Token { range, is_mask: false });
        };
        while words.next_if(|word| word.start <= mask.end).is_some() {}
        Some(Token {
            range: mask,
            is_mask: true,
        })
    })
}
