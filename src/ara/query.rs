//! Turns the parameters of a list into conditions on its view, and into its order. As in ARA, a parameter that is
//! unknown or empty is ignored.

use jiff::tz::TimeZone;

use super::collection::Collection;
use super::error::{Error, Result};
use super::forms::exceptions;
use super::id::Key;
use super::lookup::{field_value, keys};
use super::view::{Comparison, Field, Kind, Scope, View};
use crate::import::ara::objects::AraTime;
use crate::model::id::RunId;
use crate::model::limits::{MAX_FILTER_VALUE_BYTES, MAX_VALUES_PER_FILTER};
use crate::query::filter::Pattern;
use crate::store::{Conditions, Reader, escape_for_like, has_label};

/// The endings of the filters that bound a time or a count, each with its operator.
const TIME_BOUNDS: [(&str, &str); 2] = [("_before", "<="), ("_after", ">=")];
const COUNT_BOUNDS: [(&str, &str); 2] = [("__lt", "<"), ("__gt", ">")];

pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(query: &str) -> Result<Self> {
        let mut pairs: Vec<(String, String)> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        pairs.retain(|(_, value)| !value.is_empty());
        if pairs.len() > MAX_VALUES_PER_FILTER {
            return Err(Error::invalid(
                "detail",
                format!("a list takes {MAX_VALUES_PER_FILTER} parameters at most"),
            ));
        }
        if let Some((name, _)) = pairs.iter().find(|(_, value)| value.len() > MAX_FILTER_VALUE_BYTES) {
            return Err(Error::invalid(
                name,
                format!("a value may have {MAX_FILTER_VALUE_BYTES} bytes at most"),
            ));
        }
        Ok(Self(pairs))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(own_name, _)| own_name == name);
        named.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).last()
    }

    pub fn number(&self, name: &str) -> Result<Option<i64>> {
        self.get(name).map(|text| whole_number(name, text)).transpose()
    }

    /// The same query string, for another page.
    pub fn with_page(&self, limit: i64, offset: i64) -> String {
        let others = self.0.iter().filter(|(name, _)| name != "limit" && name != "offset");
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(others).append_pair("limit", &limit.to_string());
        if offset > 0 {
            query.append_pair("offset", &offset.to_string());
        }
        query.finish()
    }
}

fn whole_number(name: &str, text: &str) -> Result<i64> {
    let parsed = text.trim().parse();
    parsed.map_err(|_| Error::invalid(name, "it must be a whole number"))
}

pub fn filtered_view(reader: &mut Reader, collection: Collection, parameters: &Parameters) -> Result<View> {
    let mut scope = Scope::default();
    if collection == Collection::Hosts {
        scope.run = parameters.number("playbook")?.map(RunId);
    }
    let mut view = View::new(reader, collection, scope);
    for field in &view.fields {
        filter_by_field(&mut view.conditions, field, parameters)?;
    }

    match collection {
        Collection::Playbooks => filter_by_label(&mut view.conditions, parameters),
        Collection::Tasks => filter_by_exceptions(reader, &mut view, parameters)?,
        Collection::Results => filter_by_delegate(reader, &mut view.conditions, parameters)?,
        Collection::LatestHosts => {
            for field in view.fields.iter().filter(|field| field.kind == Kind::Time) {
                filter_by_time(&mut view.conditions, field, "host__", parameters)?;
            }
        }
        _ => {}
    }
    Ok(view)
}

fn filter_by_field(conditions: &mut Conditions, field: &Field, parameters: &Parameters) -> Result<()> {
    let name = field.name;
    let sql = format!("({})", field.sql);
    match (field.comparison, parameters.get(name)) {
        (None, _) if field.kind == Kind::Time => filter_by_time(conditions, field, "", parameters)?,
        (Some(Comparison::Bounds), _) => {
            for (ending, operator) in COUNT_BOUNDS {
                if let Some(bound) = parameters.number(&format!("{name}{ending}"))? {
                    conditions.compare(&sql, operator, bound);
                }
            }
        }
        (None, _) | (_, None) => {}
        (Some(Comparison::Equal), Some(text)) => filter_by_equality(conditions, field, text)?,
        (Some(Comparison::Uuid), Some(text)) => {
            let uuid: uuid::Uuid = text.parse().map_err(|_| Error::invalid(name, "it must be a uuid"))?;
            conditions.compare(&field.sql, "=", uuid);
        }
        (Some(Comparison::Contains), Some(text)) => {
            let condition = conditions.like(&sql, format!("%{}%", escape_for_like(text)));
            conditions.add(condition);
        }
        (Some(Comparison::WholeText), Some(text)) => {
            let condition = conditions.like(&sql, escape_for_like(text));
            conditions.add(condition);
        }
        (Some(Comparison::OneOf(choices)), Some(_)) => {
            let words: Vec<&str> = parameters.all(name).collect();
            if let Some(word) = words.iter().find(|word| !choices.contains(word)) {
                return Err(Error::invalid(
                    name,
                    format!("{word:?} is not one of {}", choices.join(", ")),
                ));
            }
            conditions.equals_any(&sql, &words);
        }
    }
    Ok(())
}

fn filter_by_equality(conditions: &mut Conditions, field: &Field, text: &str) -> Result<()> {
    let sql = format!("({})", field.sql);

    match field.kind {
        Kind::Number => conditions.compare(&sql, "=", whole_number(field.name, text)?),
        Kind::Part => {
            let key = Key::of_part(whole_number(field.name, text)?);
            conditions.compare("r.id", "=", key.run);
            conditions.compare(&sql, "=", key.number);
        }
        Kind::Flag => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => conditions.compare(&sql, "=", true),
            "false" | "0" => conditions.compare(&sql, "=", false),
            _ => return Err(Error::invalid(field.name, "it must be true or false")),
        },
        _ => conditions.compare(&sql, "=", text),
    }
    Ok(())
}

/// A time without an offset is in the daemon's zone.
fn filter_by_time(conditions: &mut Conditions, field: &Field, prefix: &str, parameters: &Parameters) -> Result<()> {
    for (ending, operator) in TIME_BOUNDS {
        let name = format!("{prefix}{}{ending}", field.name);
        if let Some(text) = parameters.get(&name) {
            let bound = AraTime::parse(text, &TimeZone::system()).map_err(|reason| Error::invalid(&name, reason))?;
            conditions.compare(&format!("({})", field.sql), operator, bound.time());
        }
    }
    Ok(())
}

fn filter_by_label(conditions: &mut Conditions, parameters: &Parameters) {
    if let Some(label) = parameters.get("label") {
        let is_matching = conditions.like("l.label", escape_for_like(label));
        conditions.add(has_label("r.run_key", &is_matching));
    }
}

fn filter_by_delegate(reader: &mut Reader, conditions: &mut Conditions, parameters: &Parameters) -> Result<()> {
    let Some(host) = parameters.number("delegated_to")?.map(Key::of_part) else {
        return Ok(());
    };
    let name = field_value(reader, Collection::Hosts, host, "name").map_err(|error| error.in_field("delegated_to"))?;
    conditions.compare("r.id", "=", host.run);
    conditions.filter_delegates(&[Pattern::exact(name.as_str().unwrap_or_default())]);
    Ok(())
}

/// Exceptions are inside payloads, so those of each failed task that passes the other filters are read.
fn filter_by_exceptions(reader: &mut Reader, view: &mut View, parameters: &Parameters) -> Result<()> {
    let above = parameters.number("exceptions_count__gt")?;
    let below = parameters.number("exceptions_count__lt")?;
    if above.is_none() && below.is_none() {
        return Ok(());
    }
    let is_wanted = |count: i64| above.is_none_or(|bound| count > bound) && below.is_none_or(|bound| count < bound);

    let all_tasks = view.conditions.clone();
    let went_wrong_count = &view.field("went_wrong_count").expect("tasks have this field").sql;
    view.conditions.add(format!("{went_wrong_count} > 0"));
    let mut unlike_others = Vec::new();
    for task in keys(reader, view, "")? {
        if is_wanted(exceptions(reader, task)?.len() as i64) != is_wanted(0) {
            unlike_others.push(task.id());
        }
    }

    view.conditions = all_tasks;
    let id = Key::sql(view.number);
    let is_unlike = view
        .conditions
        .subclause(|inner| inner.is_among(&id, unlike_others, reader.dialect()));
    let negation = if is_wanted(0) { "NOT" } else { "" };
    view.conditions
        .add(format!("{negation} ({})", is_unlike.unwrap_or_default()));
    Ok(())
}

/// The ORDER BY clause. Objects that are alike are in the order of their ids, in the direction of the last field.
pub fn order(view: &View, collection: Collection, parameters: &Parameters) -> Result<String> {
    let is_timed = view.field("started").is_some();
    let order = parameters.get("order").unwrap_or(if is_timed { "-id" } else { "id" });

    let mut terms = Vec::new();
    let mut direction = "";
    for word in order.split(',').map(str::trim) {
        let name = word.trim_start_matches('-');
        // As in ARA on SQLite, a null is less than any value.
        direction = if word.starts_with('-') { "DESC" } else { "ASC" };
        let nulls = if word.starts_with('-') {
            "NULLS LAST"
        } else {
            "NULLS FIRST"
        };
        match view.field(name).filter(|field| field.is_sortable) {
            Some(field) => terms.push(format!("{} {direction} {nulls}", field.sql)),
            None if name == "id" => break,
            None => {
                let sortable = view.fields.iter().filter(|field| field.is_sortable);
                let names: Vec<_> = sortable.map(|field| field.name).collect();
                return Err(Error::invalid(
                    "order",
                    format!("{name:?} is not one of id, {}", names.join(", ")),
                ));
            }
        }
    }
    terms.push(format!("r.id {direction}"));
    if collection != Collection::Playbooks {
        terms.push(format!("{} {direction}", view.number));
    }
    Ok(format!("ORDER BY {}", terms.join(", ")))
}
