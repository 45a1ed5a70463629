//! Fingerprints, which recognise an imported run when its text is imported again, without keeping that text.
//!
//! Each line's digest is chained to the digest before it, so the digest after line N depends on all of the first N
//! lines. The first two bytes of each chained digest are kept in a list called the trail. If one trail is a prefix of
//! another, then so is its text: the two are the same run, and one copy was cut short.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::id::digest_of_parts;
use super::time::Time;

/// Raise this when the same text would be read better: the next import then rebuilds the stored runs. Where the lines
/// of a fingerprint change, `import/reread` must still be able to find the old ones.
pub const PARSER_VERSION: u32 = 3;

const TRAIL_BYTES_PER_LINE: usize = 2;
/// Every line up to this one adds to the trail.
const DENSE_LINES: u64 = 65_536;
/// After the dense lines only one line in this many adds to the trail, which keeps a huge run's trail small.
const SPARSE_STEP: u64 = 256;

/// A digest under which the store indexes a run, to find the runs that a new text may repeat.
pub type LookupKey = [u8; 16];

pub fn lookup_key(parts: &[&str]) -> LookupKey {
    let digest = digest_of_parts(parts);
    *digest.as_bytes().first_chunk().expect("a digest has 32 bytes")
}

/// The key for where a run was read from, and the text that it opens with.
///
/// The position counts only if the origin is known. The key's first byte is 1 if it is known, else 0.
pub fn place_key(origin: Option<&str>, position: u64, opening: &str) -> LookupKey {
    let place = origin.map(|origin| format!("{origin}:{position}"));
    let mut key = lookup_key(&[place.as_deref().unwrap_or_default(), opening]);
    key[0] = u8::from(place.is_some());
    key
}

/// The key for when a run began, as its text says it, and the text that it opens with.
pub fn time_key(first_timestamp: &str, opening: &str) -> LookupKey {
    lookup_key(&[first_timestamp, opening])
}

/// The key for the name that an import gave its runs, or for its giving none.
pub fn name_key(name: Option<&str>) -> LookupKey {
    lookup_key(name.as_slice())
}

/// The chained digest after one more line.
pub fn chain(digest: u64, line_digest: u64) -> u64 {
    xxh3_64_with_seed(&line_digest.to_le_bytes(), digest)
}

/// A digest of one line that ignores the amount of white space around and between its words, since pasting changes it.
pub fn line_digest(line: &str) -> u64 {
    let line = line.trim();
    let has_only_single_spaces = line.is_ascii() && !line.contains("  ") && !line.contains('\t');
    if has_only_single_spaces {
        return xxh3_64(line.as_bytes());
    }

    let words: Vec<_> = line.split_whitespace().collect();
    xxh3_64(words.join(" ").as_bytes())
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// For a run with timestamps, the key of its first timestamp as written, its process id and its first banner.
    pub time_key: Option<LookupKey>,
    /// The key that [`place_key`] made.
    pub place_key: LookupKey,
    /// How many lines went into `digest`.
    pub lines: u64,
    /// The chained digest after the last of those lines.
    pub digest: u64,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub trail: Vec<u8>,
    /// How much was read beyond those lines: the bytes of half a line, or the number of notices after the recap.
    pub tail: u64,
    pub parser_version: u32,
    /// The time of the run's file, when the run was last stored or moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified_at: Option<Time>,
    /// Like the place key, but with what the file system knows the file by in place of its path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_key: Option<LookupKey>,
    /// The key that [`name_key`] made. Unlike the run's name, this is not changed later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_key: Option<LookupKey>,
    /// In a tombstone that stands for the later part of a run, this is the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<Uuid>,
}

impl Fingerprint {
    pub fn add_line(&mut self, line_digest: u64) {
        self.digest = chain(self.digest, line_digest);
        self.lines += 1;

        if self.lines <= DENSE_LINES || self.lines.is_multiple_of(SPARSE_STEP) {
            self.trail.extend(&self.digest.to_le_bytes()[..TRAIL_BYTES_PER_LINE]);
        }
    }

    /// How many of the first lines can each be checked with [`Self::may_have_digest_at`].
    pub fn checkable_lines(&self) -> u64 {
        self.lines.min(DENSE_LINES)
    }

    /// Whether the chained digest after a line, counted from 0, may be `digest`.
    pub fn may_have_digest_at(&self, line: u64, digest: u64) -> bool {
        if line + 1 == self.lines {
            return digest == self.digest;
        }
        let start = line as usize * TRAIL_BYTES_PER_LINE;
        self.trail.get(start..start + TRAIL_BYTES_PER_LINE) == Some(&digest.to_le_bytes()[..TRAIL_BYTES_PER_LINE])
    }

    /// Whether the run has no timestamps and no known origin, so that only its text distinguishes it from another.
    pub fn is_anonymous(&self) -> bool {
        let has_origin = self.place_key[0] != 0;
        self.time_key.is_none() && !has_origin
    }

    /// Whether the two texts are the same, or one is a prefix of the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        if self.lines == other.lines {
            return self.digest == other.digest;
        }
        self.trail.starts_with(&other.trail) || other.trail.starts_with(&self.trail)
    }

    /// Whether this copy of a run should replace the `stored` one that it agrees with. The longer text wins, and for
    /// texts of the same length the newer parser wins.
    pub fn supersedes(&self, stored: &Self) -> bool {
        if self.lines != stored.lines {
            return self.lines > stored.lines;
        }
        if self.tail != stored.tail {
            return self.tail > stored.tail;
        }
        self.parser_version > stored.parser_version
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    let text = String::deserialize(deserializer)?;
    STANDARD.decode(text).map_err(serde::de::Error::custom)
}
