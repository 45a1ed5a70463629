//! Queries whose rows are read into structs or single values.

use super::driver::{Driver, placeholders};
use super::error::Result;
use super::row::{FromRow, Row};
use super::value::{FromValue, Value};

const MAX_VALUES_PER_IN_LIST: usize = 512;

impl dyn Driver + '_ {
    fn fetch_with<T>(&mut self, sql: &str, parameters: &[Value], read: fn(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.visit_rows(sql, parameters, &mut |row| {
            rows.push(read(row)?);
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn query(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<Row>> {
        self.fetch_with(sql, parameters, Ok)
    }

    pub fn fetch_all<T: FromRow>(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<T>> {
        self.fetch_with(sql, parameters, |mut row| T::from_row(&mut row))
    }

    /// As [`Self::fetch_all`], for a caller that keeps less than the rows.
    pub fn for_each<T: FromRow>(&mut self, sql: &str, parameters: &[Value], mut visit: impl FnMut(T)) -> Result<()> {
        self.visit_rows(sql, parameters, &mut |mut row| T::from_row(&mut row).map(&mut visit))
    }

    pub fn fetch_first<T: FromRow>(&mut self, sql: &str, parameters: &[Value]) -> Result<Option<T>> {
        match self.query(sql, parameters)?.first_mut() {
            Some(row) => Ok(Some(T::from_row(row)?)),
            None => Ok(None),
        }
    }

    /// Reads the first column of the first row. If there is no row, it reads a null.
    pub fn fetch_value<T: FromValue>(&mut self, sql: &str, parameters: &[Value]) -> Result<T> {
        match self.query(sql, parameters)?.into_iter().next() {
            Some(row) => row.into_first_column(),
            None => T::from_value(Value::Null),
        }
    }

    /// Reads the first column of every row.
    pub fn fetch_column<T: FromValue>(&mut self, sql: &str, parameters: &[Value]) -> Result<Vec<T>> {
        self.fetch_with(sql, parameters, Row::into_first_column)
    }

    /// Runs a query that ends in the word `IN`, with `list` after that word. An index must be able to find the rows
    /// of each value. They come in no particular order.
    pub fn fetch_all_in<T: FromRow>(
        &mut self,
        sql: &str,
        parameters: &[Value],
        list: impl IntoIterator<Item: Into<Value>>,
    ) -> Result<Vec<T>> {
        let list: Vec<Value> = list.into_iter().map(Into::into).collect();
        let mut rows = Vec::new();
        for chunk in list.chunks(MAX_VALUES_PER_IN_LIST) {
            // Repeating values up to a power of two leaves few enough distinct statements to cache them all.
            let padded_length = chunk.len().next_power_of_two();
            let mut all_parameters = parameters.to_vec();
            all_parameters.extend(chunk.iter().cycle().take(padded_length).cloned());

            let in_list = placeholders(parameters.len()..all_parameters.len());
            let whole_sql = (self.dialect().look_up_each)(sql, &in_list, &chunk[0]);
            rows.extend(self.fetch_all(&whole_sql, &all_parameters)?);
        }
        Ok(rows)
    }
}
