//! Limits on everything whose size a sender or a file controls, and the functions that enforce them.
//!
//! `docs/events.md` states the limits for users.

use super::json_string::string_length;

pub const MIB: usize = 1024 * 1024;

/// The limit on the body of one `POST …/events`, after decompression.
pub const MAX_BATCH_BYTES: usize = 32 * MIB;
/// The limit on one imported file, after decompression.
pub const MAX_IMPORT_BYTES: u64 = 64 * 1024 * MIB as u64;
/// An imported run is stored in parts of this size, each in one transaction.
pub const MAX_PART_BYTES: usize = 2 * MIB;
/// The limit on one event. Sources cut a result to [`MAX_DETAIL_BYTES`], so only a faulty sender reaches it.
pub const MAX_EVENT_BYTES: usize = 16 * MIB;
/// A source keeps this much of one result's payload, items, retries and diff together.
pub const MAX_DETAIL_BYTES: usize = 8 * MIB;
/// The limit on arrays and objects inside one another. Common JSON readers stop at 128, and replies add a few levels.
pub const MAX_NESTING: usize = 100;
/// Host names, labels and series are indexed, and PostgreSQL indexes about 2,700 bytes at most.
pub const MAX_NAME_BYTES: usize = 512;
/// The limit on every other name or path, such as a task's. A link that filters by one must fit in the 8 KiB that
/// proxies allow for a request's line, even if each byte is percent-encoded.
pub const MAX_TITLE_BYTES: usize = 2048;
pub const MAX_LABELS_PER_RUN: usize = 100;
/// The limit on the message that lists show. The payload keeps the whole text.
pub const MAX_MESSAGE_BYTES: usize = 1000;
/// A run keeps this many differences from its recap. The rest can be worked out from its hosts.
pub const MAX_DIFFERENCES_PER_RUN: usize = 20;
pub const MAX_VALUES_PER_FILTER: usize = 100;
pub const MAX_FILTER_VALUE_BYTES: usize = 4096;
/// A search may be longer than other filter values, because people paste whole errors.
pub const MAX_SEARCH_BYTES: usize = 16 * 1024;

const DIGEST_CHARACTERS: usize = 8;

/// Cuts `text` to at most `limit` bytes. The result ends in an ellipsis if anything was dropped.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(limit - '…'.len_utf8());
    format!("{}…", &text[..end])
}

/// Like [`shorten`], but adds a short digest to a text that was cut, so that two texts which begin alike stay distinct.
/// The digest comes on top of `limit`.
pub fn shorten_distinctly(text: &str, limit: usize) -> String {
    let mut shortened = shorten(text, limit);
    if text.len() > limit {
        let digest = blake3::hash(text.as_bytes()).to_hex();
        shortened.push_str(&digest[..DIGEST_CHARACTERS]);
    }
    shortened
}

/// Like [`shorten_distinctly`], but the digest is within `limit`, so a name that was cut is not cut again.
pub fn cut_name(name: &mut String, limit: usize) {
    if name.len() > limit {
        *name = shorten_distinctly(name, limit - DIGEST_CHARACTERS);
    }
}

/// What was kept of a name, if it ends as one that was cut does.
pub fn beginning_if_cut(name: &str) -> Option<&str> {
    let (beginning, end) = name.rsplit_once('…')?;
    let is_digest = end.len() == DIGEST_CHARACTERS && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_digest.then_some(beginning)
}

/// Whether JSON text nests deeper than `limit`, found without parsing it.
pub fn nests_deeper(json: &[u8], limit: usize) -> bool {
    // Most texts have too few opening brackets to pass the limit, and counting them is quicker than the loop below.
    let mut opening_brackets = memchr::memchr2_iter(b'[', b'{', json);
    if opening_brackets.nth(limit).is_none() {
        return false;
    }

    let mut depth: usize = 0;
    let mut position = 0;
    while let Some(byte) = json.get(position) {
        let mut length = 1;
        match byte {
            b'"' => length = string_length(&json[position..]),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        position += length;
        if depth > limit {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_whole_characters() {
        assert_eq!(shorten("größe", 7), "größe");
        assert_eq!(shorten("größe", 6), "gr…");
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        assert!(!nests_deeper(br#"["\"[[[", [1], [2]]"#, 2));
        assert!(nests_deeper(br#"["\\", [[1]]]"#, 2));
    }
}
