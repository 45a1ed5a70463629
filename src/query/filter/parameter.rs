//! One parameter of a list: how its value is checked and where in the [`Filter`] it goes.

use jiff::tz::TimeZone;

use super::{FactFilter, Filter, Pattern};
use crate::model::facts::FactKey;
use crate::model::limits::{MAX_FILTER_VALUE_BYTES, MAX_SEARCH_BYTES, MAX_VALUES_PER_FILTER};
use crate::model::status::{UnknownWord, Vocabulary};
use crate::model::time::Time;
use crate::model::time_input::{Edge, InvalidTime, parse_time};
use crate::query::search::Search;

pub struct Parameter {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
}

/// Selects the field of a filter that a parameter fills.
type FieldOf<T> = fn(&mut Filter) -> &mut T;

/// Parses one word and adds it to a filter.
type AddWord = fn(&mut Filter, &str) -> Result<(), FilterError>;

/// The kind of value that a parameter takes.
pub enum Kind {
    /// Text in which `*` and `?` are wildcards.
    Pattern(FieldOf<Vec<Pattern>>),
    /// `true` or `false`. As a flag it takes no value.
    Switch(fn(&mut Filter, bool)),
    /// One of the given words, or several joined by commas.
    Choice(&'static [&'static str], AddWord),
    /// The given edge of a period.
    Time(Edge, FieldOf<Option<Time>>),
    Search,
    /// `KEY=PATTERN`.
    Fact,
    /// The number of a part of a run, such as a task.
    Number(FieldOf<Vec<u32>>),
    /// A number from 1 up to the given maximum.
    Count(usize, FieldOf<Option<usize>>),
}

/// Why a parameter's value was refused. The caller adds the parameter's name.
#[derive(Debug, thiserror::Error)]
pub enum FilterError {
    #[error("the value is empty; leave the filter out instead")]
    Empty,
    #[error("longer than {max_bytes} bytes")]
    TooLong { max_bytes: usize },
    #[error("given more than {MAX_VALUES_PER_FILTER} times")]
    TooManyValues,
    #[error("{value:?} is not a number from 1 to {max}")]
    NotACount { value: String, max: usize },
    #[error("{0:?} is not KEY=PATTERN, such as ansible_kernel=6.1*")]
    NotAFact(String),
    #[error("{0:?} is not true or false")]
    NotABoolean(String),
    #[error(transparent)]
    Word(#[from] UnknownWord),
    #[error(transparent)]
    Time(#[from] InvalidTime),
}

impl Parameter {
    /// Checks one value of this parameter and adds it to `filter`.
    pub fn add_to(&self, filter: &mut Filter, value: &str) -> Result<(), FilterError> {
        self.check_length(value)?;

        match self.kind {
            Kind::Pattern(field) => {
                let pattern = Pattern {
                    text: value.to_owned(),
                    is_exact: filter.are_names_exact,
                };
                push_value(field(filter), pattern)?;
            }
            Kind::Switch(set) => set(filter, parse_boolean(value)?),
            Kind::Search => push_value(&mut filter.searches, Search::new(value))?,
            Kind::Fact => add_fact(filter, value)?,
            Kind::Number(field) => push_value(field(filter), parse_position(value)?)?,
            Kind::Count(max, field) => *field(filter) = Some(parse_count(value, max)?),
            Kind::Choice(_, add_word) => {
                for word in value.split(',') {
                    add_word(filter, word)?;
                }
            }
            Kind::Time(edge, field) => {
                let time = parse_time(value, edge, &TimeZone::UTC)?;
                widen_period(field(filter), edge, time);
            }
        }
        Ok(())
    }

    fn check_length(&self, value: &str) -> Result<(), FilterError> {
        if value.is_empty() {
            return Err(FilterError::Empty);
        }
        let max_bytes = match self.kind {
            Kind::Search => MAX_SEARCH_BYTES,
            _ => MAX_FILTER_VALUE_BYTES,
        };
        if value.len() > max_bytes {
            return Err(FilterError::TooLong { max_bytes });
        }
        Ok(())
    }
}

/// Parses a whole number from 1 to `max`.
pub fn parse_count(value: &str, max: usize) -> Result<usize, FilterError> {
    match value.parse() {
        Ok(count) if (1..=max).contains(&count) => Ok(count),
        _ => Err(FilterError::NotACount {
            value: value.to_owned(),
            max,
        }),
    }
}

/// Parses the number of a line, a loop item, a task or a result, which is counted from 1.
pub fn parse_position(text: &str) -> Result<u32, FilterError> {
    parse_count(text, u32::MAX as usize).map(|number| number as u32)
}

fn add_fact(filter: &mut Filter, text: &str) -> Result<(), FilterError> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    let (key, value) = pair.ok_or_else(|| FilterError::NotAFact(text.to_owned()))?;
    let key = FactKey::new(key);
    let pattern = Pattern {
        text: value.trim().to_owned(),
        is_exact: filter.are_names_exact,
    };
    if let Some(same_key) = filter.facts.iter_mut().find(|fact| fact.key == key) {
        return push_value(&mut same_key.values, pattern);
    }
    let values = vec![pattern];
    push_value(&mut filter.facts, FactFilter { key, values })
}

pub(super) fn add_choice<T: Vocabulary + PartialEq>(choices: &mut Vec<T>, word: &str) -> Result<(), FilterError> {
    push_if_new(choices, T::parse(word)?);
    Ok(())
}

pub(super) fn add_boolean(choices: &mut Vec<bool>, word: &str) -> Result<(), FilterError> {
    push_if_new(choices, parse_boolean(word)?);
    Ok(())
}

pub fn parse_boolean(word: &str) -> Result<bool, FilterError> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" => Ok(false),
        _ => Err(FilterError::NotABoolean(word.to_owned())),
    }
}

fn push_value<T>(values: &mut Vec<T>, value: T) -> Result<(), FilterError> {
    if values.len() == MAX_VALUES_PER_FILTER {
        return Err(FilterError::TooManyValues);
    }
    values.push(value);
    Ok(())
}

fn push_if_new<T: PartialEq>(choices: &mut Vec<T>, choice: T) {
    if !choices.contains(&choice) {
        choices.push(choice);
    }
}

/// Sets one edge of a period. A repeated parameter means "any of", so the earliest start and the latest end are kept.
fn widen_period(bound: &mut Option<Time>, edge: Edge, time: Time) {
    let previous = bound.unwrap_or(time);
    *bound = match edge {
        Edge::Start => Some(previous.min(time)),
        Edge::End => Some(previous.max(time)),
    };
}
