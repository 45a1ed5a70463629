//! Parses the times and zones that people type.

use jiff::fmt::temporal::DateTimeParser;
use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};

use super::time::Time;

/// Each has its hours ahead of UTC. Those with several meanings, such as CST, IST and BST, are left out.
const ZONE_ABBREVIATIONS: [(&str, i8); 17] = [
    ("PST", -8),
    ("PDT", -7),
    ("MDT", -6),
    ("CDT", -5),
    ("EDT", -4),
    ("WEST", 1),
    ("CEST", 2),
    ("EEST", 3),
    ("MSK", 3),
    ("HKT", 8),
    ("SGT", 8),
    ("JST", 9),
    ("KST", 9),
    ("AEST", 10),
    ("AEDT", 11),
    ("NZST", 12),
    ("NZDT", 13),
];

/// Which end of the day a date without a time stands for.
#[derive(Clone, Copy)]
pub enum Edge {
    /// The midnight that begins the day.
    Start,
    /// The midnight that begins the next day.
    End,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a time; use an age (90m, 12h, 7d), a date (2024-05-01) or 2024-05-01T09:30:00Z")]
pub struct InvalidTime(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a time zone; use a name such as Europe/Paris, or an offset such as +02:00")]
pub struct InvalidZone(String);

/// Parses `7d`, `2024-05-01`, `2024-05-01 09:30`, `yesterday` or RFC 3339. `zone` applies if the text gives none.
pub fn parse_time(text: &str, edge: Edge, zone: &TimeZone) -> Result<Time, InvalidTime> {
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    parse_relative_to(text.trim(), edge, &now).ok_or_else(|| InvalidTime(text.to_owned()))
}

/// Ages and the names of days count back from `now`, whose zone is the default.
fn parse_relative_to(text: &str, edge: Edge, now: &ZonedDateTime) -> Option<Time> {
    if let Some(timestamp) = parse_with_offset(text) {
        return Some(timestamp.into());
    }
    if let Some(age) = parse_age(text) {
        // "2 weeks ago" parses as a negative span and "2w" as a positive one. Both mean the past.
        let then = now.checked_sub(age.abs()).ok()?;
        return Some(then.timestamp().into());
    }
    let text = text.to_ascii_lowercase().replace('/', "-");
    if text == "now" {
        return Some(now.timestamp().into());
    }

    let has_time_of_day = text.len() > "YYYY-MM-DD".len();
    if has_time_of_day {
        let date_and_time = text.parse().ok()?;
        return Time::local(date_and_time, now.time_zone());
    }

    let day = match text.as_str() {
        "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        date => date.parse().ok()?,
    };
    let midnight: civil::DateTime = match edge {
        Edge::Start => day.into(),
        Edge::End => day.tomorrow().ok()?.into(),
    };
    Time::local(midnight, now.time_zone())
}

/// Parses `7d`, `7D`, `2 weeks ago`, `last 24 hours`, `last week` or `a month ago`.
fn parse_age(text: &str) -> Option<Span> {
    // `09:30:00` is a time of day, which would otherwise be read as nine and a half hours.
    if text.contains(':') {
        return None;
    }
    if let Ok(age) = text.parse() {
        return Some(age);
    }
    // A capital M could be minutes or months.
    if text.ends_with('M') {
        return None;
    }
    let text = text.to_ascii_lowercase();
    let openings = ["last ", "past ", "a ", "an "];
    let Some(rest) = openings.iter().find_map(|opening| text.strip_prefix(opening)) else {
        return text.parse().ok();
    };
    rest.parse().or_else(|_| format!("1 {rest}").parse()).ok()
}

/// Parses a time that gives its own offset from UTC, such as `2024-05-01T09:30:00+05:00`.
fn parse_with_offset(text: &str) -> Option<Timestamp> {
    if let Ok(timestamp) = text.parse() {
        return Some(timestamp);
    }
    // An unescaped plus sign in a URL arrives as a space.
    let (time, offset) = text.rsplit_once(' ')?;
    format!("{time}+{offset}").parse().ok()
}

/// Parses `Europe/Paris`, `UTC`, `CEST`, `+02:00` or a POSIX rule.
pub fn parse_zone(name: &str) -> Result<TimeZone, InvalidZone> {
    // An unescaped plus sign in a URL arrives as a space.
    let is_offset = name.starts_with(' ') && name.trim().starts_with(|first: char| first.is_ascii_digit());
    let name = format!("{}{}", if is_offset { "+" } else { "" }, name.trim());

    // POSIX reads "UTC+2" as two hours behind UTC, and most people who type it mean two hours ahead.
    let upper_case = name.to_uppercase();
    let ambiguous_prefixes = ["UTC+", "UTC-", "GMT+", "GMT-"];
    if ambiguous_prefixes.iter().any(|prefix| upper_case.starts_with(prefix)) {
        return Err(InvalidZone(name));
    }

    if let Some((_, hours)) = ZONE_ABBREVIATIONS
        .iter()
        .find(|(abbreviation, _)| *abbreviation == upper_case)
    {
        return Ok(TimeZone::fixed(jiff::tz::offset(*hours)));
    }

    let parsed = DateTimeParser::new().parse_time_zone(&name);
    parsed.map_err(|_| InvalidZone(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let now: ZonedDateTime = "2024-05-10T12:00:00+02:00[+02:00]".parse().unwrap();
        for (text, edge, expected) in [
            ("7d", Edge::Start, "2024-05-03T10:00:00Z"),
            ("7D", Edge::Start, "2024-05-03T10:00:00Z"),
            ("last week", Edge::Start, "2024-05-03T10:00:00Z"),
            ("Past 24 Hours", Edge::Start, "2024-05-09T10:00:00Z"),
            ("a month ago", Edge::Start, "2024-04-10T10:00:00Z"),
            ("Yesterday", Edge::Start, "2024-05-08T22:00:00Z"),
            ("2024/05/01", Edge::Start, "2024-04-30T22:00:00Z"),
            ("90m", Edge::Start, "2024-05-10T08:30:00Z"),
            ("2 weeks ago", Edge::Start, "2024-04-26T10:00:00Z"),
            ("2024-05-01", Edge::Start, "2024-04-30T22:00:00Z"),
            ("2024-05-01", Edge::End, "2024-05-01T22:00:00Z"),
            ("yesterday", Edge::Start, "2024-05-08T22:00:00Z"),
            ("2024-05-01 09:30", Edge::End, "2024-05-01T07:30:00Z"),
            ("2024-05-01T09:30:00.25Z", Edge::End, "2024-05-01T09:30:00.250Z"),
            ("2024-05-01T09:30:00 05:00", Edge::Start, "2024-05-01T04:30:00Z"),
        ] {
            assert_eq!(
                parse_relative_to(text, edge, &now).unwrap().to_string(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_zone_may_be_an_abbreviation_that_has_one_meaning() {
        for (name, seconds) in [(" cest ", 7200), (" 02:00", 7200), ("PDT", -25200), (" UTC", 0)] {
            let zone = parse_zone(name).unwrap();
            assert_eq!(zone.to_offset(Timestamp::UNIX_EPOCH).seconds(), seconds, "{name}");
        }
        assert!(parse_zone("IST").is_err());
    }

    #[test]
    fn ambiguous_times_are_refused() {
        for text in [
            "01/02/2024",
            "3M",
            "09:30:00",
            "09:30",
            "last",
            "last tuesday",
            "7",
            "",
            "2024-13-01",
            "99999999999d",
        ] {
            assert!(parse_time(text, Edge::Start, &TimeZone::UTC).is_err(), "{text}");
        }
    }
}
