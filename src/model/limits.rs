//! The size of everything that a sender or a file controls. `docs/events.md` states them for users.

pub const MIB: usize = 1024 * 1024;

/// One `POST …/events`, after decompression.
pub const BATCH_BYTES: usize = 32 * MIB;
/// One imported file, after decompression.
pub const IMPORT_BYTES: u64 = 64 << 30;
/// The events of an imported run that are stored in one transaction.
pub const PART_BYTES: usize = 2 * MIB;
/// One event. Sources cut a result to [`DETAIL_BYTES`], so only a faulty sender gets here.
pub const EVENT_BYTES: usize = 16 * MIB;
/// The payload, items, retries and diff that a source keeps for one result.
pub const DETAIL_BYTES: usize = 8 * MIB;
/// Arrays and objects inside one another. Common JSON readers stop at 128, and replies add a few levels.
pub const NESTING: usize = 100;
/// Host names, labels and series are indexed, and PostgreSQL indexes about 2,700 bytes at most.
pub const NAME_BYTES: usize = 512;
pub const LABELS_PER_RUN: usize = 100;
/// The message that lists show. The payload keeps the whole text.
pub const MESSAGE_BYTES: usize = 1000;
/// Recap differences kept with a run. Its hosts show them all.
pub const DIFFERENCES_PER_RUN: usize = 20;
pub const VALUES_PER_FILTER: usize = 100;
pub const FILTER_VALUE_BYTES: usize = 4096;
/// People paste whole errors.
pub const SEARCH_BYTES: usize = 16 * 1024;

/// `text` within `limit` bytes, ending in an ellipsis if anything was dropped.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}

/// As [`shorten`], with eight more characters that keep apart two texts which begin alike.
pub fn shorten_distinctly(text: &str, limit: usize) -> String {
    let digest = if text.len() > limit {
        blake3::hash(text.as_bytes()).to_hex()[..8].to_owned()
    } else {
        String::new()
    };
    shorten(text, limit) + &digest
}

/// Whether JSON text nests deeper than `limit`, found without parsing it.
pub fn nests_deeper(json: &[u8], limit: usize) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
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
