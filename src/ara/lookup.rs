//! Small questions about one run, which both reading and recording ask.

use super::collection::Collection;
use super::error::{Error, Result};
use super::id::Key;
use super::view::{Scope, View};
use crate::db::{FromRow, FromValue, ReadField, Row, Value};
use crate::model::id::RunId;
use crate::store::{Conditions, Reader, Select};

/// A query of the rows `a` that one visible run has in a table.
pub struct Parts {
    joins: String,
    conditions: Conditions,
}

impl Parts {
    pub fn of(table: &str, run: RunId) -> Self {
        Self::of_any_run(table).with("r.id", run)
    }

    pub fn of_any_run(table: &str) -> Self {
        Self {
            joins: format!("JOIN {table} a ON a.run_key = r.run_key"),
            conditions: Conditions::default(),
        }
    }

    /// The part that has this key.
    pub fn numbered(table: &str, key: Key) -> Self {
        Self::of(table, key.run).with("a.number", key.number)
    }

    pub fn joining(mut self, join: &str) -> Self {
        self.joins = format!("{} {join}", self.joins);
        self
    }

    /// Keeps the rows in which the expression has this value.
    pub fn with(self, expression: &str, value: impl Into<Value>) -> Self {
        self.comparing(expression, "=", value)
    }

    pub fn comparing(mut self, expression: &str, operator: &str, value: impl Into<Value>) -> Self {
        self.conditions.compare(expression, operator, value);
        self
    }

    pub fn meeting(mut self, condition: impl Into<String>) -> Self {
        self.conditions.add(condition);
        self
    }

    pub fn all<T: FromRow>(self, reader: &mut Reader, columns: &str, ending: &str) -> Result<Vec<T>> {
        let rows = self.rows(reader, columns, ending)?;
        Ok(rows
            .into_iter()
            .map(|mut row| T::from_row(&mut row))
            .collect::<crate::db::Result<_>>()?)
    }

    pub fn first<T: FromRow>(self, reader: &mut Reader, columns: &str) -> Result<Option<T>> {
        Ok(self.all(reader, columns, "LIMIT 1")?.pop())
    }

    pub fn column<T: FromValue>(self, reader: &mut Reader, expression: &str, ending: &str) -> Result<Vec<T>> {
        let rows = self.rows(reader, &format!("{expression} AS value"), ending)?;
        Ok(rows
            .into_iter()
            .map(|mut row| T::read_field(&mut row, "value"))
            .collect::<crate::db::Result<_>>()?)
    }

    /// The expression's value in the first row, unless there is no row or the value is null.
    pub fn value<T: FromValue>(self, reader: &mut Reader, expression: &str) -> Result<Option<T>> {
        let values: Vec<Option<T>> = self.column(reader, expression, "LIMIT 1")?;
        Ok(values.into_iter().next().flatten())
    }

    fn rows(self, reader: &mut Reader, columns: &str, ending: &str) -> Result<Vec<Row>> {
        let select = Select {
            columns,
            joins: &self.joins,
            conditions: self.conditions,
            ending,
        };
        Ok(reader.select(select)?)
    }
}

/// The keys of a view's objects. `ending` orders and limits them.
pub fn keys(reader: &mut Reader, view: &View, ending: &str) -> Result<Vec<Key>> {
    let columns = format!("r.id AS run, {} AS number", view.number);
    let mut keys = Vec::new();
    for mut row in view.select(reader, &columns, ending)? {
        keys.push(Key::from_row(&mut row)?);
    }
    Ok(keys)
}

pub fn first_key(reader: &mut Reader, collection: Collection, scope: Scope) -> Result<Option<Key>> {
    let view = View::new(reader, collection, scope);
    Ok(keys(reader, &view, "LIMIT 1")?.pop())
}

pub fn host_key(reader: &mut Reader, run: RunId, name: &str) -> Result<Option<Key>> {
    let scope = Scope {
        run: Some(run),
        number: None,
        host_name: Some(name),
    };
    first_key(reader, Collection::Hosts, scope)
}

/// One field of an object, shown or not.
pub fn field_value(reader: &mut Reader, collection: Collection, key: Key, name: &str) -> Result<serde_json::Value> {
    let view = View::new(reader, collection, key.into());
    let field = view.field(name).expect("the view has this field");
    let mut rows = view.select(reader, &format!("{} AS \"{name}\"", field.sql), "")?;
    let row = rows.first_mut().ok_or(Error::NotFound)?;
    Ok(field.read(row, key)?)
}
