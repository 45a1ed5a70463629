//! The few pieces of SQL that the two databases spell differently. Each driver has one [`Dialect`].

use super::value::Value;

pub struct Dialect {
    pub(super) spellings: &'static [Spelling],
    /// A query that counts the tables whose name is `?1`.
    pub(super) count_tables_named: &'static str,
    pub(super) suitability_checks: &'static [SuitabilityCheck],
    /// The first words of an INSERT.
    pub(super) insert: &'static str,
    /// Completes a query that ends in `IN`, so that an index finds the rows of each value in a list of placeholders.
    pub(super) look_up_each: fn(sql: &str, placeholders: &str, first_value: &Value) -> String,
    /// Makes a query whose rows are the numbers in a parameter. The parameter is text, such as `1,5,8`.
    pub select_numbers: fn(parameter: &str) -> String,
    /// Makes what follows a table's alias so that a partial index is used. SQLite has no statistics to choose it by.
    pub index_hint: fn(index: &str) -> String,
    /// Makes the expression for a field of a JSON object that is stored as text. Its value is text too.
    pub json_field: fn(object: &str, field: &str) -> String,
    pub search: SearchDialect,
}

/// A migration is written once, with placeholders such as `{text}`. This is what one database puts for one of them.
pub(super) struct Spelling {
    pub placeholder: &'static str,
    pub sql: &'static str,
}

/// A reason not to create playlog's tables in a database.
pub(super) struct SuitabilityCheck {
    /// A query that is true if the reason holds.
    pub test: &'static str,
    pub reason: &'static str,
}

impl Dialect {
    pub(super) fn fill_placeholders(&self, migration: &str) -> String {
        let mut sql = migration.to_owned();
        for spelling in self.spellings {
            sql = sql.replace(spelling.placeholder, spelling.sql);
        }
        sql
    }
}

/// The query language of the full-text index.
pub struct SearchDialect {
    /// The condition that a row of `search_index` matches the full-text query in `?1`.
    pub matches: &'static str,
    pub(super) quote: char,
    pub(super) prefix_mark: &'static str,
    pub(super) and: &'static str,
    pub(super) or: &'static str,
}

impl SearchDialect {
    /// A query for a whole term. Terms hold no ASCII punctuation, so quoting one is enough.
    pub fn term(&self, term: &str) -> String {
        let quote = self.quote;
        format!("{quote}{term}{quote}")
    }

    /// A query for any term that begins so.
    pub fn prefix(&self, prefix: &str) -> String {
        self.term(prefix) + self.prefix_mark
    }

    pub fn all_of(&self, queries: &[String]) -> String {
        queries.join(self.and)
    }

    /// In both databases this binds less tightly than [`Self::all_of`].
    pub fn any_of(&self, queries: &[String]) -> String {
        queries.join(self.or)
    }
}
