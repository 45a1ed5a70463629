//! Chooses the terms for which the index is asked. The rest of a search is checked in the texts that it returns.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::phrase::{IndexTerm, Phrase};
use crate::query::words::cut_to_term;

const MAX_TERMS: usize = 12;
/// The words of a paste are divided into this many groups, of which masks may have spoilt two.
const GROUP_COUNT: usize = 4;

/// A text may match if it has all the terms of one alternative. A search without words has no alternative.
pub struct IndexQuery<'a> {
    pub alternatives: Vec<Vec<IndexTerm<'a>>>,
}

impl<'a> IndexQuery<'a> {
    pub(super) fn of_all(phrases: &'a [Phrase]) -> Self {
        let terms = longest(phrases.iter().flat_map(Phrase::terms).collect(), MAX_TERMS);
        let alternatives = if terms.is_empty() { Vec::new() } else { vec![terms] };
        Self { alternatives }
    }

    /// A paste may hold a secret that only the callback knew, and which is therefore not in the index. Which of its
    /// words that is cannot be told, so a text needs only some of them.
    pub(super) fn allowing_for_masks(phrases: &'a [Phrase]) -> Self {
        let pieces = distinct_pieces(phrases);
        let group_count = GROUP_COUNT.min(pieces.len());
        let mut groups = Vec::new();
        for index in 0..group_count {
            let start = index * pieces.len() / group_count;
            let end = (index + 1) * pieces.len() / group_count;
            groups.push(longest(pieces[start..end].concat(), MAX_TERMS / GROUP_COUNT));
        }
        if group_count < GROUP_COUNT {
            return Self { alternatives: groups };
        }

        let mut alternatives = Vec::new();
        for (index, first) in groups.iter().enumerate() {
            for second in &groups[index + 1..] {
                alternatives.push([first.as_slice(), second].concat());
            }
        }
        Self { alternatives }
    }
}

/// The terms of each piece, in order. A term counts only where it first occurs, so a repeated secret is in one piece.
fn distinct_pieces(phrases: &[Phrase]) -> Vec<Vec<IndexTerm<'_>>> {
    let terms: Vec<IndexTerm> = phrases.iter().flat_map(Phrase::terms).collect();
    let mut seen = HashSet::new();
    let mut pieces = Vec::new();
    for piece in terms.chunk_by(|_, next| !next.starts_piece) {
        let new_terms: Vec<_> = piece.iter().copied().filter(|term| seen.insert(term.text)).collect();
        if !new_terms.is_empty() {
            pieces.push(new_terms);
        }
    }
    pieces
}

/// The longest terms narrow a search most.
fn longest(mut terms: Vec<IndexTerm>, max_count: usize) -> Vec<IndexTerm> {
    terms.sort_by_key(|term| (Reverse(term.text.len()), term.text, term.is_prefix));
    terms.dedup_by_key(|term| (term.text, term.is_prefix));
    terms.truncate(max_count);

    for term in &mut terms {
        term.text = cut_to_term(term.text);
    }
    terms
}
