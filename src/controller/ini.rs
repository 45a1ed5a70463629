//! An editor for INI text in the dialect of Python's `configparser`, which Ansible uses.
//!
//! The text is never rebuilt from parsed values. Parsing only finds byte ranges, and an edit replaces one range or
//! inserts lines, so the user's comments, order, spacing and line endings all stay as they were.

use std::collections::HashSet;
use std::ops::Range;

/// Every section inherits the settings of this one.
const DEFAULT_SECTION: &str = "DEFAULT";

/// A mistake for which `configparser` refuses the whole text. Lines are counted from 1.
#[derive(Debug, thiserror::Error)]
pub enum SyntaxError {
    #[error("line {line} is not a [section] or a setting in one")]
    Malformed { line: usize },
    #[error("line {line} repeats {name}")]
    Duplicate { line: usize, name: String },
}

#[derive(Default)]
pub struct Ini {
    text: String,
}

impl Ini {
    pub fn parse(text: String) -> Result<Self, SyntaxError> {
        check_syntax(&entries(&text))?;
        Ok(Self { text })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns a value as it is written, including the line breaks of one that spans several lines.
    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        let own_range = self.value_range(section, key);
        let range = own_range.or_else(|| self.value_range(DEFAULT_SECTION, key))?;
        Some(&self.text[range])
    }

    /// Replaces a setting's value. A setting or a section that is missing is added.
    pub fn set(&mut self, section: &str, key: &str, value: &str) {
        match self.value_range(section, key) {
            // An empty value starts right after the `=`, so the usual space has to be added.
            Some(range) if range.is_empty() => self.text.insert_str(range.start, &format!(" {value}")),
            Some(range) => self.text.replace_range(range, value),
            None => self.add_setting(section, key, value),
        }
    }

    fn value_range(&self, section: &str, key: &str) -> Option<Range<usize>> {
        for entry in entries(&self.text) {
            if let Kind::Setting { key: found_key, value } = entry.kind
                && entry.section == section
                && found_key.eq_ignore_ascii_case(key)
            {
                return Some(value);
            }
        }
        None
    }

    /// Adds a setting right under its section's heading, or in a new section at the end of the text.
    fn add_setting(&mut self, section: &str, key: &str, value: &str) {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push_str(newline);
        }
        let setting = format!("{key} = {value}{newline}");

        let entries = entries(&self.text);
        let Some(heading_index) = entries.iter().position(|entry| entry.section == section) else {
            if !self.text.is_empty() {
                self.text.push_str(newline);
            }
            self.text.push_str(&format!("[{section}]{newline}{setting}"));
            return;
        };

        // If the next entry were indented more than the new setting, it would be read as part of the new value.
        let indent = entries.get(heading_index + 1).map_or("", |next| next.indent);
        let indented_setting = format!("{indent}{setting}");
        let below_heading = entries[heading_index].next_line_start;
        self.text.insert_str(below_heading, &indented_setting);
    }
}

/// A section's heading, or a setting together with the lines that continue its value.
struct Entry<'a> {
    /// The section that the entry opens or belongs to. It is empty before the first heading.
    section: &'a str,
    kind: Kind<'a>,
    line_number: usize,
    indent: &'a str,
    /// The byte offset of the line after the entry's first line.
    next_line_start: usize,
}

enum Kind<'a> {
    Heading,
    /// `value` is a range of bytes in the whole text. `key` is empty if the line has no `=` or `:`.
    Setting {
        key: &'a str,
        value: Range<usize>,
    },
}

/// Splits the text into its headings and settings, in order.
fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    let mut section = "";

    for line in significant_lines(text) {
        // A line that is indented more than the setting above it continues that setting's value.
        if let Some(previous) = entries.last_mut()
            && let Kind::Setting { value, .. } = &mut previous.kind
            && line.indent.len() > previous.indent.len()
        {
            value.end = line.content_end;
            continue;
        }

        let kind = match line.section_name() {
            Some(name) => {
                section = name;
                Kind::Heading
            }
            None => line.as_setting(),
        };
        entries.push(Entry {
            section,
            kind,
            line_number: line.number,
            indent: line.indent,
            next_line_start: line.next_line_start,
        });
    }
    entries
}

/// Refuses a setting that has no key or no section, and a section or a key that appears twice.
fn check_syntax(entries: &[Entry]) -> Result<(), SyntaxError> {
    let mut seen_sections = HashSet::new();
    let mut keys_in_section = HashSet::new();

    for entry in entries {
        let line = entry.line_number;
        if entry.section.is_empty() || matches!(entry.kind, Kind::Setting { key: "", .. }) {
            return Err(SyntaxError::Malformed { line });
        }

        let duplicate = |name: &str| SyntaxError::Duplicate {
            line,
            name: name.to_owned(),
        };
        match entry.kind {
            Kind::Heading => {
                if !seen_sections.insert(entry.section) {
                    return Err(duplicate(entry.section));
                }
                keys_in_section.clear();
            }
            Kind::Setting { key, .. } => {
                if !keys_in_section.insert(key.to_lowercase()) {
                    return Err(duplicate(key));
                }
            }
        }
    }
    Ok(())
}

/// A line that is neither blank nor a comment.
struct Line<'a> {
    number: usize,
    indent: &'a str,
    /// The line without its indent, its inline comment and its trailing whitespace.
    content: &'a str,
    /// The byte offset in the whole text at which `content` ends.
    content_end: usize,
    next_line_start: usize,
}

impl<'a> Line<'a> {
    /// Returns `defaults` for the heading `[defaults]`, and `None` for a line that is not a heading.
    fn section_name(&self) -> Option<&'a str> {
        let after_bracket = self.content.strip_prefix('[')?;
        let (name, _) = after_bracket.rsplit_once(']')?;
        Some(name)
    }

    /// Reads the line as `key = value` or `key: value`.
    fn as_setting(&self) -> Kind<'a> {
        let (key, value) = self.content.split_once(['=', ':']).unwrap_or(("", ""));
        let value_start = self.content_end - value.trim_start().len();
        Kind::Setting {
            key: key.trim(),
            value: value_start..self.content_end,
        }
    }
}

/// Lists the lines that are neither blank nor comments, each with its place in the text.
fn significant_lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut next_line_start = 0;

    for (index, whole_line) in text.split_inclusive('\n').enumerate() {
        let line_start = next_line_start;
        next_line_start += whole_line.len();

        let unindented = whole_line.trim_start();
        if unindented.is_empty() || unindented.starts_with(['#', ';']) {
            continue;
        }
        let indent = &whole_line[..whole_line.len() - unindented.len()];
        let content = without_inline_comment(unindented).trim_end();
        lines.push(Line {
            number: index + 1,
            indent,
            content,
            content_end: line_start + indent.len() + content.len(),
            next_line_start,
        });
    }
    lines
}

/// An inline comment starts at a semicolon that follows a space or a tab.
fn without_inline_comment(line: &str) -> &str {
    let comment_start = [" ;", "\t;"].iter().filter_map(|marker| line.find(marker)).min();
    &line[..comment_start.unwrap_or(line.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_setting_forks(text: &str) -> String {
        let mut ini = Ini::parse(text.to_owned()).unwrap();
        ini.set("defaults", "forks", "9");
        ini.text
    }

    #[test]
    fn replacing_a_value_keeps_every_other_byte() {
        assert_eq!(
            after_setting_forks("# top\r\n[defaults]\r\nForks:  5 ; why\r\nx=1"),
            "# top\r\n[defaults]\r\nForks:  9 ; why\r\nx=1"
        );
        assert_eq!(after_setting_forks("[defaults]\nforks =\n"), "[defaults]\nforks = 9\n");
        assert_eq!(
            after_setting_forks("[defaults]\nforks = 1,\n  2\nx = 1\n"),
            "[defaults]\nforks = 9\nx = 1\n"
        );
    }

    #[test]
    fn a_new_setting_is_indented_like_the_next_one() {
        assert_eq!(
            after_setting_forks("[defaults]\n  x = 1\n"),
            "[defaults]\n  forks = 9\n  x = 1\n"
        );
    }

    #[test]
    fn a_missing_section_is_added_at_the_end() {
        assert_eq!(after_setting_forks(""), "[defaults]\nforks = 9\n");
        assert_eq!(
            after_setting_forks("[a]\nx = 1"),
            "[a]\nx = 1\n\n[defaults]\nforks = 9\n"
        );
    }

    #[test]
    fn text_that_configparser_refuses_is_refused() {
        let error_for = |text: &str| Ini::parse(text.to_owned()).err().unwrap().to_string();
        assert_eq!(error_for("x = 1\n"), "line 1 is not a [section] or a setting in one");
        assert_eq!(
            error_for("[a]\n\nword\n"),
            "line 3 is not a [section] or a setting in one"
        );
        assert_eq!(error_for("[a]\nx = 1\nX = 2\n"), "line 3 repeats X");
        assert_eq!(error_for("[a]\n[b]\n[a]\n"), "line 3 repeats a");
    }
}
