//! Remembers the prefixes that Ansible's output has been seen behind in one log, and the stream that each leads to.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::streams::Streams;
use crate::import::pattern::Pattern;
use crate::import::text::prefix::Prefix;

/// At this many prefixes, those that only lead to another's stream or to an ended one are forgotten.
const MAX_PREFIXES: usize = 2048;

/// Some programs print a failed step's output a second time behind another prefix.
struct Repetition {
    /// Matches the key of the prefix that the output first had.
    original: Pattern,
    /// The key of the second prefix ends in this.
    ending: &'static str,
}

static REPETITIONS: [Repetition; 2] = [
    // Terraform repeats a provisioner's output in a box.
    Repetition {
        original: Pattern::new(r"\( (?:local-exec|remote-exec|ansible) \) : $"),
        ending: "│ ",
    },
    // BuildKit repeats the last lines of a step without the step's number.
    Repetition {
        original: Pattern::new(r"# [0-9]+ <number> $"),
        ending: "<number> ",
    },
];

struct KnownPrefix {
    /// The narrowest gap that has parted the prefix from a text, unless the text follows it at once.
    gap_width: Option<usize>,
    /// The key of the stream that gets the lines. It differs from the prefix's own key if the two have been joined.
    stream_key: String,
}

#[derive(Default)]
pub struct Prefixes {
    by_key: BTreeMap<String, KnownPrefix>,
    /// The endings of the keys whose lines only repeat output that has been read.
    repeating_endings: Vec<&'static str>,
}

impl Prefixes {
    pub fn learn(&mut self, prefix: &Prefix, streams: &Streams) {
        for repetition in &REPETITIONS {
            if repetition.original.is_match(&prefix.key) && !self.repeating_endings.contains(&repetition.ending) {
                self.repeating_endings.push(repetition.ending);
            }
        }
        self.join(prefix, prefix.key.clone(), streams);
    }

    /// Sends the lines behind `prefix` to the stream `stream_key` from now on.
    pub fn join(&mut self, prefix: &Prefix, stream_key: String, streams: &Streams) {
        if self.by_key.len() >= MAX_PREFIXES {
            self.by_key
                .retain(|key, known| *key == known.stream_key && streams.get(key).is_some());
        }
        let has_gap = !prefix.key.is_empty() && prefix.has_gap();
        let known = KnownPrefix {
            gap_width: has_gap.then(|| prefix.gap_width()),
            stream_key,
        };
        self.by_key.insert(prefix.key.clone(), known);
    }

    /// Whether the lines behind a prefix that is not known yet only repeat output that has been read.
    pub fn is_repetition(&self, prefix: &Prefix) -> bool {
        let is_original = REPETITIONS
            .iter()
            .any(|repetition| repetition.original.is_match(&prefix.key));
        !is_original && self.repeating_endings.iter().any(|ending| prefix.key.ends_with(ending))
    }

    /// The next known prefix of the line that is longer than `prefix`.
    pub fn next_known<'a>(&self, prefix: &Prefix<'a>) -> Option<Prefix<'a>> {
        if !self.has_longer_key(&prefix.key) {
            return None;
        }
        let mut longer = prefix.clone();
        while longer.grow() {
            let known = self.by_key.get(&longer.key);
            if known.is_some_and(|known| longer.has_gap() || known.gap_width.is_none()) {
                return Some(longer);
            }
            if !self.has_longer_key(&longer.key) {
                break;
            }
        }
        None
    }

    fn has_longer_key(&self, key: &str) -> bool {
        let mut later = self.by_key.range::<str, _>((Bound::Excluded(key), Bound::Unbounded));
        later.next().is_some_and(|(next_key, _)| next_key.starts_with(key))
    }

    pub fn stream_key<'a>(&'a self, prefix: &'a Prefix) -> &'a str {
        match self.by_key.get(&prefix.key) {
            Some(known) => &known.stream_key,
            None => &prefix.key,
        }
    }

    /// Returns the text that the program itself wrote in the line.
    pub fn remove<'a>(&mut self, prefix: &Prefix<'a>) -> &'a str {
        let known = self.by_key.get_mut(&prefix.key);
        let Some(gap_width) = known.and_then(|known| known.gap_width.as_mut()) else {
            return prefix.after();
        };
        if !prefix.after().trim_start().is_empty() {
            *gap_width = prefix.gap_width().min(*gap_width);
        }
        prefix.after_gap(*gap_width)
    }
}
