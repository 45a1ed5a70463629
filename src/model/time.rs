//! Instants to the millisecond, written as RFC 3339 in UTC.

use std::fmt;

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

pub const MILLIS_PER_SECOND: i64 = 1000;
pub const MILLIS_PER_DAY: i64 = 24 * 60 * 60 * MILLIS_PER_SECOND;

// The number is milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Time(i64);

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
