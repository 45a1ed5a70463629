//! Rows as structs. Each field is read and written by its column's name, so the order of columns never matters.
//!
//! [`row!`] declares a struct that a query can be read into, and [`stored_row!`] one that can also be written:
//!
//! ```text
//! row! {
//!     struct Host {
//!         name: String,
//!         // This field's column has another name.
//!         is_deleted as "deleted": bool,
//!         // This field's type is a row itself, so it stands for all of that row's columns.
//!         counts: CountColumns,
//!     }
//! }
//!
//! let sql = format!("SELECT {} FROM hosts h", Host::select_list("h"));
//! let hosts: Vec<Host> = db.fetch_all(&sql, &[])?;
//! ```

use std::sync::Arc;

use super::error::{Error, Result};
use super::value::{FromValue, Value};

/// The names of a query's columns, which all its rows share.
#[derive(Clone)]
pub(super) struct ColumnNames(Arc<[String]>);

impl ColumnNames {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(str::to_owned).collect())
    }
}

/// One row as a driver gave it.
pub struct Row {
    names: ColumnNames,
    /// A value is moved out when it is read, which leaves `None`.
    values: Vec<Option<Value>>,
    /// Columns are mostly read in order, so the one after the last that was read is tried first.
    next_index: usize,
}

impl Row {
    pub(super) fn new(names: ColumnNames, values: Vec<Value>) -> Self {
        Self {
            names,
            values: values.into_iter().map(Some).collect(),
            next_index: 0,
        }
    }

    /// Reads the only column of a query that has one.
    pub(super) fn into_first_column<T: FromValue>(self) -> Result<T> {
        let value = self.values.into_iter().next().flatten();
        T::from_value(value.unwrap_or(Value::Null))
    }

    fn take_column(&mut self, name: &'static str) -> Result<Value> {
        let index = self.index_of(name).ok_or(Error::MissingColumn(name))?;
        self.next_index = index + 1;
        self.values[index].take().ok_or(Error::MissingColumn(name))
    }

    fn index_of(&self, wanted: &str) -> Option<usize> {
        let names = &self.names.0;
        debug_assert!(
            names.iter().filter(|name| *name == wanted).count() <= 1,
            "the query has two columns named {wanted}"
        );
        if names.get(self.next_index).is_some_and(|name| name == wanted) {
            return Some(self.next_index);
        }
        names.iter().position(|name| name == wanted)
    }
}

/// A struct that a query's row can be read into. [`row!`] implements it.
pub trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;

    fn column_names() -> Vec<&'static str>;

    /// The columns as a SELECT lists them, each taken from the table with this name or alias: `t.number, t.name`.
    fn select_list(table: &str) -> String {
        let mut list = String::new();
        for name in Self::column_names() {
            let separator = if list.is_empty() { "" } else { ", " };
            list.extend([separator, table, ".", name]);
        }
        list
    }
}

/// A struct that can also be written. [`stored_row!`] implements it.
pub trait ToRow: FromRow {
    /// Appends a value for each column, in the order of [`FromRow::column_names`].
    fn write_values(self, values: &mut Vec<Value>);
}

/// The type of a row's field: either one column's value, or another row, which ignores the name that it is given.
pub trait ReadField: Sized {
    fn read_field(row: &mut Row, column: &'static str) -> Result<Self>;

    fn add_column_names(column: &'static str, names: &mut Vec<&'static str>);
}

impl<T: FromValue> ReadField for T {
    fn read_field(row: &mut Row, column: &'static str) -> Result<Self> {
        T::from_value(row.take_column(column)?)
    }

    fn add_column_names(column: &'static str, names: &mut Vec<&'static str>) {
        names.push(column);
    }
}

/// The type of a stored row's field: either one column's value, or another stored row.
pub trait WriteField {
    fn write_field(self, values: &mut Vec<Value>);
}

impl<T: Into<Value>> WriteField for T {
    fn write_field(self, values: &mut Vec<Value>) {
        values.push(self.into());
    }
}

/// A field's column has the field's name, unless another is given.
macro_rules! column_name {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident $column:literal) => {
        $column
    };
}
pub(crate) use column_name;

/// Declares a struct that can be read from a query. The top of this file has an example.
macro_rules! row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident $(as $column:literal)?: $type:ty,)+
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type,)+
        }

        impl $crate::db::FromRow for $name {
            fn from_row(row: &mut $crate::db::Row) -> $crate::db::Result<Self> {
                Ok(Self {
                    $($field: $crate::db::ReadField::read_field(row, $crate::db::column_name!($field $($column)?))?,)+
                })
            }

            fn column_names() -> Vec<&'static str> {
                let mut names = Vec::new();
                $(
                    let column = $crate::db::column_name!($field $($column)?);
                    <$type as $crate::db::ReadField>::add_column_names(column, &mut names);
                )+
                names
            }
        }

        impl $crate::db::ReadField for $name {
            fn read_field(row: &mut $crate::db::Row, _: &'static str) -> $crate::db::Result<Self> {
                $crate::db::FromRow::from_row(row)
            }

            fn add_column_names(_: &'static str, names: &mut Vec<&'static str>) {
                names.extend(<Self as $crate::db::FromRow>::column_names());
            }
        }
    };
}
pub(crate) use row;

/// Declares a struct as [`row!`] does, which can also be written.
macro_rules! stored_row {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident $(as $column:literal)?: $type:ty,)+
        }
    ) => {
        $crate::db::row! {
            $(#[$attribute])*
            $visibility struct $name {
                $($(#[$field_attribute])* $field_visibility $field $(as $column)?: $type,)+
            }
        }

        impl $crate::db::ToRow for $name {
            fn write_values(self, values: &mut Vec<$crate::db::Value>) {
                $($crate::db::WriteField::write_field(self.$field, values);)+
            }
        }

        impl $crate::db::WriteField for $name {
            fn write_field(self, values: &mut Vec<$crate::db::Value>) {
                $crate::db::ToRow::write_values(self, values);
            }
        }
    };
}
pub(crate) use stored_row;

#[cfg(test)]
mod tests {
    use super::*;

    stored_row! {
        #[derive(Debug, PartialEq)]
        struct Span {
            first: u32,
            last: u32,
        }
    }

    stored_row! {
        #[derive(Debug, PartialEq)]
        struct Task {
            number: u32,
            results: Span,
            play as "play_no": Option<u32>,
        }
    }

    const TASK: Task = Task {
        number: 1,
        results: Span { first: 2, last: 3 },
        play: Some(4),
    };

    fn read(names: &[&str], numbers: &[i64]) -> Result<Task> {
        let values = numbers.iter().copied().map(Value::Int).collect();
        Task::from_row(&mut Row::new(ColumnNames::new(names.iter().copied()), values))
    }

    #[test]
    fn values_are_written_in_the_order_of_the_names() {
        let mut values = Vec::new();
        TASK.write_values(&mut values);
        assert_eq!(Task::select_list("t"), "t.number, t.first, t.last, t.play_no");
        assert_eq!(values, [1, 2, 3, 4].map(Value::Int));
    }

    #[test]
    fn columns_are_read_by_name_in_any_order() {
        let task = read(&["last", "play_no", "other", "number", "first"], &[3, 4, 9, 1, 2]);
        assert_eq!(task.unwrap(), TASK);
    }

    #[test]
    fn a_column_that_the_query_lacks_is_an_error_even_if_it_may_be_null() {
        let task = read(&["number", "first", "last"], &[1, 2, 3]);
        assert!(matches!(task, Err(Error::MissingColumn("play_no"))));
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "two columns named number")]
    fn a_name_that_two_columns_have_is_caught() {
        read(&["number", "first", "last", "play_no", "number"], &[1, 2, 3, 4, 5]).unwrap();
    }
}
