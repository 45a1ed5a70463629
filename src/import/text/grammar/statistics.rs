//! Parses the lines that hold numbers about a run: the rows of the recap, and the times of `profile_tasks`.

use super::kind::LineKind;
use crate::import::text::entry::Entry;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MAX_NAME_BYTES;
use crate::model::recap::Recap;
use crate::model::status::{Status, Vocabulary};

/// A row's counters begin within this many bytes, which allows for the longest host name and its padding.
const MAX_COUNTERS_OFFSET: usize = MAX_NAME_BYTES + 60;
const MAX_PROFILE_LINE_BYTES: usize = 400;

/// Matches `Monday 03 June 2024  10:00:01 +0200 (0:00:01.250)       0:00:04.100 *****`. The time in parentheses is the
/// previous task's duration, and the last one is the time since the run began.
static PROFILE_LINE: FixedRegex = FixedRegex::new(
    r"(?x)
    ^(?<date> [^(]* [0-9]:[0-9]{2} [^(]* )
    \( [0-9]+:[0-9:.]+ \) \s+
    (?<hours>[0-9]+) : (?<minutes>[0-9]{2}) : (?<seconds>[0-9]{2}) \. (?<millis>[0-9]{3})
    [\s*]*$",
);

/// Matches whole counters, and then perhaps a part of one: `ok=2  changed=1  unreach`.
static COUNTERS_SO_FAR: FixedRegex = FixedRegex::new(
    r"^(?:(?:ok|changed|unreachable|failed|skipped|rescued|ignored)=[0-9*]+(?:\s+|$))*(?<part>[a-z]*=?)$",
);

/// A line that begins like a recap row, split after the colon.
struct RowParts<'a> {
    host: &'a str,
    counters: &'a str,
}

fn split_row(line: &str) -> Option<RowParts<'_>> {
    let head = &line.as_bytes()[..line.len().min(MAX_COUNTERS_OFFSET)];
    let (before_counters, counters) = line.split_at(memchr::memmem::find(head, b"ok=")?);
    let host = before_counters.trim_end().strip_suffix(':')?.trim_end();
    // A row that is quoted in a payload has other text before its host.
    let is_plain_host = !host.is_empty() && !host.contains(['"', '\'']) && !host.contains("  ");
    // Ansible puts a space before the colon, and a sentence such as `Deploy summary: ok=2` has none.
    let is_sentence = host.contains(' ') && !before_counters.trim_end().ends_with(" :");
    (is_plain_host && !is_sentence).then_some(RowParts { host, counters })
}

pub fn classify_recap_row(line: &str) -> Option<LineKind<'_>> {
    let RowParts { host, counters } = split_row(line)?;
    let has_last_counter = counters
        .split_once("ignored=")
        .is_some_and(|(_, count)| !count.trim().is_empty());
    if !has_last_counter && COUNTERS_SO_FAR.is_match(counters.trim_end()) {
        return Some(LineKind::RecapRowStart { host });
    }
    parse_recap_row(line).map(LineKind::Entry)
}

/// Whether `joined`, whose first `start_length` bytes are the start of a recap row, is more of that row.
pub fn is_rest_of_recap_row(joined: &str, start_length: usize) -> bool {
    let found = split_row(joined).and_then(|row| COUNTERS_SO_FAR.captures(row.counters));
    let Some(found) = found else { return false };
    let part = &found["part"];
    let is_part_of_counter = Status::ALL
        .iter()
        .any(|status| format!("{}=", status.word()).starts_with(part));
    // A number alone might be any text, unless the start of the row lacks one.
    let adds_counter = joined[start_length..].contains('=') || joined[..start_length].ends_with('=');
    is_part_of_counter && adds_counter
}

/// Parses a line such as `web1 : ok=2 changed=1 unreachable=0 failed=0`.
pub fn parse_recap_row(line: &str) -> Option<Entry> {
    let row = split_row(line)?;
    let counters = parse_counters(row.counters)?;

    // Every version of Ansible prints these counters, so a row that lacks one has been cut or damaged.
    let is_printed = |count: Option<u32>, masked: &str| count.is_some() || row.counters.contains(masked);
    let is_complete = row.counters.contains("changed=")
        && is_printed(counters.unreachable, "unreachable=*")
        && is_printed(counters.failed, "failed=*");
    let has_second_row = row.counters.matches("ok=").count() > 1;
    (is_complete && !has_second_row).then(|| Entry::RecapRow {
        host: row.host.to_owned(),
        counters,
    })
}

/// Reads the leading words of the form `name=count`. Returns `None` if a name is not that of a counter.
fn parse_counters(text: &str) -> Option<Recap> {
    let mut counters = Recap::default();
    for word in text.split_whitespace() {
        let Some((name, count)) = word.split_once('=') else {
            break;
        };
        if count.is_empty() {
            break;
        }
        let status = Status::parse(name).ok()?;
        // A CI system that masks a short secret may leave stars in place of a number. That counter stays unknown.
        *counters.get_mut(status) = count.parse().ok();
    }
    Some(counters)
}

pub fn parse_profile_time(line: &str) -> Option<Entry> {
    // These tests spare most lines the regular expression.
    if line.len() > MAX_PROFILE_LINE_BYTES || !line.contains(')') {
        return None;
    }
    let found = PROFILE_LINE.captures(line)?;
    let number = |group: &str| found[group].parse::<u32>().ok().map(i64::from);

    let minutes = number("hours")? * 60 + number("minutes")?;
    let seconds = minutes * 60 + number("seconds")?;
    Some(Entry::ProfileTime {
        date: found["date"].to_owned(),
        elapsed_ms: seconds * 1000 + number("millis")?,
    })
}
