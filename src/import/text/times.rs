//! Parses the times that wrappers and the `profile_tasks` callback write.

use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use crate::model::time::Time;

const DAY_MS: i64 = 24 * 3600 * 1000;
/// Any date, even a 29 February, occurred within this many years.
const MAX_YEARS_BACK: i16 = 8;
/// A time that was written without a year is put in this one for comparisons. It is a leap year, so every date fits.
const PLACEHOLDER_YEAR: i16 = 2000;

/// The beginnings of each month's name, in lower case, in the languages that have been seen in logs.
const MONTH_PREFIXES: [&[&str]; 12] = [
    &["jan", "ene", "gen", "jän", "янв", "sty"],
    &["feb", "fév", "fev", "фев", "lut"],
    &["mar", "mär", "maa", "мар"],
    &["apr", "avr", "abr", "апр", "kwi"],
    &["may", "mai", "mag", "mei", "maj", "мая", "май"],
    &["jun", "juin", "giu", "июн", "cze"],
    &["jul", "juil", "lug", "июл"],
    &["aug", "aoû", "ago", "авг", "sie"],
    &["sep", "set", "сен", "wrz"],
    &["oct", "okt", "ott", "out", "окт", "paź"],
    &["nov", "ноя"],
    &["dec", "dez", "déc", "dic", "дек", "gru"],
];

#[derive(Clone, Copy)]
pub struct LogTime {
    pub at: Time,
    /// The time as it was written, in milliseconds. It does not depend on the zone or year that was assumed, so every
    /// import of the log agrees on it.
    pub as_written: i64,
}

pub struct TimeParser {
    /// The zone of times that are written without one.
    zone: TimeZone,
    /// No line was written later than this, which settles the year where a line has none.
    latest: Time,
}

impl TimeParser {
    pub fn new(zone: TimeZone, file_modified_at: Option<Time>) -> Self {
        // The extra day allows for a log that was written in another zone than the one assumed.
        let latest = file_modified_at.unwrap_or_else(Time::now).plus(DAY_MS);
        Self { zone, latest }
    }

    /// Parses ISO 8601, seconds since 1970, or syslog's time without a year. An ISO time that names no zone is taken
    /// to be at `default_offset`, or failing that in the log's zone.
    pub fn parse(&self, text: &str, default_offset: Option<Offset>) -> Option<LogTime> {
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return self.parse_without_year(text);
        }
        if let Ok(seconds) = text.parse() {
            return Some(exact_time(Timestamp::from_second(seconds).ok()?));
        }
        if names_its_zone(text) {
            return Some(exact_time(text.parse().ok()?));
        }
        self.resolve_local(text.parse().ok()?, default_offset)
    }

    /// Parses `Monday 03 June 2024  10:00:01 +0200`, or the ISO form that `profile_tasks` can be set to write instead.
    pub fn parse_profile_date(&self, text: &str) -> Option<LogTime> {
        let words: Vec<_> = text.split_whitespace().collect();
        let [_weekday, day, month, year, time, ref after_time @ ..] = words[..] else {
            return self.parse(text.trim(), None);
        };

        let date = civil::Date::new(year.parse().ok()?, month_number(month)?, day.parse().ok()?).ok()?;
        let offset = after_time.first().and_then(|word| parse_offset(word));
        self.resolve_local(date.to_datetime(time.parse().ok()?), offset)
    }

    /// Parses `May  1 09:00:00` as the last such time before the log was written.
    fn parse_without_year(&self, text: &str) -> Option<LogTime> {
        let latest_year = self.latest.timestamp().to_zoned_datetime(TimeZone::UTC).year();
        let candidate_years = (latest_year - MAX_YEARS_BACK..=latest_year).rev();
        let time = candidate_years
            .filter_map(|year| self.parse_in_year(text, year))
            .find(|time| time.at <= self.latest)?;

        Some(LogTime {
            at: time.at,
            as_written: self.parse_in_year(text, PLACEHOLDER_YEAR)?.as_written,
        })
    }

    fn parse_in_year(&self, text: &str, year: i16) -> Option<LogTime> {
        let time = civil::DateTime::strptime("%Y %b %e %H:%M:%S%.f", format!("{year} {text}")).ok()?;
        self.resolve_local(time, None)
    }

    /// Places a wall-clock time at `offset`, or without one in the log's zone.
    fn resolve_local(&self, time: civil::DateTime, offset: Option<Offset>) -> Option<LogTime> {
        let zone = match offset {
            Some(offset) => TimeZone::fixed(offset),
            None => self.zone.clone(),
        };
        Some(LogTime {
            at: Time::local(time, &zone)?,
            as_written: Time::local(time, &TimeZone::UTC)?.millis(),
        })
    }
}

fn exact_time(timestamp: Timestamp) -> LogTime {
    let at = Time::from(timestamp);
    LogTime {
        at,
        as_written: at.millis(),
    }
}

/// Whether an ISO time ends in `Z` or in an offset.
fn names_its_zone(text: &str) -> bool {
    let after_seconds = text.get("2024-05-01T09:00:00".len()..).unwrap_or_default();
    text.ends_with('Z') || after_seconds.contains(['+', '-'])
}

fn parse_offset(text: &str) -> Option<Offset> {
    strtime::parse("%z", text).ok()?.offset()
}

/// The number of a month, from 1.
fn month_number(name: &str) -> Option<i8> {
    let name = name.to_lowercase();
    // Chinese, Japanese and Korean write the number, followed by the sign for "month".
    if let Some(number) = name.strip_suffix(['月', '월']) {
        return number.parse().ok();
    }
    let index = MONTH_PREFIXES
        .iter()
        .position(|prefixes| prefixes.iter().any(|prefix| name.starts_with(prefix)))?;
    Some(index as i8 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_year_is_the_last_such_before_the_file_was_written() {
        let modified_at: Timestamp = "2025-01-02T00:00:00Z".parse().unwrap();
        let parser = TimeParser::new(TimeZone::UTC, Some(modified_at.into()));
        let parsed = |text| parser.parse(text, None).unwrap().at.to_string();
        assert_eq!(parsed("Dec 31 23:59:00"), "2024-12-31T23:59:00Z");
        assert_eq!(parsed("Jan  1 00:01:00"), "2025-01-01T00:01:00Z");
    }

    #[test]
    fn profile_dates_are_read_in_other_languages() {
        let parser = TimeParser::new(TimeZone::UTC, None);
        for text in [
            "Monday 01 July 2024  10:00:01 +0200",
            "lundi 01 juillet 2024 10:00:01 +0200",
            "2024-07-01T08:00:01",
        ] {
            let time = parser.parse_profile_date(text).unwrap();
            assert_eq!(time.at.to_string(), "2024-07-01T08:00:01Z", "{text}");
        }
    }
}
