//! Which runs are kept. With no rule, all are.

use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::{Span, tz::TimeZone};
use serde::Deserialize;

use super::time::Time;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retention {
    pub max_age: Option<Age>,
    pub runs_per_series: Option<NonZeroU32>,
    /// A run that did not succeed stays this long, whatever the other rules say.
    pub failed_max_age: Option<Age>,
    pub keep_label: Option<String>,
}

impl Retention {
    pub fn is_on(&self) -> bool {
        self.max_age.is_some() || self.runs_per_series.is_some()
    }

    pub fn keep_label(&self) -> &str {
        self.keep_label.as_deref().unwrap_or("keep")
    }

    /// Each rule that this lacks is taken from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            max_age: self.max_age.or(other.max_age),
            runs_per_series: self.runs_per_series.or(other.runs_per_series),
            failed_max_age: self.failed_max_age.or(other.failed_max_age),
            keep_label: self.keep_label.or(other.keep_label),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Age(Span);

impl Age {
    pub fn before(self, now: Time) -> Time {
        now.timestamp()
            .to_zoned_datetime(TimeZone::UTC)
            .saturating_sub(self.0)
            .timestamp()
            .into()
    }
}

impl FromStr for Age {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Read as minutes, "6m" would delete nearly everything of someone who meant months.
        if text
            .trim()
            .strip_suffix(['m', 'M'])
            .is_some_and(|count| count.trim().parse::<u32>().is_ok())
        {
            return Err(format!("{text:?} could be minutes or months; write min or mo"));
        }
        let span = text.trim().parse::<Span>().ok().filter(|span| span.is_positive());
        span.map(Self)
            .ok_or_else(|| format!("{text:?} is not an age, such as 90d, 12w, 6mo or 2y"))
    }
}

impl TryFrom<String> for Age {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
