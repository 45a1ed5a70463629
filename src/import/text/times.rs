//! Parses the times that wrappers and the `profile_tasks` callback write.

use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, civil};

use crate::model::fixed_regex::FixedRegex;
use crate::model::time::{MILLIS_PER_DAY, Time};

const ISO_SECONDS_END: usize = "2024-05-01T09:00:00".len();
/// A line may be written this much before the one above it, and so before a midnight that the log has passed.
const MAX_DISORDER_MS: i64 = 60 * 1000;
/// Any date, even a 29 February, occurred within this many years.
const MAX_YEARS_BACK: i16 = 8;
/// A time that was written without a year is put in this one for comparisons. It is a leap year, so every date fits.
const PLACEHOLDER_YEAR: i16 = 2000;

/// The ways in which prefixes write a date that has a year.
const DATE_FORMATS: [&str; 10] = [
    "%Y%m%d",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%d %b %Y",
    "%b %e, %Y",
    "%b %e %Y",
];

/// Matches a time at the start of a text, such as `2024-05-01T09:00:00.123Z`, `04-Mar-2025 07:41:02`, `May  1 09:00:00`,
/// `7:41:02 PM` or `1714554000`.
static PREFIX_TIME: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\                    # the output of the date command
        (?<day_of_date>[A-Z][a-z]{2}\ +[0-9]{1,2})\ (?<clock_of_date>[0-9:]{8}) (?<zone_of_date>\ [A-Z]{3,5})?
        \ (?<year_of_date>20[0-9]{2})
      |
        (?: (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ )?
        (?:
            (?<date>
                [0-9]{4} [-/.] [0-9]{2} [-/.] [0-9]{2} | 20[0-9]{6} | [0-9]{1,2}/[0-9]{1,2}/[0-9]{4}
              | [IWEF][0-9]{4}                              # glog's level, month and day
              | [0-9]{1,2} (?: \.[0-9]{2}\. | [-/\ ][A-Z][a-z]{2}[-/\ ] ) [0-9]{4}
              | (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\ +[0-9]{1,2} (?:,?\ [0-9]{4})?
            )
            (?: ,?\ | [T_:-] )
        )?
        (?<clock> [0-9]{1,2}:[0-9]{2}:[0-9]{2} (?:[.,][0-9]+)? ) (?<half>\ [AP]M)?
        (?<zone> Z | \ ?[+-][0-9]{2}:?[0-9]{2} | \ UTC | \ GMT )?
      |
        (?<epoch> 1[0-9]{9} (?:\.[0-9]+|[0-9]{3})? )
    )(?-u:\b)",
);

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
    /// This is false if only a clock was written. The day then comes from the file's time or from the user.
    pub has_date: bool,
}

/// The length of the time that `text` begins with, if it begins with one.
pub fn time_length(text: &str) -> Option<usize> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || first.is_ascii_uppercase()) {
        return None;
    }
    PREFIX_TIME.find(text).map(|time| time.end())
}

pub struct TimeParser {
    /// The zone of times that are written without one.
    zone: TimeZone,
    /// No line was written later than this, which settles the year where a line has none.
    latest: Time,
    /// When the user says that the log begins.
    started_at: Option<Time>,
    /// The latest time that was written as a clock alone, from which the next such time is counted.
    previous_clock: Option<LogTime>,
}

impl TimeParser {
    pub fn new(zone: TimeZone, file_modified_at: Option<Time>, started_at: Option<Time>) -> Self {
        // The extra day allows for a log that was written in another zone than the one assumed.
        let latest = file_modified_at.unwrap_or_else(Time::now).plus(MILLIS_PER_DAY);
        Self {
            zone,
            latest,
            started_at,
            previous_clock: None,
        }
    }

    /// Parses the time that `text` begins with. One that names no zone is taken to be at `default_offset`, or failing
    /// that in the log's zone.
    pub fn parse_start_of(&mut self, text: &str, default_offset: Option<Offset>) -> Option<LogTime> {
        let text = &text[..time_length(text)?];
        // Most logs have ISO times, for which capturing the parts would be much slower.
        if text.as_bytes()[4] == b'-' && !text[ISO_SECONDS_END.min(text.len())..].contains(' ') {
            let parsed = self.parse_iso(text, default_offset);
            if parsed.is_some() {
                return parsed;
            }
        }

        let found = PREFIX_TIME.captures(text)?;
        let part = |name| found.name(name).map(|part| part.as_str().trim());
        if let Some(epoch) = part("epoch") {
            return parse_epoch(epoch);
        }
        let offset = part("zone")
            .or(part("zone_of_date"))
            .and_then(parse_offset)
            .or(default_offset);
        let clock = parse_clock(part("clock").or(part("clock_of_date"))?, part("half"))?;
        if let Some(day) = part("day_of_date") {
            let date = parse_date(&format!("{day} {}", part("year_of_date")?))?;
            return self.resolve_local(date.to_datetime(clock), offset);
        }

        let Some(date_text) = part("date") else {
            return self.place_clock(clock, offset);
        };
        match parse_date(date_text) {
            Some(date) => self.resolve_local(date.to_datetime(clock), offset),
            None if date_text.contains('/') => self.place_clock(clock, offset),
            None => self.parse_without_year(date_text, clock, offset),
        }
    }

    fn parse_iso(&self, text: &str, default_offset: Option<Offset>) -> Option<LogTime> {
        if names_its_zone(text) {
            return Some(exact_time(text.parse().ok()?));
        }
        self.resolve_local(text.parse().ok()?, default_offset)
    }

    /// The first clock of a log is the start that the user gave, or else the last such time before the file was written.
    /// Each later one is counted from the one before.
    fn place_clock(&mut self, clock: civil::Time, offset: Option<Offset>) -> Option<LogTime> {
        let clock_ms = clock.duration_since(civil::Time::midnight()).as_millis() as i64;
        let at = match (self.previous_clock, self.started_at) {
            (Some(previous), _) => {
                let step = clock_ms - previous.as_written;
                let at = previous.at.plus(step);
                if step < -MILLIS_PER_DAY / 2 && at.plus(MILLIS_PER_DAY) <= self.latest {
                    at.plus(MILLIS_PER_DAY)
                } else if step > MILLIS_PER_DAY - MAX_DISORDER_MS {
                    at.plus(-MILLIS_PER_DAY)
                } else {
                    at
                }
            }
            (None, Some(started_at)) => started_at,
            (None, None) => self.last_clock_before_modification(clock, offset)?,
        };
        self.previous_clock = Some(LogTime {
            at,
            as_written: clock_ms,
            has_date: false,
        });
        self.previous_clock
    }

    fn last_clock_before_modification(&self, clock: civil::Time, offset: Option<Offset>) -> Option<Time> {
        let modified_at = self.latest.plus(-MILLIS_PER_DAY);
        let zone = offset.map_or_else(|| self.zone.clone(), TimeZone::fixed);
        let date = modified_at.timestamp().to_zoned_datetime(zone).date();
        let at = self.resolve_local(date.to_datetime(clock), offset)?.at;
        Some(if at > modified_at { at.plus(-MILLIS_PER_DAY) } else { at })
    }

    /// Parses `Monday 03 June 2024  10:00:01 +0200`, or the ISO form that `profile_tasks` can be set to write instead.
    pub fn parse_profile_date(&self, text: &str) -> Option<LogTime> {
        let words: Vec<_> = text.split_whitespace().collect();
        let [_weekday, day, month, year, time, ref after_time @ ..] = words[..] else {
            return self.parse_iso(text.trim(), None);
        };

        let date = civil::Date::new(year.parse().ok()?, month_number(month)?, day.parse().ok()?).ok()?;
        let offset = after_time.first().and_then(|word| parse_offset(word));
        self.resolve_local(date.to_datetime(time.parse().ok()?), offset)
    }

    /// Places `May  1` or glog's `I0501`, and a clock, at the last such time before the log was written.
    fn parse_without_year(&self, day: &str, clock: civil::Time, offset: Option<Offset>) -> Option<LogTime> {
        let in_year = |year| {
            let named = civil::Date::strptime("%Y %b %e", format!("{year} {day}"));
            let date = named
                .or_else(|_| civil::Date::strptime("%Y %m%d", format!("{year} {}", &day[1..])))
                .ok()?;
            self.resolve_local(date.to_datetime(clock), offset)
        };
        let latest_year = self.latest.timestamp().to_zoned_datetime(TimeZone::UTC).year();
        let candidate_years = (latest_year - MAX_YEARS_BACK..=latest_year).rev();
        let time = candidate_years
            .filter_map(in_year)
            .find(|time| time.at <= self.latest)?;

        Some(LogTime {
            as_written: in_year(PLACEHOLDER_YEAR)?.as_written,
            ..time
        })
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
            has_date: true,
        })
    }
}

fn exact_time(timestamp: Timestamp) -> LogTime {
    let at = Time::from(timestamp);
    LogTime {
        at,
        as_written: at.millis(),
        has_date: true,
    }
}

/// Parses seconds since 1970, which may have a fraction, or milliseconds since then.
fn parse_epoch(text: &str) -> Option<LogTime> {
    let (seconds, fraction) = text.split_at("1714554000".len());
    let fraction = fraction.trim_start_matches('.');
    let millis = format!("{seconds}{fraction:0<3.3}").parse().ok()?;
    Some(exact_time(Timestamp::from_millisecond(millis).ok()?))
}

/// Returns `None` for a date such as `03/04/2025`, whose day and month may come in either order.
fn parse_date(text: &str) -> Option<civil::Date> {
    if text.bytes().take(3).any(|byte| byte == b'/') && !text.contains(char::is_alphabetic) {
        let month_first = civil::Date::strptime("%m/%d/%Y", text).ok();
        let day_first = civil::Date::strptime("%d/%m/%Y", text).ok();
        return if month_first == day_first {
            month_first
        } else {
            month_first.xor(day_first)
        };
    }
    DATE_FORMATS
        .iter()
        .find_map(|format| civil::Date::strptime(format, text).ok())
}

/// `half` is `AM` or `PM`.
fn parse_clock(text: &str, half: Option<&str>) -> Option<civil::Time> {
    let text = text.replace(',', ".");
    match half {
        Some(half) => civil::Time::strptime("%I:%M:%S%.f %p", format!("{text} {half}")).ok(),
        None => civil::Time::strptime("%H:%M:%S%.f", text).ok(),
    }
}

/// Whether an ISO time ends in `Z` or in an offset.
fn names_its_zone(text: &str) -> bool {
    let after_seconds = text.get(ISO_SECONDS_END..).unwrap_or_default();
    text.ends_with('Z') || after_seconds.contains(['+', '-'])
}

fn parse_offset(text: &str) -> Option<Offset> {
    if matches!(text, "Z" | "UTC" | "GMT") {
        return Some(Offset::UTC);
    }
    strtime::parse("%z", text.replace(':', "")).ok()?.offset()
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
        let mut parser = TimeParser::new(TimeZone::UTC, Some(modified_at.into()), None);
        let mut parsed = |text| parser.parse_start_of(text, None).unwrap().at.to_string();
        assert_eq!(parsed("Dec 31 23:59:00"), "2024-12-31T23:59:00Z");
        assert_eq!(parsed("Jan  1 00:01:00"), "2025-01-01T00:01:00Z");
        assert_eq!(parsed("Dec 31 23:59:00 +0200"), "2024-12-31T21:59:00Z");

        assert_eq!(parsed("I1230 08:00:00.5"), "2024-12-30T08:00:00.500Z");
        assert_eq!(parsed("03/14/2023 08:00:00"), "2023-03-14T08:00:00Z");
        assert_eq!(parsed("14/03/2023 08:00:00"), "2023-03-14T08:00:00Z");

        // A clock alone is placed the same way, and the next one may be past midnight.
        assert_eq!(parsed("11:59:58 PM"), "2025-01-01T23:59:58Z");
        assert_eq!(parsed("00:00:00"), "2025-01-02T00:00:00Z");
        assert!(!parser.parse_start_of("03/04/2025 00:00:01", None).unwrap().has_date);
    }

    #[test]
    fn the_usual_ways_to_write_a_time_are_read() {
        let mut parser = TimeParser::new(TimeZone::UTC, None, None);
        for text in [
            "2025-03-04T19:41:02Z",
            "2025-03-04 19:41:02,000",
            "2025-03-04T21:41:02+02:00",
            "2025-03-04 21:41:02 +0200",
            "2025/03/04 19:41:02",
            "04-Mar-2025 19:41:02",
            "04/Mar/2025:20:41:02 +0100",
            "04.03.2025 19:41:02",
            "20250304-19:41:02",
            "Mar 04, 2025 7:41:02 PM",
            "Tue 2025-03-04 19:41:02 UTC",
            "Tue Mar  4 19:41:02 UTC 2025",
            "Tue, 04 Mar 2025 19:41:02 GMT",
            "1741117262",
            "1741117262000",
        ] {
            let line = format!("{text} ok: [web1]");
            assert_eq!(time_length(&line), Some(text.len()), "{text}");
            let time = parser.parse_start_of(&line, None).unwrap();
            assert_eq!(time.at.to_string(), "2025-03-04T19:41:02Z", "{text}");
        }
    }

    #[test]
    fn profile_dates_are_read_in_other_languages() {
        let parser = TimeParser::new(TimeZone::UTC, None, None);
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
