//! Queries that an adapter puts together for itself. Each begins with the visible runs, so it can reach no others.

use super::Reader;
use crate::db::{Dialect, Row};
use crate::query::filter::Filter;
use crate::store::conditions::Conditions;
use crate::store::error::Result;

/// The parts of `SELECT columns FROM runs r joins WHERE conditions ending`.
pub struct Select<'a> {
    pub columns: &'a str,
    pub joins: &'a str,
    pub conditions: Conditions,
    pub ending: &'a str,
}

impl Reader<'_> {
    pub fn dialect(&self) -> &'static Dialect {
        self.db.dialect()
    }

    /// The condition that the run `r` is visible, for a subquery that has runs of its own.
    pub fn is_visible(&self, conditions: &mut Conditions) -> String {
        let clause = conditions.subclause(|inner| inner.filter_runs(&Filter::default(), &self.visibility));
        clause.unwrap_or_default()
    }

    pub fn select(&mut self, select: Select) -> Result<Vec<Row>> {
        let Select {
            columns,
            joins,
            mut conditions,
            ending,
        } = select;
        conditions.filter_runs(&Filter::default(), &self.visibility);
        let sql = format!(
            "SELECT {columns} FROM runs r {joins} WHERE {} {ending}",
            conditions.clause()
        );
        Ok(self.db.query(&sql, &conditions.parameters)?)
    }
}
