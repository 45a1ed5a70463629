//! What recognises an imported text again, without keeping the text.
//!
//! Each line's digest is chained to the one before, so the digest at line N vouches for the first N lines. Two bytes
//! of each are kept as a trail: one text is a prefix of another when its trail is.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A digest of what a run is looked up by.
pub type LookupKey = [u8; 16];

pub fn lookup_key(parts: &[&str]) -> LookupKey {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher
            .update(&(part.len() as u64).to_le_bytes())
            .update(part.as_bytes());
    }
    let mut key = LookupKey::default();
    hasher.finalize_xof().fill(&mut key);
    key
}

/// Pasting changes white space, so a line is the same whatever is around and between its words.
pub fn line_digest(line: &str) -> u64 {
    let line = line.trim();
    if line.is_ascii() && !line.contains("  ") && !line.contains('\t') {
        return xxhash_rust::xxh3::xxh3_64(line.as_bytes());
    }
    xxhash_rust::xxh3::xxh3_64(line.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes())
}

/// A run's origin and position there, if it has an origin, and what it begins with. The first byte says whether it has.
pub fn place_key(place: Option<&str>, opening: &str) -> LookupKey {
    let mut key = lookup_key(&[place.unwrap_or_default(), opening]);
    key[0] = u8::from(place.is_some());
    key
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    /// For a run with timestamps: the first as written, the pid and the first banner.
    pub time_key: Option<LookupKey>,
    pub place_key: LookupKey,
    pub lines: u64,
    pub digest: u64,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub trail: Vec<u8>,
    /// Bytes read beyond the digested lines: half a line, or what follows the recap.
    pub tail: u64,
    pub parser_version: u32,
}

/// Lines up to here leave a mark each. Later only one in [`SPARSE_STEP`] does, to keep a huge run's trail small.
const DENSE_LINES: u64 = 1 << 16;
const SPARSE_STEP: u64 = 256;

impl Fingerprint {
    pub fn add_line(&mut self, line_digest: u64) {
        self.digest = xxhash_rust::xxh3::xxh3_64_with_seed(&line_digest.to_le_bytes(), self.digest);
        self.lines += 1;
        if self.lines <= DENSE_LINES || self.lines.is_multiple_of(SPARSE_STEP) {
            self.trail.extend(&self.digest.to_le_bytes()[..2]);
        }
    }

    /// Undated and from no known place, so that only its text can tell it from another run.
    pub fn is_anonymous(&self) -> bool {
        self.time_key.is_none() && self.place_key[0] == 0
    }

    /// Whether one text is a prefix of the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        if self.lines == other.lines {
            return self.digest == other.digest;
        }
        self.trail.starts_with(&other.trail) || other.trail.starts_with(&self.trail)
    }

    /// Whether this should replace `stored`, given that one text is a prefix of the other.
    pub fn supersedes(&self, stored: &Self) -> bool {
        (self.lines, self.tail, self.parser_version) > (stored.lines, stored.tail, stored.parser_version)
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    STANDARD
        .decode(String::deserialize(deserializer)?)
        .map_err(serde::de::Error::custom)
}
