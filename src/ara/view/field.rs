//! One field of an ARA object: its SQL, the form of its value, and how lists may use it.

use serde_json::Value;

use crate::ara::id::Key;
use crate::db::{ReadField, Result, Row};
use crate::import::parse_value;
use crate::model::time::{MILLIS_PER_DAY, Time};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Number,
    Flag,
    /// Lists take it with `_before` and `_after`, and can be ordered by it.
    Time,
    /// Lists can be ordered by it.
    Duration,
    /// The SQL gives the number of a part of the same run, and the form has its id.
    Part,
    Json,
}

/// How a filter of the field's name compares.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    Uuid,
    /// These two ignore case.
    Contains,
    WholeText,
    /// The filter may be repeated, each time with one of these words.
    OneOf(&'static [&'static str]),
    /// The filter's name ends in `__gt` or `__lt`.
    Bounds,
}

pub struct Field {
    /// The form has a name such as `items.tasks` inside an object.
    pub name: &'static str,
    pub kind: Kind,
    pub sql: String,
    pub comparison: Option<Comparison>,
    pub is_sortable: bool,
    pub is_shown: bool,
}

impl Field {
    pub fn new(name: &'static str, kind: Kind, sql: impl Into<String>) -> Self {
        Self {
            name,
            kind,
            sql: sql.into(),
            comparison: None,
            is_sortable: matches!(kind, Kind::Time | Kind::Duration),
            is_shown: true,
        }
    }

    pub fn filtered(mut self, comparison: Comparison) -> Self {
        self.comparison = Some(comparison);
        self
    }

    pub fn sortable(mut self) -> Self {
        self.is_sortable = true;
        self
    }

    /// Makes it a filter that the form does not have.
    pub fn hidden(mut self) -> Self {
        self.is_shown = false;
        self
    }

    /// Reads the field from the row of the object that has this key.
    pub fn read(&self, row: &mut Row, key: Key) -> Result<Value> {
        let name = self.name;
        let value = match self.kind {
            Kind::Text => Option::<String>::read_field(row, name)?.into(),
            Kind::Number => Option::<i64>::read_field(row, name)?.into(),
            Kind::Flag => Option::<bool>::read_field(row, name)?.into(),
            Kind::Time => Option::read_field(row, name)?.map(time_text).into(),
            Kind::Duration => Option::read_field(row, name)?.map(duration_text).into(),
            Kind::Part => Option::read_field(row, name)?
                .map(|number| key.sibling(number).id())
                .into(),
            Kind::Json => Option::<String>::read_field(row, name)?
                .as_deref()
                .map(parse_value)
                .into(),
        };
        Ok(value)
    }
}

fn time_text(time: Time) -> String {
    time.timestamp().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string()
}

/// ARA leaves out a fraction of zero, which its own command then cannot read. Here there always is one.
fn duration_text(millis: i64) -> String {
    let millis = millis.max(0);
    let time_of_day = Time::from_millis(millis % MILLIS_PER_DAY).timestamp();
    let text = time_of_day.strftime("%H:%M:%S%.6f");
    match millis / MILLIS_PER_DAY {
        0 => text.to_string(),
        days => format!("{days} {text}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_has_six_decimals_and_its_days_apart() {
        assert_eq!(duration_text(61_000), "00:01:01.000000");
        assert_eq!(duration_text(2 * MILLIS_PER_DAY + 3_600_005), "2 01:00:00.005000");
        assert_eq!(duration_text(-5), "00:00:00.000000");
    }
}
