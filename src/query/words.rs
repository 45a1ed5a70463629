//! Splits text into words. The index and the search both use this, so the two databases find the same things.

use std::ops::Range;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

/// The index keeps this much of a word.
const TERM_BYTES: usize = 48;
/// The distinct words of one result. PostgreSQL indexes a megabyte at most.
const TERMS_BYTES: usize = 512 * 1024;

/// Where each word lies. A word is a run of letters and digits, or one character of a script that has no spaces.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut letters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        loop {
            let (start, first) = letters.next()?;
            // The letter that ends a colour code is not part of the next word.
            if first == '\x1b' && letters.next_if(|&(_, next)| next == '[').is_some() {
                letters.find(|&(_, letter)| !matches!(letter, '0'..='9' | ';'));
            } else if first.is_alphanumeric() {
                let goes_on = |&(_, next): &(usize, char)| next.is_alphanumeric() && !stands_alone(next);
                while !stands_alone(first) && letters.next_if(goes_on).is_some() {}
                return Some(start..letters.peek().map_or(text.len(), |&(end, _)| end));
            }
        }
    })
}

fn stands_alone(letter: char) -> bool {
    matches!(letter, '\u{0e00}'..='\u{0eff}' | '\u{2e80}'..='\u{9fff}')
}

pub fn folded(word: &str) -> impl Iterator<Item = char> {
    word.chars().flat_map(char::to_lowercase)
}

/// What the index keeps of a folded word.
pub fn term(word: &str) -> &str {
    &word[..word.floor_char_boundary(TERM_BYTES)]
}

/// The distinct terms of some texts, each followed by a space.
pub fn terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let (mut terms, mut seen) = (String::new(), HashSet::default());
    for word in texts.into_iter().flat_map(|text| words(text).map(|place| &text[place])) {
        let start = terms.len();
        if start > TERMS_BYTES {
            break;
        }
        if word.is_ascii() {
            terms += term(word);
            terms[start..].make_ascii_lowercase();
        } else {
            terms.extend(folded(word).take(TERM_BYTES));
        }
        terms.truncate(start + term(&terms[start..]).len());
        if seen.insert(xxh3_64(&terms.as_bytes()[start..])) {
            terms.push(' ');
        } else {
            terms.truncate(start);
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_and_colour_part_words() {
        assert_eq!(
            terms(["/etc/NGINX/nginx.conf: \x1b[1;31mweb-01\x1b[0m"]),
            "etc nginx conf web 01 "
        );
        assert_eq!(terms(["Größe", "磁盘full"]), "größe 磁 盘 full ");
        assert_eq!(terms([&*"é".repeat(100)]), "é".repeat(24) + " ");
    }
}
