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
        let line = if self.in_string { line } else { line.trim_start() };
        let mut rest = line.as_bytes();
        loop {
            if self.in_string && !self.is_escaped {
                // Most of a payload is the inside of strings, which is copied in bulk.
                let plain_length = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                compact.extend(&rest[..plain_length]);
                rest = &rest[plain_length..];
            }
            let Some((&byte, after)) = rest.split_first() else {
                return false;
            };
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
                return true;
            }
        }
    }

    pub fn is_in_string(&self) -> bool {
        self.in_string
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
