//! Instants to the millisecond, written as RFC 3339 in UTC, and the parsing of times and zones that people type.

use std::fmt;

use jiff::fmt::temporal::DateTimeParser;
use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

pub const MILLIS_PER_SECOND: i64 = 1000;
pub const MILLIS_PER_DAY: i64 = 24 * 60 * 60 * MILLIS_PER_SECOND;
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

// The number is milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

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

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// Years before 1 and after 9999 have no RFC 3339 form, so such a time is moved to the nearest that has one.
    pub fn from_millis(millis: i64) -> Self {
        const START_OF_YEAR_ONE: i64 = -62_135_596_800_000;

        let latest = Timestamp::MAX.as_millisecond() - MILLIS_PER_SECOND;
        Self(millis.clamp(START_OF_YEAR_ONE, latest))
    }

    /// The instant at which clocks in `zone` show `time`, or `None` if that is out of range.
    pub fn local(time: civil::DateTime, zone: &TimeZone) -> Option<Self> {
        let timestamp = zone.to_timestamp(time).ok()?;
        Some(timestamp.into())
    }

    /// Parses `7d`, `2024-05-01`, `2024-05-01 09:30`, `yesterday` or RFC 3339. `zone` applies if the text gives none.
    pub fn parse_input(text: &str, edge: Edge, zone: &TimeZone) -> Result<Self, InvalidTime> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        parse_relative_to(text.trim(), edge, &now).ok_or_else(|| InvalidTime(text.to_owned()))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).expect("the constructor keeps it in range")
    }

    pub fn plus(self, millis: i64) -> Self {
        Self::from_millis(self.0.saturating_add(millis))
    }
}

/// Does the work of [`Time::parse_input`]. Ages and the names of days count back from `now`, whose zone is the default.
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

/// The milliseconds between two times, if both are known. A clock that was set back gives zero.
pub fn duration_ms(start: Option<Time>, end: Option<Time>) -> Option<i64> {
    let elapsed = end?.millis() - start?.millis();
    Some(elapsed.max(0))
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let is_whole_second = self.0 % MILLIS_PER_SECOND == 0;
        let decimals = if is_whole_second { 0 } else { 3 };
        write!(out, "{:.decimals$}", self.timestamp())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(deserializer).map(Self::from)
    }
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
            "last",
            "last tuesday",
            "7",
            "",
            "2024-13-01",
            "99999999999d",
        ] {
            assert!(Time::parse_input(text, Edge::Start, &TimeZone::UTC).is_err(), "{text}");
        }
    }
}
