//! What a user searches for. Any text is a search: there is no syntax to get wrong.
//!
//! Every piece between spaces must be found. A piece with punctuation inside, or several in quotes, is a phrase: its
//! words must follow one another. A `*` after a word makes it a prefix.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::words::{folded, term, words};

/// Of a longer pasted text, only this many pieces count.
const PHRASES: usize = 64;
/// The index is asked for this many terms, the longest. The rest are checked in the texts that it gives.
const INDEX_TERMS: usize = 12;
const SNIPPET_BYTES: usize = 200;
/// How much of a snippet may come before the match.
const LEAD_BYTES: usize = 60;

#[derive(Clone, Debug)]
pub struct Search {
    phrases: Vec<Phrase>,
}

#[derive(Clone, Debug)]
struct Phrase {
    words: Vec<String>,
    ends_in_prefix: bool,
}

/// A text of a result, and the name of the field that holds it.
pub type Field = (&'static str, String);

impl Search {
    pub fn new(typed: &str) -> Self {
        static PIECE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"["“][^"“”]*["”]\*?|\S+"#).expect("the pattern is fixed"));
        let pasted = without_ansible_frame(typed);
        let pieces: Vec<_> = match &pasted {
            Some(text) => text.split_whitespace().collect(),
            None => PIECE.find_iter(typed).map(|piece| piece.as_str()).collect(),
        };
        Self {
            phrases: pieces.into_iter().filter_map(Phrase::new).take(PHRASES).collect(),
        }
    }

    /// Terms that any matching text has, each with whether it is a prefix. None if there is no word to look for.
    pub fn index_terms(&self) -> Vec<(&str, bool)> {
        let mut terms: Vec<_> = self.phrases.iter().flat_map(Phrase::parts).collect();
        terms.sort_by_key(|&(word, is_prefix)| (std::cmp::Reverse(word.len()), word, is_prefix));
        terms.dedup();
        terms
            .into_iter()
            .take(INDEX_TERMS)
            .map(|(word, is_prefix)| (term(word), is_prefix))
            .collect()
    }

    /// If the fields hold every phrase between them: the field that holds most, cut down to the place.
    pub fn snippet(&self, fields: &[Field]) -> Option<Field> {
        let mut is_found = vec![false; self.phrases.len()];
        let mut best: Option<(usize, &Field, Range<usize>)> = None;
        for field in fields {
            let places = self.first_places(&field.1);
            is_found
                .iter_mut()
                .zip(&places)
                .for_each(|(is_found, place)| *is_found |= place.is_some());
            let count = places.iter().flatten().count();
            if count > best.as_ref().map_or(0, |(most, ..)| *most) {
                best = places
                    .into_iter()
                    .flatten()
                    .rev()
                    .max_by_key(Range::len)
                    .map(|place| (count, field, place));
            }
        }
        let (_, (name, text), place) = best.filter(|_| !is_found.contains(&false))?;
        Some((name, around(text, place)))
    }

    fn first_places(&self, text: &str) -> Vec<Option<Range<usize>>> {
        let mut places = vec![None; self.phrases.len()];
        for word in words(text) {
            for (phrase, place) in self
                .phrases
                .iter()
                .zip(&mut places)
                .filter(|(_, place)| place.is_none())
            {
                *place = phrase.at(text, word.clone());
            }
        }
        places
    }

    /// `text` in pieces, each with whether it was searched for.
    pub fn marked<'a>(&self, text: &'a str) -> Vec<(&'a str, bool)> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for word in words(text) {
            let longest = self
                .phrases
                .iter()
                .filter_map(|phrase| phrase.at(text, word.clone()))
                .max_by_key(Range::len);
            if let Some(place) = longest.filter(|place| place.start >= done) {
                pieces.extend([(&text[done..place.start], false), (&text[place.clone()], true)]);
                done = place.end;
            }
        }
        pieces.push((&text[done..], false));
        pieces
    }
}

impl Phrase {
    fn new(piece: &str) -> Option<Self> {
        let places: Vec<_> = words(piece).collect();
        let ends_in_prefix = piece[places.last()?.end..]
            .trim_start_matches(['"', '”'])
            .starts_with(['*', '…']);
        Some(Self {
            words: places
                .into_iter()
                .map(|place| folded(&piece[place]).collect())
                .collect(),
            ends_in_prefix,
        })
    }

    fn parts(&self) -> impl Iterator<Item = (&str, bool)> {
        (1..)
            .zip(&self.words)
            .map(|(count, word)| (&**word, self.ends_in_prefix && count == self.words.len()))
    }

    /// Where the phrase lies, if it begins with this word of the text.
    fn at(&self, text: &str, first: Range<usize>) -> Option<Range<usize>> {
        let later = words(&text[first.end..]).map(|place| first.end + place.start..first.end + place.end);
        let (mut places, mut end) = (std::iter::once(first.clone()).chain(later), first.end);
        for (wanted, is_prefix) in self.parts() {
            let place = places.next()?;
            end = place.end;
            let mut letters = folded(&text[place]);
            if !wanted.chars().all(|letter| letters.next() == Some(letter)) || !is_prefix && letters.next().is_some() {
                return None;
            }
        }
        Some(first.start..end)
    }
}

/// The message in a line copied from Ansible's output. What Ansible prints around a message is not in the history.
fn without_ansible_frame(typed: &str) -> Option<String> {
    static FRAMES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r#""(?:msg|stderr|module_stderr|reason)": "((?:[^"\\]|\\.)+)"#,
            r#""stdout": "((?:[^"\\]|\\.)+)"#,
            r"(?:TASK|RUNNING HANDLER) \[(.*)\] \*",
            r"(?:\[ERROR\]:|ERROR!) (?:Task failed: )?(?:(?:Module|Action) failed: )?(.*)",
            r"(?s)(?:FAILED|UNREACHABLE)! =>.*?\bmsg: (?:[|>]-?\s+)?([^\n]*)",
        ]
        .map(|pattern| Regex::new(pattern).expect("the patterns are fixed"))
    });
    let (in_json, others) = FRAMES.split_at(2);
    let decoded = |found: regex::Captures| serde_json::from_str::<String>(&format!("\"{}\"", &found[1])).ok();
    let message = in_json.iter().find_map(|key| {
        key.captures_iter(typed)
            .filter_map(decoded)
            .reduce(|all, next| format!("{all} {next}"))
    });
    message.or_else(|| {
        others
            .iter()
            .find_map(|frame| Some(frame.captures(typed)?[1].to_owned()))
    })
}

/// One line of text about `place`, starting where its own line does if that is near.
fn around(text: &str, place: Range<usize>) -> String {
    let earliest = text.ceil_char_boundary(place.start.saturating_sub(LEAD_BYTES));
    let lead = &text[earliest..place.start];
    let start = earliest
        + lead
            .rfind('\n')
            .or(lead.find(' ').filter(|_| earliest > 0))
            .map_or(0, |gap| gap + 1);
    let end = text.floor_char_boundary(start + SNIPPET_BYTES);
    let gap = |is_cut| if is_cut { "…" } else { "" };
    let line = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{line}{}", gap(start > 0), gap(end < text.trim_end().len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::query::words::terms;

    fn finds(typed: &str, text: &str) -> bool {
        Search::new(typed).snippet(&[("message", text.into())]).is_some()
    }

    #[test]
    fn words_phrases_and_prefixes_are_found() {
        let text = "Source /etc/ssl/CA.pem not found on web-01";
        for typed in [
            "found source",
            "\"not found\"",
            "“NOT found”",
            "ssl/ca.pem",
            "sour*",
            "web-0*",
            "\"not",
            "(web-01)",
        ] {
            assert!(finds(typed, text), "{typed}");
        }
        for typed in [
            "sour",
            "\"found not\"",
            "ca/ssl",
            "web-0",
            "source missing",
            "***",
            "NOT OR",
        ] {
            assert!(!finds(typed, text), "{typed}");
        }
    }

    #[test]
    fn a_line_pasted_from_ansible_finds_its_message() {
        let text = "cannot open \"a b\"\nretry later";
        for typed in [
            r#"fatal: [db1]: FAILED! => {"changed": false, "msg": "cannot open \"a b\"\nretry later"}"#,
            r#""msg": "cannot open \"a"#,
            "[ERROR]: Task failed: Module failed: cannot open \"a b\"",
            "fatal: [db1]: FAILED! => changed=false\n  msg: |-\n    cannot open\n  rc: 2",
            r#"fatal: [db1]: FAILED! => {"cmd": "x", "msg": "", "stderr": "", "stdout": "retry later"}"#,
            "TASK [retry later] *********",
        ] {
            assert!(finds(typed, text), "{typed}");
        }
    }

    #[test]
    fn a_snippet_shows_the_line_of_the_match() {
        let text = format!("{}\nE: disk  full\n{}", "x ".repeat(200), "y ".repeat(200));
        let (search, task) = (Search::new("copy \"disk full\" e"), ("task", "Copy".to_owned()));
        let (field, snippet) = search.snippet(&[("stderr", text), task]).unwrap();
        assert!(
            field == "stderr" && snippet.starts_with("…E: disk full y") && snippet.ends_with('…'),
            "{snippet}"
        );
        assert_eq!(
            search.marked("a disk-full b"),
            [("a ", false), ("disk-full", true), (" b", false)]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_index_has_every_term_of_a_text_that_finds_itself(text in "[aZİß磁é1 *\"/\n-]{0,30}a[aé]{0,60}") {
            let (search, indexed) = (Search::new(&text), terms([&*text]));
            prop_assert!(finds(&text, &text));
            for (wanted, is_prefix) in search.index_terms() {
                prop_assert!(indexed.split(' ').any(|term| term == wanted || is_prefix && term.starts_with(wanted)));
            }
        }
    }
}
