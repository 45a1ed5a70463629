//! Statements that write whole rows, made from the rows' own declarations.

use std::cell::RefCell;
use std::collections::HashMap;

use super::driver::{Driver, placeholders};
use super::error::Result;
use super::row::ToRow;
use super::value::{FromValue, Value};

/// Both databases take more parameters in one statement, but it would be slow to prepare.
const MAX_PARAMETERS_PER_INSERT: usize = 1000;

/// The row of a table, without the column that the database numbers by itself, if there is one.
pub trait Table: ToRow {
    const NAME: &str;
    /// An upsert does not set these. SQLite rewrites an index for each column that is set, changed or not.
    const FIXED_COLUMNS: &[&str] = &[];
}

/// What an INSERT does with a row whose key is taken.
#[derive(Clone, Copy)]
pub(super) enum OnConflict<'a> {
    Fail,
    Skip,
    /// Overwrites the row that has the same values in the `key` columns, apart from the `kept` ones.
    Overwrite {
        key: &'a [&'a str],
        kept: &'a [&'a str],
    },
}

impl OnConflict<'_> {
    fn clause(self, columns: &[&str]) -> String {
        match self {
            Self::Fail => String::new(),
            Self::Skip => "ON CONFLICT DO NOTHING".to_owned(),
            Self::Overwrite { key, kept } => {
                let other_columns = columns
                    .iter()
                    .filter(|column| !key.contains(column) && !kept.contains(column));
                let assignments: Vec<_> = other_columns.map(|name| format!("{name} = excluded.{name}")).collect();
                format!(
                    "ON CONFLICT ({}) DO UPDATE SET {}",
                    key.join(", "),
                    assignments.join(", ")
                )
            }
        }
    }
}

fn values_of<T: ToRow>(rows: impl IntoIterator<Item = T>, column_count: usize) -> Vec<Value> {
    let rows = rows.into_iter();
    let mut values = Vec::with_capacity(rows.size_hint().0 * column_count);
    for row in rows {
        row.write_values(&mut values);
    }
    values
}

impl dyn Driver + '_ {
    pub fn insert<T: Table>(&mut self, rows: impl IntoIterator<Item = T>) -> Result<()> {
        let columns = T::column_names();
        let values = values_of(rows, columns.len());
        self.bulk_insert(T::NAME, &columns, &values)
    }

    /// Inserts a row, unless it would break a unique index.
    pub fn insert_if_new<T: Table>(&mut self, row: T) -> Result<()> {
        let columns = T::column_names();
        let values = values_of([row], columns.len());
        self.insert_by_statements(T::NAME, &columns, &values, OnConflict::Skip)
    }

    /// Inserts rows, and overwrites those that have the same values in the `key` columns.
    pub fn upsert<T: Table>(&mut self, key: &[&str], rows: impl IntoIterator<Item = T>) -> Result<()> {
        let columns = T::column_names();
        let values = values_of(rows, columns.len());
        self.insert_by_statements(
            T::NAME,
            &columns,
            &values,
            OnConflict::Overwrite {
                key,
                kept: T::FIXED_COLUMNS,
            },
        )
    }

    /// Inserts a row, and gives the number that the database put in `key_column`.
    pub fn insert_returning<T: Table, K: FromValue>(&mut self, key_column: &str, row: T) -> Result<K> {
        let columns = T::column_names();
        let values = values_of([row], columns.len());
        let sql = format!(
            "INSERT INTO {table} ({columns}) VALUES ({placeholders}) RETURNING {key_column}",
            table = T::NAME,
            columns = columns.join(", "),
            placeholders = placeholders(0..values.len()),
        );
        self.fetch_value(&sql, &values)
    }

    /// Overwrites the row that has `key` in `key_column`.
    pub fn update<T: Table>(&mut self, key_column: &str, key: impl Into<Value>, row: T) -> Result<()> {
        let columns = T::column_names();
        let mut values = values_of([row], columns.len());
        values.push(key.into());
        let sql = format!(
            "UPDATE {table} SET ({columns}) = ({placeholders}) WHERE {key_column} = ?{key_position}",
            table = T::NAME,
            placeholders = placeholders(0..columns.len()),
            columns = columns.join(", "),
            key_position = values.len(),
        );
        self.execute(&sql, &values)?;
        Ok(())
    }

    /// Inserts rows with statements of many rows each. `values` holds one row after another.
    pub(super) fn insert_by_statements(
        &mut self,
        table: &str,
        columns: &[&str],
        values: &[Value],
        on_conflict: OnConflict,
    ) -> Result<()> {
        let mut remaining = values;
        while !remaining.is_empty() {
            // Rounding down to a power of two leaves few enough distinct statements to cache them all.
            let rows_that_fit = remaining.len().min(MAX_PARAMETERS_PER_INSERT) / columns.len();
            let row_count = 1 << rows_that_fit.ilog2();
            let sql = format!(
                "{} {}",
                self.dialect().insert,
                insert_clauses(table, columns, row_count, on_conflict)
            );

            let mut chunks = remaining.chunks_exact(row_count * columns.len());
            for chunk in &mut chunks {
                self.execute(&sql, chunk)?;
            }
            remaining = chunks.remainder();
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    row_count: usize,
    column_count: usize,
}

thread_local! {
    // Writing out a thousand placeholders again for each statement would slow an import down.
    static PLACEHOLDER_ROWS: RefCell<HashMap<Shape, String>> = RefCell::default();
}

fn insert_clauses(table: &str, columns: &[&str], row_count: usize, on_conflict: OnConflict) -> String {
    let shape = Shape {
        row_count,
        column_count: columns.len(),
    };
    PLACEHOLDER_ROWS.with_borrow_mut(|known| {
        let rows = known.entry(shape).or_insert_with(|| placeholder_rows(shape));
        format!(
            "INTO {table} ({}) VALUES {rows} {}",
            columns.join(", "),
            on_conflict.clause(columns)
        )
    })
}

fn placeholder_rows(shape: Shape) -> String {
    let mut rows = Vec::new();
    for row in 0..shape.row_count {
        let first = row * shape.column_count;
        rows.push(format!("({})", placeholders(first..first + shape.column_count)));
    }
    rows.join(", ")
}
