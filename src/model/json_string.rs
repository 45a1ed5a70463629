//! Finds the end of a string in JSON text, for the readers that do not parse all of it.

/// The length of the string that `json` begins with, including both quotes. One that is not closed takes all of `json`.
pub fn string_length(json: &[u8]) -> usize {
    let mut position = 1;
    while let Some(rest) = json.get(position..)
        && let Some(offset) = memchr::memchr2(b'"', b'\\', rest)
    {
        if rest[offset] == b'"' {
            return position + offset + 1;
        }
        // The byte after a backslash is skipped with it, since it may be a quote.
        position += offset + 2;
    }
    json.len()
}
