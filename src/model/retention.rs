//! The rules that say which runs are kept. With no rule, all runs are kept.

use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::{Span, tz::TimeZone};
use serde::Deserialize;

use super::time::Time;

const DEFAULT_KEEP_LABEL: &str = "keep";

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    pub max_age: Option<Age>,
    pub runs_per_series: Option<NonZeroU32>,
    /// A run that did not succeed stays this long, whatever the other rules say.
    pub failed_max_age: Option<Age>,
    /// These rules never remove a run that has this label.
    pub keep_label: Option<String>,
}

impl Retention {
    /// Whether any rule can remove a run. The other two settings only protect runs.
    pub fn is_on(&self) -> bool {
        self.max_age.is_some() || self.runs_per_series.is_some()
    }

    pub fn keep_label(&self) -> &str {
        self.keep_label.as_deref().unwrap_or(DEFAULT_KEEP_LABEL)
    }

    /// Fills each rule that is not set here from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            max_age: self.max_age.or(other.max_age),
            runs_per_series: self.runs_per_series.or(other.runs_per_series),
            failed_max_age: self.failed_max_age.or(other.failed_max_age),
            keep_label: self.keep_label.or(other.keep_label),
        }
    }
}

/// A positive length of time, such as `90d` or `6mo`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Age(Span);

#[derive(Debug, thiserror::Error)]
pub enum InvalidAge {
    #[error("{0:?} could be minutes or months; write min or mo")]
    AmbiguousUnit(String),
    #[error("{0:?} is not an age, such as 90d, 12w, 6mo or 2y")]
    NotAnAge(String),
}

impl Age {
    /// The time this long before `now`. Months and years are counted by the calendar in UTC.
    pub fn before(self, now: Time) -> Time {
        let now = now.timestamp().to_zoned_datetime(TimeZone::UTC);
        let then = now.saturating_sub(self.0);
        then.timestamp().into()
    }

    pub fn after(self, now: Time) -> Time {
        let now = now.timestamp().to_zoned_datetime(TimeZone::UTC);
        let then = now.saturating_add(self.0);
        then.timestamp().into()
    }

    pub fn hours(count: i16) -> Self {
        Self(Span::new().hours(count))
    }
}

impl FromStr for Age {
    type Err = InvalidAge;

    fn from_str(text: &str) -> Result<Self, InvalidAge> {
        let trimmed = text.trim();

        // If "6m" were read as minutes, someone who meant months would lose nearly all their history.
        if let Some(count) = trimmed.strip_suffix(['m', 'M'])
            && count.trim().parse::<u32>().is_ok()
        {
            return Err(InvalidAge::AmbiguousUnit(text.to_owned()));
        }

        match trimmed.parse::<Span>() {
            Ok(span) if span.is_positive() => Ok(Self(span)),
            _ => Err(InvalidAge::NotAnAge(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Age {
    type Error = InvalidAge;

    fn try_from(text: String) -> Result<Self, InvalidAge> {
        text.parse()
    }
}
