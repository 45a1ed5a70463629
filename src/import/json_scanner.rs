//! Follows a JSON value across the lines of a log, to find where it ends and to copy it without its layout.

/// The scanner tracks only strings and brackets. It leaves the validation of the JSON to serde.
#[derive(Default)]
pub struct JsonScanner {
    /// The number of arrays and objects that are open.
    depth: usize,
    in_string: bool,
    /// The previous byte was a backslash that escapes the next one.
    is_escaped: bool,
    /// The scanner is skipping the letters of `NaN` or `Infinity`.
    in_python_constant: bool,
}

impl JsonScanner {
    /// Appends the line's JSON to `compact`, and returns whether the value has ended.
    pub fn scan(&mut self, line: &str, compact: &mut Vec<u8>) -> bool {
        self.scan_to_end(line, compact).is_some()
    }

    /// As [`Self::scan`], but returns what follows the value on its last line, or `None` if the value goes on.
    pub fn scan_to_end<'a>(&mut self, line: &'a str, compact: &mut Vec<u8>) -> Option<&'a str> {
        let line = if self.in_string { line } else { line.trim_start() };
        let mut rest = line.as_bytes();
        loop {
            if self.in_string && !self.is_escaped {
                // Most of a payload is the inside of strings, which is copied in bulk.
                let plain_length = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                compact.extend(&rest[..plain_length]);
                rest = &rest[plain_length..];
            }
            let (&byte, after) = rest.split_first()?;
            rest = after;

            if self.in_string {
                self.track_string(byte);
            } else if self.skip_or_replace(byte, compact) {
                continue;
            } else {
                self.track_structure(byte);
            }

            compact.push(byte);
            if self.depth == 0 && !self.in_string {
                return Some(line.get(line.len() - rest.len()..).unwrap_or_default());
            }
        }
    }

    pub fn is_in_string(&self) -> bool {
        self.in_string
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    /// Follows one byte without copying it.
    pub fn track(&mut self, byte: u8) {
        if self.in_string {
            self.track_string(byte);
        } else {
            self.track_structure(byte);
        }
    }

    fn track_string(&mut self, byte: u8) {
        if self.is_escaped {
            self.is_escaped = false;
        } else if byte == b'\\' {
            self.is_escaped = true;
        } else if byte == b'"' {
            self.in_string = false;
        }
    }

    /// Deals with a byte outside strings that must not be copied, and returns false for any other byte. White space is
    /// skipped. Python's `NaN`, `Infinity` and `-Infinity`, which JSON lacks, are replaced with `null`.
    fn skip_or_replace(&mut self, byte: u8, compact: &mut Vec<u8>) -> bool {
        if byte == b' ' || byte == b'\t' {
            return true;
        }
        if self.in_python_constant && byte.is_ascii_alphabetic() {
            return true;
        }
        self.in_python_constant = byte == b'N' || byte == b'I';
        if self.in_python_constant {
            compact.pop_if(|previous| *previous == b'-');
            compact.extend(b"null");
        }
        self.in_python_constant
    }

    fn track_structure(&mut self, byte: u8) {
        match byte {
            b'"' => self.in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

/// Whether a line begins as the lines of indented JSON do: with a key, a string or a bracket.
pub fn starts_like_json(line: &str) -> bool {
    line.trim_start().starts_with(['"', '}', ']', '{'])
}

/// Whether a line begins a list of objects, or a list of such lists.
pub fn starts_list(text: &str) -> bool {
    let Some(after_bracket) = text.strip_prefix('[') else {
        return false;
    };
    let after_bracket = after_bracket.strip_prefix('[').unwrap_or(after_bracket);
    after_bracket.trim().is_empty() || starts_object(after_bracket)
}

pub fn starts_object(text: &str) -> bool {
    let Some(after_brace) = text.trim_start().strip_prefix('{') else {
        return false;
    };
    after_brace.trim().is_empty() || after_brace.trim_start().starts_with('"')
}

/// The length of the first piece of a line that is too long to keep, if that line is minified JSON. The piece ends with
/// a comma that is outside any string, and the next piece begins with a key, a string or an object.
pub fn json_piece_length(line: &[u8], is_first_piece: bool) -> Option<usize> {
    let start = line.trim_ascii_start();
    if is_first_piece && !start.starts_with(b"{\"") && !start.starts_with(b"[{") {
        return None;
    }

    let mut scanner = JsonScanner::default();
    let mut length = None;
    for (index, &byte) in line.iter().enumerate() {
        if scanner.in_string {
            scanner.track_string(byte);
        } else if byte == b',' && matches!(line[index + 1..].trim_ascii_start(), [b'"' | b'{', ..]) {
            length = Some(index + 1);
        } else {
            scanner.track_structure(byte);
        }
    }
    length
}
