//! Instants to the millisecond, written as RFC 3339 in UTC, and the ways people type them.

use std::fmt;

use jiff::fmt::temporal::DateTimeParser;
use jiff::{Span, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

/// Which end of a day a bare date stands for.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// Years before 1 and after 9999 have no RFC 3339 form, so they are moved to the nearest that has.
    pub fn from_millis(millis: i64) -> Self {
        const YEAR_ONE: i64 = -62_135_596_800_000;
        Self(millis.clamp(YEAR_ONE, Timestamp::MAX.as_millisecond() - 1000))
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

    /// Reads `7d`, `2024-05-01`, `2024-05-01 09:30`, `yesterday` or RFC 3339. `zone` applies where none is given.
    pub fn typed(text: &str, edge: Edge, zone: &TimeZone) -> Result<Self, String> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        Self::typed_at(text.trim(), edge, &now).ok_or_else(|| {
            format!("{text:?} is not a time; use an age (90m, 12h, 7d), a date (2024-05-01) or 2024-05-01T09:30:00Z")
        })
    }

    fn typed_at(text: &str, edge: Edge, now: &ZonedDateTime) -> Option<Self> {
        // An unescaped plus sign in a URL arrives as a space.
        let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        if let Some(exact) = [Some(text), with_plus.as_deref()]
            .into_iter()
            .flatten()
            .find_map(|t| t.parse().ok())
        {
            return Some(Timestamp::into(exact));
        }
        if let Ok(age) = text.parse::<Span>() {
            return now.checked_sub(age.abs()).ok().map(|then| then.timestamp().into());
        }
        let day = match text {
            "now" => return Some(now.timestamp().into()),
            "today" => now.date(),
            "yesterday" => now.date().yesterday().ok()?,
            _ if text.len() > "2024-05-01".len() => return Self::local(text.parse().ok()?, now.time_zone()),
            _ => text.parse().ok()?,
        };
        let day = match edge {
            Edge::Start => day,
            Edge::End => day.tomorrow().ok()?,
        };
        Self::local(day.into(), now.time_zone())
    }

    pub fn local(time: civil::DateTime, zone: &TimeZone) -> Option<Self> {
        zone.to_timestamp(time).ok().map(Self::from)
    }
}

/// Reads `Europe/Paris`, `UTC`, `+02:00` or a POSIX rule.
pub fn zone_named(name: &str) -> Result<TimeZone, String> {
    // An unescaped plus sign in a URL arrives as a space.
    let name = name
        .strip_prefix(' ')
        .map_or(name.to_owned(), |offset| format!("+{offset}"));
    // POSIX reads "UTC+2" as two hours behind, which few who type it mean.
    let is_ambiguous = ["UTC+", "UTC-", "GMT+", "GMT-"]
        .iter()
        .any(|start| name.to_uppercase().starts_with(start));
    let zone = DateTimeParser::new()
        .parse_time_zone(&name)
        .ok()
        .filter(|_| !is_ambiguous);
    zone.ok_or_else(|| {
        format!("{name:?} is not a time zone; use a name such as Europe/Paris, or an offset such as +02:00")
    })
}

/// Milliseconds between two times if both are known. A clock that was set back gives zero.
pub fn duration_ms(start: Option<Time>, end: Option<Time>) -> Option<i64> {
    Some((end?.0 - start?.0).max(0))
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.0 % 1000 == 0 { 0 } else { 3 };
        write!(out, "{:.digits$}", self.timestamp())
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
                Time::typed_at(text, edge, &now).unwrap().to_string(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn ambiguous_times_are_refused() {
        for text in ["01/02/2024", "7", "", "2024-13-01", "99999999999d"] {
            assert!(Time::typed(text, Edge::Start, &TimeZone::UTC).is_err(), "{text}");
        }
    }
}
