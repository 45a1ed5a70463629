//! Remembers the prefixes that Ansible's output has been seen behind in one log, and the stream that each leads to.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::streams::Streams;
use crate::import::text::prefix::Prefix;
use crate::model::fixed_regex::FixedRegex;

/// At this many prefixes, those that only lead to another's stream or to an ended one are forgotten.
const MAX_PREFIXES: usize = 2048;

/// Matches the key of a provisioner of Terraform's, which repeats a failed one's output behind `│`.
static PROVISIONER_KEY: FixedRegex = FixedRegex::new(r"\( (?:local-exec|remote-exec|ansible) \) : $");
/// Matches the step's number in the key of BuildKit's `#8 12.34`. It repeats a failed step's last lines without it.
static BUILDKIT_STEP: FixedRegex = FixedRegex::new(r"# [0-9]+ (?<seconds><number> )$");

struct KnownPrefix {
    /// The narrowest gap that has parted the prefix from a text, unless the text follows it at once.
    gap_width: Option<usize>,
    /// The key of the stream that gets the lines. It differs from the prefix's own key if the two have been joined.
    stream_key: String,
}

#[derive(Default)]
pub struct Prefixes {
    by_key: BTreeMap<String, KnownPrefix>,
    has_provisioner: bool,
    /// The key behind which BuildKit would repeat the output of its latest step.
    repeated_step_key: Option<String>,
}

impl Prefixes {
    pub fn learn(&mut self, prefix: &Prefix, streams: &Streams) {
        self.has_provisioner |= PROVISIONER_KEY.is_match(&prefix.key);
        if BUILDKIT_STEP.is_match(&prefix.key) {
            self.repeated_step_key = Some(BUILDKIT_STEP.replace(&prefix.key, "$seconds").into_owned());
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
        let is_terraforms_box = self.has_provisioner && prefix.text().ends_with('│');
        is_terraforms_box || self.repeated_step_key.as_ref() == Some(&prefix.key)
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

    /// Returns the text that the program itself wrote in the line, and notes the gap before it if that is narrower.
    pub fn text_after<'a>(&mut self, prefix: &Prefix<'a>) -> &'a str {
        let known = self.by_key.get_mut(&prefix.key);
        let Some(gap_width) = known.and_then(|known| known.gap_width.as_mut()) else {
            return prefix.after();
        };
        if !prefix.rest().is_empty() {
            *gap_width = prefix.gap_width().min(*gap_width);
        }
        prefix.after_gap(*gap_width)
    }
}
