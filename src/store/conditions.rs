//! Builds a WHERE clause and its parameters. Users' text reaches the database only as a parameter.

use crate::db::{Dialect, Value};
use crate::model::access::Visibility;
use crate::query::filter::Pattern;

/// The most names to give to [`Conditions::names_table`] at once.
pub const NAMES_PER_QUERY: usize = 256;

/// Conditions that must all hold.
#[derive(Clone, Default)]
pub struct Conditions {
    parts: Vec<String>,
    pub parameters: Vec<Value>,
}

impl Conditions {
    /// Adds a parameter, and gives the placeholder that stands for it, such as `?3`.
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        self.parameters.push(value.into());
        format!("?{}", self.parameters.len())
    }

    pub fn add(&mut self, condition: impl Into<String>) {
        self.parts.push(condition.into());
    }

    /// Adds a condition such as `x.number > ?3`.
    pub fn compare(&mut self, expression: &str, operator: &str, value: impl Into<Value>) {
        let placeholder = self.bind(value);
        self.add(format!("{expression} {operator} {placeholder}"));
    }

    /// Adds that at least one of the alternatives holds. No alternatives add nothing.
    pub fn any_of(&mut self, alternatives: Vec<String>) {
        if !alternatives.is_empty() {
            self.add(format!("({})", alternatives.join(" OR ")));
        }
    }

    /// Adds that the expression equals one of the choices. No choices add nothing.
    pub fn equals_any<T: Copy + Into<Value>>(&mut self, expression: &str, choices: &[T]) {
        let mut alternatives = Vec::new();
        for &choice in choices {
            alternatives.push(format!("{expression} = {}", self.bind(choice)));
        }
        self.any_of(alternatives);
    }

    /// Adds that the team in this column is one that may be seen.
    pub fn require_visible(&mut self, column: &str, visibility: &Visibility) {
        let Visibility::Teams(teams) = visibility else {
            return;
        };
        let placeholders: Vec<_> = teams.iter().map(|team| self.bind(team.clone())).collect();
        self.add(format!("{column} IN ({})", placeholders.join(", ")));
    }

    /// Adds that the expression is one of the numbers. They take one parameter, so there may be any amount of them.
    pub fn is_among(&mut self, expression: &str, numbers: impl IntoIterator<Item: ToString>, dialect: &Dialect) {
        let list = self.select_numbers(numbers, dialect);
        self.add(format!("{expression} IN ({list})"));
    }

    /// As [`Self::is_among`], for an expression that no index has.
    pub fn is_listed(&mut self, expression: &str, numbers: impl IntoIterator<Item: ToString>, dialect: &Dialect) {
        let list = self.select_numbers(numbers, dialect);
        self.add(is_selected_by(expression, &list));
    }

    fn select_numbers(&mut self, numbers: impl IntoIterator<Item: ToString>, dialect: &Dialect) -> String {
        let numbers: Vec<String> = numbers.into_iter().map(|number| number.to_string()).collect();
        let placeholder = self.bind(numbers.join(","));
        (dialect.select_numbers)(&placeholder)
    }

    /// Makes a WITH clause for the table `names`, which has each of them as its `name`. There must be at least one.
    pub fn names_table(&mut self, names: &[String]) -> String {
        let rows: Vec<_> = names
            .iter()
            .map(|name| format!("({})", self.bind(name.as_str())))
            .collect();
        format!("WITH names (name) AS (VALUES {})", rows.join(", "))
    }

    /// Adds that the column matches one of a user's patterns. No patterns add nothing.
    pub fn matches_any(&mut self, column: &str, patterns: &[Pattern]) {
        let alternatives = patterns.iter().map(|pattern| self.matching(column, pattern)).collect();
        self.any_of(alternatives);
    }

    /// Makes the condition that a column matches a user's pattern. Without a wildcard it is exact, and can use an index.
    pub fn matching(&mut self, column: &str, pattern: &Pattern) -> String {
        if pattern.has_wildcard() {
            return self.like(column, to_like_pattern(&pattern.text));
        }
        format!("{column} = {}", self.bind(pattern.text.as_str()))
    }

    /// Makes a LIKE condition. `like_pattern` is in the syntax of [`to_like_pattern`].
    pub fn like(&mut self, expression: &str, like_pattern: String) -> String {
        format!(r"{expression} LIKE {} ESCAPE '\'", self.bind(like_pattern))
    }

    /// Gives the conditions that `build` adds as one clause, to be put into a subquery, or `None` if it adds none. Their
    /// parameters are kept with all the others.
    pub fn subclause(&mut self, build: impl FnOnce(&mut Self)) -> Option<String> {
        let outer = std::mem::take(&mut self.parts);
        build(self);
        let inner = std::mem::replace(&mut self.parts, outer);
        if inner.is_empty() {
            None
        } else {
            Some(inner.join(" AND "))
        }
    }

    /// The text to put after WHERE.
    pub fn clause(&self) -> String {
        if self.parts.is_empty() {
            return "TRUE".to_owned();
        }
        self.parts.join(" AND ")
    }
}

/// Makes the condition that an expression which no index has is among a query's values. PostgreSQL would make a bare IN
/// into a join, and might read all the rows again for each value.
pub fn is_selected_by(expression: &str, query: &str) -> String {
    format!("({expression} IN ({query})) IS TRUE")
}

/// Makes the condition that a run has a wanted label. `run_key` is the column with the run's key, and `is_wanted` is a
/// condition on `l.label`.
pub fn has_label(run_key: &str, is_wanted: &str) -> String {
    format!("EXISTS (SELECT 1 FROM run_labels l WHERE l.run_key = {run_key} AND {is_wanted})")
}

/// Makes the condition that the failure or prediction `row` was open when a run began. `at` and `id` are the placeholders
/// of that run's time and id.
pub fn was_open_before(row: &str, at: &str, id: &str) -> String {
    format!(
        "({row}.ordered_at, {row}.run_id) < ({at}, {id}) \
         AND {row}.closed_at >= {at} AND ({row}.closed_at > {at} OR {row}.closed_by > {id})"
    )
}

/// Turns a user's `*` and `?` into LIKE's `%` and `_`, and escapes with a backslash what LIKE would take for its own.
pub fn to_like_pattern(pattern: &str) -> String {
    escape_for_like(pattern).replace('*', "%").replace('?', "_")
}

pub fn escape_for_like(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")
}
