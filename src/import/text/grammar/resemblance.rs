//! Tells whether a line that was not understood looks like a result or a recap row, however it is prefixed or damaged.

use super::head_of;
use crate::model::fixed_regex::FixedRegex;

/// Matches two of a recap row's counters, one that tells of failures, or the end of a wrapped row: `ok=2  changed=1`.
static RECAP_COUNTERS: FixedRegex = FixedRegex::new(
    r"(?x)
      (?:ok|changed|unreachable|failed) (?:=|:\ ) [0-9*]+ .{1,40}? (?:changed|unreachable|failed|rescued) (?:=|:\ ) [0-9*]
    | unreachable=[0-9] | (?:^|\s\s|\t) failed=[1-9] | ^\s*(?:skipped|rescued|ignored)=[0-9]",
);
/// Matches the signs of a failed result: `fatal: [web1`, `]: FAILED!` or `web1 | UNREACHABLE`.
static FAILURE: FixedRegex = FixedRegex::new(
    r"(?x)
      (?:fatal|failed): \s* (?:[0-9]+/[0-9]+\ )? (?: \[[^\s\]]+ (?:\]|\ ->|$) | \*\*\* )
    | \]:\s*(?:FAILED|UNREACHABLE)! | (?:FAILED|UNREACHABLE)!\s*=
    | \|\ (?:FAILED|UNREACHABLE) (?:!|\ \|\ rc=|\ ?=>|\ >>)",
);
/// Matches the signs of any other result: `ok: [web1]` or `web1 | SUCCESS =>`.
static SUCCESS: FixedRegex = FixedRegex::new(
    r"(?x)
      (?:ok|changed|skipping): \s* (?:[0-9]+/[0-9]+\ )? (?: \[[^\s\]]+ (?:\]|\ ->) | \*\*\* )
    | \|\ (?:SUCCESS|CHANGED) (?:\ \|\ rc=|\ =>)",
);

#[derive(Clone, Copy, PartialEq)]
pub enum Resemblance {
    Success,
    Failure,
    RecapRow,
}

pub fn resemblance(line: &str) -> Option<Resemblance> {
    let head = head_of(line);
    if FAILURE.is_match(head) {
        Some(Resemblance::Failure)
    } else if SUCCESS.is_match(head) {
        Some(Resemblance::Success)
    } else if RECAP_COUNTERS.is_match(head) {
        Some(Resemblance::RecapRow)
    } else {
        None
    }
}
