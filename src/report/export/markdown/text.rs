//! Puts users' text into Markdown so that it stays text, and keeps a document within a size.
//!
//! All such text goes into code spans and code blocks. Escaping would not do, because GitHub and GitLab turn `@name`
//! and `#12` into mentions and links after they have read the escapes.

use crate::model::limits::shorten;
use crate::report::export::replace_unprintable;

const MAX_SPAN_BYTES: usize = 300;
const MAX_BLOCK_BYTES: usize = 4000;
const MIN_FENCE_LENGTH: usize = 3;

/// Makes a code span of one line.
pub fn code(text: &str) -> String {
    let line = shorten(&replace_unprintable(text), MAX_SPAN_BYTES).replace('\n', " ");
    let line = if line.trim().is_empty() {
        "(empty)"
    } else {
        line.as_str()
    };
    let delimiter = "`".repeat(longest_run_of_backticks(line) + 1);
    let padding = if line.contains('`') { " " } else { "" };
    format!("{delimiter}{padding}{line}{padding}{delimiter}")
}

/// Makes a code block under a list item. No line of it begins with `/`, which GitLab would take for a command.
pub fn block(language: &str, text: &str) -> String {
    let text = shorten(&replace_unprintable(text.trim_end()), MAX_BLOCK_BYTES);
    let fence = "`".repeat(MIN_FENCE_LENGTH.max(longest_run_of_backticks(&text) + 1));
    let mut block = format!("\n  {fence}{language}\n");
    for line in text.split('\n') {
        block += &format!("  {line}\n");
    }
    block + &format!("  {fence}\n")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or_default()
}

/// Makes a link, or a code span if the address is not plainly that of a web page.
pub fn link(label: &str, address: &str) -> String {
    let is_web = address.starts_with("https://") || address.starts_with("http://");
    let is_plain = |character: char| character.is_ascii_graphic() && !"<>\\`".contains(character);
    if is_web && address.chars().all(is_plain) {
        format!("[{label}](<{address}>)")
    } else {
        format!("{label} {}", code(address))
    }
}

/// A list that takes items for as long as they fit.
pub struct Section {
    text: String,
    max_bytes: usize,
    pub item_count: usize,
    is_full: bool,
}

impl Section {
    pub fn new(heading: &str, max_bytes: usize) -> Self {
        Self {
            text: format!("\n### {heading}\n\n"),
            max_bytes,
            item_count: 0,
            is_full: false,
        }
    }

    pub fn add(&mut self, item: &str) {
        self.is_full |= self.text.len() + item.len() > self.max_bytes;
        if !self.is_full {
            self.text += &format!("- {}\n", item.trim_end());
            self.item_count += 1;
        }
    }

    /// Gives the text, and says how many of `total` items it lacks. A section of nothing has no text.
    pub fn finish(self, total: usize) -> String {
        match total.saturating_sub(self.item_count) {
            _ if total == 0 => String::new(),
            0 => self.text,
            omitted => format!("{}- {omitted} more are left out.\n", self.text),
        }
    }
}
