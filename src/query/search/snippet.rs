//! Cuts the text around a match down to one short line.

use crate::query::fields::Field;

const MAX_SNIPPET_BYTES: usize = 200;
/// This much of a snippet may come before the match.
const MAX_LEAD_BYTES: usize = 60;

#[derive(Clone, Debug)]
pub struct Snippet {
    /// The name of the field that it was cut from.
    pub field: &'static str,
    pub text: String,
}

impl Snippet {
    /// Cuts out the text around `match_start`, joins its lines, and puts an ellipsis at each end that was cut.
    pub fn around(field: &Field, match_start: usize) -> Self {
        let text = field.text.as_str();
        let start = snippet_start(text, match_start);
        let end = text.floor_char_boundary(start + MAX_SNIPPET_BYTES);

        let words: Vec<_> = text[start..end].split_whitespace().collect();
        let mut line = words.join(" ");
        if start > 0 {
            line.insert(0, '…');
        }
        if end < text.trim_end().len() {
            line.push('…');
        }
        Self {
            field: field.name,
            text: line,
        }
    }
}

/// A snippet starts where the match's line does if that is near, and otherwise at a whole word before the match.
fn snippet_start(text: &str, match_start: usize) -> usize {
    let earliest = text.ceil_char_boundary(match_start.saturating_sub(MAX_LEAD_BYTES));
    let lead = &text[earliest..match_start];

    if let Some(line_break) = lead.rfind('\n') {
        return earliest + line_break + 1;
    }
    if earliest > 0
        && let Some(space) = lead.find(' ')
    {
        return earliest + space + 1;
    }
    earliest
}
