//! The times that wrappers and `profile_tasks` write.

use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil, fmt::strtime};

use crate::model::time::Time;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub at: Time,
    /// The time as written, whatever zone or year it was taken to be in, so that every import of it agrees.
    pub written: i64,
}

pub struct Clock {
    zone: TimeZone,
    /// No line was written later than this, which settles the year where a line has none.
    latest: Time,
}

/// The beginnings of month names in the languages met in logs, lower-cased.
const MONTHS: [&[&str]; 12] = [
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

impl Clock {
    pub fn new(zone: TimeZone, modified_at: Option<Time>) -> Self {
        const DAY_MS: i64 = 24 * 3600 * 1000;
        Self {
            zone,
            latest: modified_at.unwrap_or_else(Time::now).plus(DAY_MS),
        }
    }

    /// Reads ISO 8601 with or without a zone, seconds since 1970, or syslog's time without a year.
    pub fn read(&self, text: &str, is_utc: bool) -> Option<Stamp> {
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return self.without_year(text);
        }
        let exact = match text.parse() {
            Ok(seconds) => Timestamp::from_second(seconds).ok(),
            Err(_) if text.ends_with('Z') || text.get(19..).is_some_and(|end| end.contains(['+', '-'])) => {
                text.parse().ok()
            }
            Err(_) => return self.local(text.parse().ok()?, is_utc.then_some(Offset::UTC)),
        };
        exact.map(Time::from).map(|at| Stamp {
            at,
            written: at.millis(),
        })
    }

    fn local(&self, time: civil::DateTime, offset: Option<Offset>) -> Option<Stamp> {
        let at = Time::local(time, &offset.map_or_else(|| self.zone.clone(), TimeZone::fixed))?;
        Some(Stamp {
            at,
            written: Time::local(time, &TimeZone::UTC)?.millis(),
        })
    }

    fn without_year(&self, text: &str) -> Option<Stamp> {
        let in_year = |year: i16| {
            self.local(
                civil::DateTime::strptime("%Y %b %e %H:%M:%S%.f", format!("{year} {text}")).ok()?,
                None,
            )
        };
        let this_year = self.latest.timestamp().to_zoned_datetime(TimeZone::UTC).year();
        // Eight years back reaches a 29 February.
        let at = (this_year - 8..=this_year)
            .rev()
            .filter_map(in_year)
            .find(|stamp| stamp.at <= self.latest)?
            .at;
        Some(Stamp {
            at,
            written: in_year(2000)?.written,
        })
    }

    /// Reads `Monday 03 June 2024  10:00:01 +0200`, or the ISO form that can be chosen instead.
    pub fn read_profile(&self, text: &str) -> Option<Stamp> {
        let words: Vec<_> = text.split_whitespace().collect();
        let [_weekday, day, month, year, time, ref offset @ ..] = words[..] else {
            return self.read(text.trim(), false);
        };
        let name = month.to_lowercase();
        let month = match name.strip_suffix(['月', '월']) {
            Some(number) => number.parse().ok()?,
            None => {
                MONTHS
                    .iter()
                    .position(|names| names.iter().any(|start| name.starts_with(start)))? as i8
                    + 1
            }
        };
        let date = civil::Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()?;
        let offset = offset
            .first()
            .and_then(|offset| strtime::parse("%z", offset).ok()?.offset());
        self.local(date.to_datetime(time.parse().ok()?), offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_year_is_the_last_such_before_the_file_was_written() {
        let clock = Clock::new(
            TimeZone::UTC,
            Some("2025-01-02T00:00:00Z".parse::<Timestamp>().unwrap().into()),
        );
        assert_eq!(
            clock.read("Dec 31 23:59:00", false).unwrap().at.to_string(),
            "2024-12-31T23:59:00Z"
        );
        assert_eq!(
            clock.read("Jan  1 00:01:00", false).unwrap().at.to_string(),
            "2025-01-01T00:01:00Z"
        );
    }

    #[test]
    fn profile_dates_are_read_in_other_languages() {
        let clock = Clock::new(TimeZone::UTC, None);
        for text in [
            "Monday 01 July 2024  10:00:01 +0200",
            "lundi 01 juillet 2024 10:00:01 +0200",
            "2024-07-01T08:00:01",
        ] {
            assert_eq!(
                clock.read_profile(text).unwrap().at.to_string(),
                "2024-07-01T08:00:01Z",
                "{text}"
            );
        }
    }
}
