//! Classifies one line of Ansible's output, judging by that line alone.

mod banners;
mod keywords;
mod kind;
mod other;
mod resemblance;
mod results;
mod statistics;
mod unixy;

pub use banners::parse_title;
pub use kind::LineKind;
pub use resemblance::{Resemblance, resemblance};
pub use statistics::{is_rest_of_recap_row, parse_recap_row};
pub use unixy::parse_unixy_playbook;

use super::line::{Grammar, Line};
use super::lines::LineEnd;
use crate::import::messages::parse_notice_start;

/// Where a line's kind has to be searched for, only this much of the line is examined.
pub const MAX_EXAMINED_BYTES: usize = 4096;

/// The part of a line that is examined.
pub fn head_of(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_EXAMINED_BYTES)]
}

pub fn classify(text: &str, end: LineEnd) -> LineKind<'_> {
    let text = text.trim_start();
    if text.is_empty() {
        return LineKind::Blank;
    }
    if let Some(marked) = text.strip_prefix("##[error]").or(text.strip_prefix("##[warning]")) {
        return classify_marked(marked, end);
    }

    // The most common kinds are tried first.
    if let Some(result) = results::parse_task_result(text) {
        return result;
    }
    banners::parse_banner_line(text, end)
        .or_else(|| notice_start(text))
        .or_else(|| keywords::parse_by_first_words(text, end))
        .or_else(|| statistics::classify_recap_row(text))
        .or_else(|| results::parse_ad_hoc_result(text))
        .or_else(|| statistics::parse_profile_time(text).map(LineKind::Entry))
        .unwrap_or_else(|| other::classify_remaining(text, end))
}

/// Classifies the text after a marker of Azure Pipelines, which marks both its own messages and Ansible's stderr.
fn classify_marked(text: &str, end: LineEnd) -> LineKind<'_> {
    // Refusing a second marker also limits the depth of the recursion.
    if text.contains("##[") {
        return LineKind::OutsideAnsible;
    }
    let kind = classify(text, end);
    if kind.starts_entry() {
        kind
    } else {
        LineKind::OutsideAnsible
    }
}

fn notice_start(line: &str) -> Option<LineKind<'_>> {
    let (level, text) = parse_notice_start(line)?;
    Some(LineKind::NoticeStart { level, text })
}

impl Line<'_> {
    pub fn kind(&self) -> LineKind<'_> {
        if self.grammar == Grammar::Unixy
            && let Some(kind) = unixy::classify_unixy(&self.text)
        {
            return kind;
        }
        classify(&self.text, self.end)
    }

    /// The line's kind, for deciding whether it ends an open block. The rest of a `log_path` record is only text,
    /// whatever it looks like.
    pub fn kind_in_block(&self) -> LineKind<'_> {
        if self.continues_record() && !self.is_blank() {
            LineKind::Unknown
        } else {
            self.kind()
        }
    }
}
