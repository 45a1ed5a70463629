//! Parses the lines that hold numbers about a run: the rows of the recap, and the times of `profile_tasks`.

use crate::import::pattern::Pattern;
use crate::import::text::entry::Entry;
use crate::model::limits::MAX_NAME_BYTES;
use crate::model::recap::Recap;
use crate::model::status::{Status, Vocabulary};

/// A row's counters begin within this many bytes, which allows for the longest host name and its padding.
const MAX_COUNTERS_OFFSET: usize = MAX_NAME_BYTES + 60;
const MAX_PROFILE_LINE_BYTES: usize = 400;

/// Matches `Monday 03 June 2024  10:00:01 +0200 (0:00:01.250)       0:00:04.100 *****`. The time in parentheses is the
/// previous task's duration, and the last one is the time since the run began.
static PROFILE_LINE: Pattern = Pattern::new(
    r"(?x)
    ^(?<date> [^(]* [0-9]:[0-9]{2} [^(]* )
    \( [0-9]+:[0-9:.]+ \) \s+
    (?<hours>[0-9]+) : (?<minutes>[0-9]{2}) : (?<seconds>[0-9]{2}) \. (?<millis>[0-9]{3})
    [\s*]*$",
);

/// Parses a line such as `web1 : ok=2 changed=1 unreachable=0 failed=0`.
pub fn parse_recap_row(line: &str) -> Option<Entry> {
    let head = &line.as_bytes()[..line.len().min(MAX_COUNTERS_OFFSET)];
    let (before_counters, counters_text) = line.split_at(memchr::memmem::find(head, b"ok=")?);
    let host = before_counters.trim_end().strip_suffix(':')?.trim_end();
    let counters = parse_counters(counters_text)?;

    // Every version of Ansible prints these counters, so a row that lacks one has been cut.
    let has_failed_counter = counters.failed.is_some() || line.contains("failed=*");
    let is_complete = line.contains("changed=") && line.contains("unreachable=") && has_failed_counter;
    // A row that is quoted in a payload has other text before its host.
    let is_plain_host = !host.is_empty() && !host.contains(['"', '\'']) && !host.contains("  ");
    if !is_complete || !is_plain_host {
        return None;
    }
    Some(Entry::RecapRow {
        host: host.to_owned(),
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
